// SPDX-License-Identifier: MIT
#include <algorithm>

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "support.h"

namespace {

constexpr lgpu_task_params nice_of(int nice)
{
	return { .release = LGPU_BEST_EFFORT, .nice = nice };
}

// Only the wait for the token is limited: on a busy host, one for the engine may be long too.
int run_hold(lgpu_task *task, uint64_t kernel_ns, uint64_t timeout_ns = LGPU_FOREVER)
{
	check(lgpu_task_set_timeout(task, timeout_ns));
	if (const int err = lgpu_token_acquire(task))
		return err;
	check(lgpu_task_set_timeout(task, LGPU_FOREVER));
	check(lgpu_execute_synthetic(task, kernel_ns));
	return lgpu_token_release(task);
}

// A task at nice -20 that runs brief kernels under one token, so that only a stall of the host as
// long as GPUSYNC_HOLD_NS makes it seem gone.
class Heavy {
public:
	explicit Heavy(const Domain &domain) : actor(domain, best_effort)
	{
		EXPECT_OK(actor.run([](lgpu_task *task) { return lgpu_task_set_nice(task, -20); }));
		EXPECT_OK(actor.run(lgpu_token_acquire));
		actor.begin([this](lgpu_task *task) {
			for (; !over; kernels++)
				EXPECT_OK(lgpu_execute_synthetic(task, 1 * ms));
			return 0;
		});
	}

	~Heavy() { over = true; }

	std::atomic<unsigned int> kernels = 0;

private:
	std::atomic<bool> over = false;
	Actor actor;
};

int run_long_hold(lgpu_task *task)
{
	return run_hold(task, 40 * ms, 60 * ms);
}

// Until a request times out; the task keeps that time-out.
bool run_into_debt(Actor &hog)
{
	return eventually([&] { return hog.run(run_long_hold) == -ETIMEDOUT; });
}

bool is_throttle(const lgpu_trace_event &event)
{
	return event.type == LGPU_EVENT_TOKEN_WAIT && event.value == LGPU_TRACE_THROTTLED;
}

TEST(Share, AHogAdvancesButFarMoreSlowlyThanAHeavyTask)
{
	constexpr unsigned int holds = 6;
	const Domain domain(free_running());
	const Heavy heavy(domain);
	Actor hog(domain, nice_of(19));
	const unsigned int before = heavy.kernels;

	// By turns the heavy task would get one kernel for each of the hog's, and by weight 200.
	for (unsigned int i = 0; i < holds; i++)
		ASSERT_OK(hog.run([](lgpu_task *task) { return run_hold(task, 5 * ms); }));
	EXPECT_GT(heavy.kernels - before, 4 * holds);
}

TEST(Share, AThrottledWaitTimesOutAndIsInTheTraceAndTheJobsRecord)
{
	const Domain domain(free_running());
	Recording recording(domain);
	{
		const Heavy heavy(domain);
		Actor hog(domain, nice_of(19));

		ASSERT_TRUE(run_into_debt(hog));
		EXPECT_FALSE(inspect_share_is_inside(domain, 19));
	}
	const Trace trace = recording.finish();
	const auto wait = std::ranges::find_if(trace.events, is_throttle);

	ASSERT_NE(wait, trace.events.end());
	EXPECT_GE(std::ranges::find(trace.jobs, wait->task, &lgpu_trace_job::task)->token_wait_ns,
		  60 * ms);
	EXPECT_EQ(std::ranges::count_if(trace.events, is_throttle),
		  std::ranges::count_if(trace.events, [](const auto &event) {
			  return event.type == LGPU_EVENT_TOKEN_ABORT;
		  }));
}

TEST(Share, AThrottledTaskLeavesTheLastTokenToARealTimeOne)
{
	const Domain domain(free_running({ .tokens_per_gpu = 2 }));
	const Heavy heavy(domain);
	Actor hog(domain, nice_of(19)), urgent(domain, due_in(1));

	ASSERT_OK(urgent.run([](lgpu_task *task) { return lgpu_task_set_timeout(task, 0); }));
	// A stall of the host may spoil a round.
	EXPECT_TRUE(eventually([&] {
		EXPECT_TRUE(run_into_debt(hog));
		auto held = hog.begin(run_long_hold);

		sleep_for(10 * ms);
		const bool took =
			!urgent.run(lgpu_token_acquire) && !urgent.run(lgpu_token_release);
		const bool meanwhile = inspect_share_is_inside(domain, 19);

		return held.get() == -ETIMEDOUT && took && meanwhile;
	}));
}

TEST(Share, TheProgramCanInterruptAThrottledTask)
{
	const Domain domain(free_running());
	const Heavy heavy(domain);
	Actor hog(domain, nice_of(19));

	EXPECT_OK(hog.run([](lgpu_task *task) {
		return lgpu_task_set_interrupt(
			task, [](void *) { return 1; }, nullptr);
	}));
	EXPECT_TRUE(eventually([&] {
		return hog.run([](lgpu_task *task) { return run_hold(task, 40 * ms); }) == -EINTR &&
		       hog.gpu() < 0;
	}));
	EXPECT_FALSE(inspect_share_is_inside(domain, 19));
}

TEST(Share, TheRunsEndLetsAThrottledTaskFinishItsJob)
{
	const Domain domain(free_running());
	const Heavy heavy(domain);
	Actor hog(domain, nice_of(19));

	ASSERT_TRUE(run_into_debt(hog));
	lgpu_domain_stop(domain);
	EXPECT_OK(hog.run(lgpu_token_acquire));
}

TEST(Share, TheBaselinesHaveNone)
{
	for (const lgpu_arbitration arbitration : { LGPU_GPUSYNC, LGPU_TOKENS_ONLY, LGPU_DRIVER }) {
		const Domain domain(free_running({ .arbitration = arbitration }));
		Actor task(domain, nice_of(3));

		ASSERT_OK(task.run(lgpu_token_acquire));
		EXPECT_EQ(inspect_share_is_inside(domain, 3), arbitration == LGPU_GPUSYNC);
	}
}

TEST(Share, ATaskThatStopsOrDiesInAStepHoldsNobodyUpAndIsRolledBack)
{
	const Domain domain(free_running());
	Child victim([&] {
		const Task task(domain.name(), best_effort);

		inspect_share_begin_step(domain);
		check(lgpu_job_wait(task));
		pause();
	});

	ASSERT_TRUE(eventually([&] { return status_of(domain, 0).state == LGPU_TASK_READY; }));
	Actor survivor(domain, nice_of(1));

	for (int i = 0; i < 2; i++)
		ASSERT_OK(survivor.run([](lgpu_task *task) { return run_hold(task, 0); }));
	victim.kill();
	ASSERT_OK(survivor.run(lgpu_token_acquire));
	EXPECT_TRUE(inspect_share_is_inside(domain, 1));
	EXPECT_FALSE(inspect_share_is_inside(domain, -20));
}

TEST(Share, SettingNiceActsFromTheNextTokenAndLeavesTheCpusAlone)
{
	const Domain domain(free_running());
	const Task task(domain.name(), best_effort);
	const int cpu_nice = getpriority(PRIO_PROCESS, 0);
	Actor urgent(domain, due_in(1));

	task.enter();
	ASSERT_OK(lgpu_task_set_nice(task, 7));
	EXPECT_EQ(lgpu_task_set_nice(task, 20), -EINVAL);
	EXPECT_EQ(lgpu_task_set_nice(task, -21), -EINVAL);
	EXPECT_EQ(urgent.run([](lgpu_task *own) { return lgpu_task_set_nice(own, 0); }), -EINVAL);
	EXPECT_EQ(urgent.run([&](lgpu_task *) { return lgpu_task_set_nice(task, 0); }),
		  -LGPU_ETHREAD);
	EXPECT_TRUE(inspect_share_is_inside(domain, 0));
	ASSERT_OK(lgpu_token_release(task));
	ASSERT_OK(lgpu_token_acquire(task));
	EXPECT_FALSE(inspect_share_is_inside(domain, 0));
	EXPECT_TRUE(inspect_share_is_inside(domain, 7));
	EXPECT_EQ(getpriority(PRIO_PROCESS, 0), cpu_nice);
}

TEST(Share, ANegativeNiceValueNeedsNoPrivilege)
{
	Child child([] {
		const Domain domain(free_running({ .backend = LGPU_BACKEND_POSIX }));
		const Task task(domain.name(), nice_of(-20));
		const rlimit none = {};
		__user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
		const __user_cap_data_struct no_capabilities[2] = {};

		ASSERT_EQ(setrlimit(RLIMIT_NICE, &none), 0);
		ASSERT_EQ(syscall(SYS_capset, &header, no_capabilities), 0);
		task.enter();
		EXPECT_GT(getpriority(PRIO_PROCESS, 0), -20);
		EXPECT_TRUE(inspect_share_is_inside(domain, -20));
	});

	EXPECT_EQ(child.wait(), 0);
}

} // namespace
