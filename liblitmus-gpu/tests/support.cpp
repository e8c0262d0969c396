// SPDX-License-Identifier: MIT
#include "support.h"

#include <algorithm>
#include <csignal>
#include <random>

#include <sys/prctl.h>
#include <sys/wait.h>

lgpu_domain_params free_running(lgpu_domain_params params)
{
	params.flags |= LGPU_DOMAIN_FREE_RUNNING;
	if (params.device == LGPU_DEVICE_AUTO)
		params.device = LGPU_DEVICE_EMULATED;
	return params;
}

// The next job is always due soon. A trace lists every job that is, so the period cannot be tiny.
lgpu_task_params due_in(uint64_t hours)
{
	return { .period_ns = 50 * us, .deadline_ns = hours * 3600 * second };
}

bool on_litmus()
{
	return Domain(free_running()).info().backend == LGPU_BACKEND_LITMUS;
}

bool eventually(const std::function<bool()> &condition)
{
	for (const uint64_t limit_ns = lgpu_now_ns() + 30 * second; lgpu_now_ns() < limit_ns;
	     sleep_for(200 * us))
		if (condition())
			return true;
	return false;
}

std::vector<unsigned char> random_bytes(size_t size, unsigned int seed)
{
	std::vector<unsigned char> bytes(size);

	std::generate(bytes.begin(), bytes.end(), std::minstd_rand(seed + 1));
	return bytes;
}

unsigned int usable_cpus()
{
	cpu_set_t cpus;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	return CPU_COUNT(&cpus);
}

lgpu_task_status status_of(lgpu_domain *domain, int id)
{
	lgpu_task_status status{};

	check(lgpu_domain_get_task(domain, id, &status));
	return status;
}

Actor::Actor(const Domain &joined, const lgpu_task_params &params, const Step &set_up)
	: domain(joined), thread(&Actor::serve, this, params)
{
	EXPECT_OK(run([&](lgpu_task *task) {
		const int err = set_up ? set_up(task) : 0;

		return err ? err : lgpu_job_wait(task);
	}));
}

Actor::~Actor()
{
	{
		const std::lock_guard guard(mutex);

		steps.emplace_back();
	}
	changed.notify_one();
	thread.join();
}

void Actor::serve(const lgpu_task_params &params)
{
	const Task task(lgpu_domain_get_info(domain)->name, params);

	id = task.info().id;
	for (;;) {
		std::unique_lock guard(mutex);

		changed.wait(guard, [this] { return !steps.empty(); });
		auto step = std::move(steps.front());

		steps.pop_front();
		guard.unlock();
		if (!step.valid())
			return;
		step(task);
	}
}

std::future<int> Actor::begin(Step step)
{
	const std::lock_guard guard(mutex);

	changed.notify_one();
	return steps.emplace_back(std::move(step)).get_future();
}

std::future<int> Actor::block_in(Step step)
{
	std::future<int> result = begin(std::move(step));

	EXPECT_TRUE(eventually([this] { return inspect().waits; }));
	return result;
}

int64_t rank_of_thread(int tid)
{
	sched_param param{};

	if (const uint64_t deadline_ns = inspect_deadline_ns(tid))
		return INT64_MAX - static_cast<int64_t>(deadline_ns);
	EXPECT_EQ(sched_getparam(tid, &param), 0);
	return param.sched_priority;
}

int64_t Actor::rank() const
{
	return rank_of_thread(status_of(domain, id).tid);
}

int Actor::gpu()
{
	return run([](lgpu_task *task) {
		lgpu_task_info info;

		lgpu_task_get_info(task, &info);
		return info.gpu;
	});
}

int lock_execute(lgpu_task *task)
{
	return lgpu_engine_lock(task, LGPU_ENGINE_EXECUTE);
}

int unlock_execute(lgpu_task *task)
{
	return lgpu_engine_unlock(task, LGPU_ENGINE_EXECUTE);
}

Child::Child(const std::function<void()> &body) : pid(fork())
{
	if (pid < 0)
		throw std::runtime_error("cannot fork");
	if (pid)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	alarm(100);
	try {
		body();
	} catch (const std::exception &error) {
		std::fprintf(stderr, "child: %s\n", error.what());
		_exit(1);
	}
	_exit(testing::Test::HasFailure());
}

void Child::kill()
{
	if (pid) {
		::kill(pid, SIGKILL);
		wait();
	}
}

int Child::wait()
{
	int status = 0;

	waitpid(std::exchange(pid, 0), &status, 0);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

namespace {

void count(const Domain &domain, unsigned int seed, unsigned int jobs)
{
	constexpr size_t size = 10'001;
	const Task task(domain.name(), due_in(1));
	lgpu_buffer *state = task.buffer(size, LGPU_BUFFER_STATE);
	std::vector<unsigned char> expected(size), found(size);

	for (unsigned int job = 0; job < jobs; job++) {
		task.enter();
		check(lgpu_copy_out(task, found.data(), state, size));
		ASSERT_EQ(found, expected) << "task " << seed << ", job " << job;
		expected = random_bytes(size, seed * jobs + job);
		check(lgpu_copy_in(task, state, expected.data(), size));
		check(lgpu_execute_synthetic(task, 100 * us));
		sleep_for(seed % 3 * 100 * us);
		check(lgpu_token_release(task));
	}
}

} // namespace

Trace count_in_migrating_state(lgpu_domain_params params, unsigned int tasks, unsigned int jobs)
{
	params.flags |= LGPU_DOMAIN_NO_AFFINITY;
	params.chunk_bytes = 4 * KiB;
	const Domain domain(params);
	Recording recording(domain);
	std::vector<std::future<void>> running;

	running.reserve(tasks);
	for (unsigned int i = 0; i < tasks; i++)
		running.push_back(
			std::async(std::launch::async, count, std::cref(domain), i, jobs));
	for (unsigned int i = 0; i < tasks; i++)
		EXPECT_TRUE(
			eventually([&] { return status_of(domain, i).state == LGPU_TASK_READY; }));
	check(lgpu_domain_release(domain, 0, LGPU_FOREVER));
	for (auto &task : running) {
		while (task.wait_for(std::chrono::milliseconds(2)) != std::future_status::ready)
			EXPECT_STREQ(inspect_invariants(domain), nullptr);
		task.get();
	}
	return recording.finish();
}

size_t count_migrations(const Trace &trace)
{
	return std::ranges::count_if(trace.jobs,
				     [](const auto &job) { return job.migration_ns > 0; });
}

std::vector<uint64_t> submitted_sizes(const Trace &trace, lgpu_work work)
{
	std::vector<uint64_t> sizes;

	for (const lgpu_trace_event &event : trace.events)
		if (event.type == LGPU_EVENT_SUBMIT && event.work == work)
			sizes.push_back(event.value);
	return sizes;
}

std::list<lgpu_trace_event> in_order(const Trace &trace)
{
	std::list events(trace.events.begin(), trace.events.end());

	// Stable. gcc 12's std::stable_sort() makes a call that clang-tidy reports as deprecated.
	events.sort([](const auto &a, const auto &b) { return a.time_ns < b.time_ns; });
	return events;
}
