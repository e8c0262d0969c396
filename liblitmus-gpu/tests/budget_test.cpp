// SPDX-License-Identifier: MIT
#include <csignal>
#include <cstring>

#include "support.h"

namespace {

constexpr uint64_t hour = 3600 * second;

std::atomic<int> signals, signalled_thread;

class Budgets : public testing::Test {
protected:
	void SetUp() override
	{
		signals = 0;
		before = std::signal(SIGXCPU, [](int) {
			signalled_thread = gettid();
			signals++;
		});
	}

	void TearDown() override { std::signal(SIGXCPU, before); }

	const Domain domain{ free_running({ .cpu_count = 1, .tokens_per_gpu = 1 }) };
	sighandler_t before = nullptr;
};

// Due in an hour, and ten hours later for each postponement.
lgpu_task_params hourly(const lgpu_budget &budget)
{
	return { .period_ns = 10 * hour, .deadline_ns = hour, .budget = budget };
}

// Its next job is always released.
lgpu_task_params backlogged(const lgpu_budget &budget)
{
	lgpu_task_params params = due_in(1);

	params.budget = budget;
	return params;
}

lgpu_task_info info_of(lgpu_task *task)
{
	lgpu_task_info info;

	lgpu_task_get_info(task, &info);
	return info;
}

int kernel(lgpu_task *task)
{
	return lgpu_execute_synthetic(task, 1 * us);
}

// Keeps the CPU, and leaves the library no call in which to notice.
bool spin_until(const std::function<bool()> &condition)
{
	for (const uint64_t limit_ns = lgpu_now_ns() + 10 * second; lgpu_now_ns() < limit_ns;)
		if (condition())
			return true;
	return false;
}

TEST_F(Budgets, ReportNamesEachLimitAndChangesNothingElse)
{
	const Task task(domain.name(), backlogged({ .tokens = 1, .kernels = 1, .chunks = 1 }));
	lgpu_buffer *buffer = task.buffer(2);

	task.enter();
	ASSERT_OK(kernel(task));
	ASSERT_OK(lgpu_copy_in(task, buffer, "a", 2));
	EXPECT_EQ(task.info().overruns, 0U);
	ASSERT_OK(kernel(task));
	EXPECT_EQ(task.info().overruns, LGPU_OVER_KERNELS);
	ASSERT_OK(lgpu_engine_lock(task, LGPU_ENGINE_COPY_OUT));
	ASSERT_OK(lgpu_engine_unlock(task, LGPU_ENGINE_COPY_OUT));
	EXPECT_EQ(task.info().overruns, LGPU_OVER_KERNELS | LGPU_OVER_CHUNKS);
	ASSERT_OK(lgpu_token_release(task));
	ASSERT_OK(lgpu_token_acquire(task));
	EXPECT_EQ(task.info().overruns, LGPU_OVER_KERNELS | LGPU_OVER_CHUNKS | LGPU_OVER_TOKENS);
	ASSERT_OK(lgpu_token_release(task));
	EXPECT_EQ(task.info().postponed_ns, 0U);
	EXPECT_EQ(signals, 0);

	task.enter();
	ASSERT_OK(kernel(task));
	EXPECT_EQ(task.info().overruns, 0U);
}

TEST_F(Budgets, SleepingAndWaitingForATokenAreNotCharged)
{
	Actor holder(domain, due_in(5));
	Actor waiter(domain, hourly({ .cpu_ns = 100 * ms,
				      .hold_ns = 100 * ms,
				      .on_overrun = LGPU_OVERRUN_SIGNAL }));

	ASSERT_OK(holder.run(lgpu_token_acquire));
	std::future<int> granted = waiter.block_in(lgpu_token_acquire);

	sleep_for(120 * ms);
	ASSERT_OK(holder.run(lgpu_token_release));
	ASSERT_OK(granted.get());
	sleep_for(120 * ms);
	EXPECT_OK(waiter.run(kernel));
	EXPECT_EQ(signals, 0);
}

TEST_F(Budgets, ASpinningJobIsSignalledOnceAndItsRequestsFailUntilTheNextJob)
{
	const Task task(domain.name(),
			backlogged({ .cpu_ns = 100 * ms, .on_overrun = LGPU_OVERRUN_SIGNAL }));

	ASSERT_OK(lgpu_job_wait(task));
	ASSERT_TRUE(spin_until([] { return signals > 0; }));
	EXPECT_EQ(signalled_thread, gettid());
	EXPECT_EQ(lgpu_token_acquire(task), -LGPU_EOVERRUN);
	EXPECT_PRED_FORMAT2(testing::IsSubstring, "budget of CPU time", lgpu_last_error());
	EXPECT_EQ(task.info().gpu, -1);
	ASSERT_OK(lgpu_job_wait(task));
	EXPECT_OK(lgpu_token_acquire(task));
	EXPECT_EQ(signals, 1);
}

TEST_F(Budgets, AJobThatSpinsUnderAnEngineIsSignalledAndCanUnlock)
{
	const Task task(domain.name(),
			hourly({ .hold_ns = 100 * ms, .on_overrun = LGPU_OVERRUN_SIGNAL }));

	task.enter();
	ASSERT_OK(lock_execute(task));
	ASSERT_TRUE(spin_until([] { return signals > 0; }));
	EXPECT_EQ(task.info().overruns, LGPU_OVER_HOLD);
	EXPECT_EQ(kernel(task), -LGPU_EOVERRUN);
	EXPECT_OK(unlock_execute(task));
	EXPECT_OK(lgpu_token_release(task));
	EXPECT_STREQ(inspect_invariants(domain), nullptr);
}

TEST_F(Budgets, AKernelThatOutlastsTheHoldBudgetRunsToItsEnd)
{
	const Task task(domain.name(),
			hourly({ .hold_ns = 100 * ms, .on_overrun = LGPU_OVERRUN_SIGNAL }));

	task.enter();
	EXPECT_OK(lgpu_execute_synthetic(task, 110 * ms));
	EXPECT_EQ(task.info().overruns, LGPU_OVER_HOLD);
	EXPECT_EQ(kernel(task), -LGPU_EOVERRUN);
	EXPECT_TRUE(eventually([] { return signals == 1; }));
}

TEST_F(Budgets, ASpinningJobIsPostponedAndSoLosesItsCpu)
{
	if (!domain.info().cpu_priorities_enforced)
		GTEST_SKIP() << domain.info().why_unenforced;
	Actor other(domain, due_in(5));
	const Task task(domain.name(),
			hourly({ .cpu_ns = 100 * ms, .on_overrun = LGPU_OVERRUN_POSTPONE }));
	std::atomic<bool> has_run = false;

	ASSERT_OK(lgpu_job_wait(task));
	EXPECT_GT(rank_of_thread(0), other.rank());
	const std::future<int> ran = other.begin([&](lgpu_task *) { return has_run = true; });

	EXPECT_TRUE(spin_until([&] { return has_run.load(); }));
	ran.wait();
	EXPECT_LT(rank_of_thread(0), other.rank());
	EXPECT_TRUE(eventually([&] { return task.info().postponed_ns >= 10 * hour; }));
	EXPECT_EQ(task.info().overruns, LGPU_OVER_CPU);
	if (domain.info().backend == LGPU_BACKEND_POSIX) {
		EXPECT_TRUE(eventually([] { return !rank_of_thread(0); }))
			<< "it could be throttled";
	}
	ASSERT_OK(lgpu_token_acquire(task));
	EXPECT_GT(rank_of_thread(0), 0);
	EXPECT_LT(rank_of_thread(0), other.rank());
	EXPECT_STREQ(inspect_invariants(domain), nullptr);
}

TEST_F(Budgets, APostponedJobIsRealTimeAgainOnceItsInstalmentIsDue)
{
	if (!domain.info().cpu_priorities_enforced)
		GTEST_SKIP() << domain.info().why_unenforced;
	const Task task(domain.name(),
			{ .period_ns = 200 * ms,
			  .budget = { .cpu_ns = 40 * ms, .on_overrun = LGPU_OVERRUN_POSTPONE } });

	ASSERT_OK(lgpu_job_wait(task));
	ASSERT_TRUE(spin_until([&] { return task.info().postponed_ns; }));
	sleep_until(task.info().release_ns + task.info().postponed_ns);
	EXPECT_TRUE(eventually([] { return rank_of_thread(0) > 0; }));
}

TEST_F(Budgets, APostponedHolderGivesItsTokenToAWaiterAndAsksAnew)
{
	Actor holder(domain, hourly({ .kernels = 2, .on_overrun = LGPU_OVERRUN_POSTPONE }));
	Actor waiter(domain, due_in(5));

	ASSERT_OK(holder.run(lgpu_token_acquire));
	std::future<int> granted = waiter.block_in(lgpu_token_acquire);

	ASSERT_OK(holder.run(kernel));
	ASSERT_OK(holder.run(kernel));
	EXPECT_TRUE(waiter.inspect().waits);
	std::future<int> third = holder.block_in(kernel);

	ASSERT_OK(granted.get());
	EXPECT_EQ(waiter.inspect().effective, waiter.id) << "its old deadline would be inherited";
	EXPECT_STREQ(inspect_invariants(domain), nullptr);
	ASSERT_OK(waiter.run(lgpu_token_release));
	EXPECT_OK(third.get());
	EXPECT_OK(holder.run(kernel));
	EXPECT_EQ(holder.run([](lgpu_task *task) { return info_of(task).postponed_ns / hour; }),
		  10);
	EXPECT_OK(holder.run(lgpu_token_release));
}

TEST_F(Budgets, IfTheWaitForTheTokenAnewTimesOutTheTaskMayTryAgainOrRelease)
{
	Actor holder(domain, hourly({ .kernels = 1, .on_overrun = LGPU_OVERRUN_POSTPONE }));
	Actor waiter(domain, due_in(5));

	ASSERT_OK(holder.run([](lgpu_task *task) { return lgpu_task_set_timeout(task, 5 * ms); }));
	ASSERT_OK(holder.run(lgpu_token_acquire));
	ASSERT_OK(holder.run(kernel));
	for (const Actor::Step &then : { Actor::Step(kernel), Actor::Step(lgpu_token_release) }) {
		std::future<int> granted = waiter.block_in(lgpu_token_acquire);

		EXPECT_EQ(holder.run(kernel), -ETIMEDOUT);
		EXPECT_EQ(holder.run(kernel), -ETIMEDOUT);
		ASSERT_OK(granted.get());
		ASSERT_OK(waiter.run(lgpu_token_release));
		EXPECT_OK(holder.run(then));
		EXPECT_STREQ(inspect_invariants(domain), nullptr);
	}
	EXPECT_EQ(holder.gpu(), -1);
	EXPECT_OK(waiter.run(lgpu_token_acquire));
}

TEST_F(Budgets, AHolderThatCouldBeGivenAnotherGpuIsPostponedAtItsRelease)
{
	const Domain two(free_running({ .cpu_count = 1, .cards = 2 }));
	const Task task(two.name(), hourly({ .kernels = 1, .on_overrun = LGPU_OVERRUN_POSTPONE }));

	task.enter();
	for (int i = 0; i < 4; i++)
		ASSERT_OK(kernel(task));
	EXPECT_EQ(task.info().postponed_ns, 0U);
	ASSERT_OK(lgpu_token_release(task));
	EXPECT_EQ(task.info().postponed_ns, 30 * hour);
}

TEST_F(Budgets, ACopyIsCutIntoInstalmentsAndArrivesWhole)
{
	for (const uint32_t flags : { 0, int{ LGPU_DOMAIN_PIPELINE } }) {
		const Domain chunked(
			free_running({ .flags = flags, .cpu_count = 1, .chunk_bytes = 64 }));
		const Task task(chunked.name(),
				hourly({ .chunks = 3, .on_overrun = LGPU_OVERRUN_POSTPONE }));
		const std::vector<unsigned char> bytes = random_bytes(6 * 64 + 1, flags);
		lgpu_buffer *buffer = task.buffer(bytes.size());
		unsigned char *in = task.pinned(bytes.size()), *out = task.pinned(bytes.size());

		std::ranges::copy(bytes, in);
		task.enter();
		ASSERT_OK(lgpu_copy_in(task, buffer, in, bytes.size()));
		EXPECT_EQ(task.info().postponed_ns, 20 * hour) << "7 chunks";
		ASSERT_OK(lgpu_copy_out(task, out, buffer, bytes.size()));
		EXPECT_EQ(task.info().postponed_ns, 40 * hour) << "14 chunks";
		EXPECT_EQ(std::memcmp(out, bytes.data(), bytes.size()), 0);
	}
}

TEST_F(Budgets, LaterJobsPayForAnOverrunUntilTheClusterHasBeenIdle)
{
	constexpr uint64_t period_ns = 200 * ms, tokens = 500;
	auto other = std::make_unique<Actor>(domain, due_in(5));
	const Task task(domain.name(),
			{ .period_ns = period_ns,
			  .budget = { .tokens = 1, .on_overrun = LGPU_OVERRUN_POSTPONE } });

	ASSERT_OK(lgpu_job_wait(task));
	for (uint64_t i = 0; i < tokens; i++) {
		ASSERT_OK(lgpu_token_acquire(task));
		ASSERT_OK(lgpu_token_release(task));
	}
	ASSERT_OK(lgpu_job_wait(task));
	EXPECT_EQ(task.info().postponed_ns, (tokens - 1) * period_ns);
	EXPECT_EQ(task.info().overruns, 0U);
	other.reset();
	ASSERT_OK(lgpu_job_wait(task));
	// It counts as released when the job before it finished, if that was late.
	EXPECT_LE(task.info().release_ns + task.info().postponed_ns, lgpu_now_ns());
}

} // namespace
