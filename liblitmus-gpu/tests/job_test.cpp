// SPDX-License-Identifier: MIT
#include <set>

#include "support.h"

namespace {

constexpr lgpu_domain_params synchronous = { .device = LGPU_DEVICE_EMULATED };

// The releases of a task's first jobs, from that of its first.
std::vector<uint64_t> releases(const lgpu_task_params &params, int jobs)
{
	const Domain domain(free_running());
	const Task task(domain.name(), params);
	std::vector<uint64_t> times_ns;
	uint64_t first_ns = 0;

	for (int job = 0; job < jobs; job++) {
		check(lgpu_job_wait(task));
		const lgpu_task_info info = task.info();

		EXPECT_EQ(info.job, static_cast<uint64_t>(job));
		EXPECT_GE(lgpu_now_ns(), info.release_ns);
		EXPECT_EQ(info.deadline_ns - info.release_ns,
			  params.deadline_ns ? params.deadline_ns : params.period_ns);
		first_ns = job ? first_ns : info.release_ns;
		times_ns.push_back(info.release_ns - first_ns);
	}
	return times_ns;
}

TEST(Jobs, PeriodicReleasesNeverDrift)
{
	EXPECT_EQ(releases({ .period_ns = 2 * ms, .deadline_ns = 1 * ms }, 4),
		  (std::vector{ 0 * ms, 2 * ms, 4 * ms, 6 * ms }));
}

TEST(Jobs, AnInterruptedWaitLosesNeitherTheCommonReleaseNorAJob)
{
	const Domain domain(synchronous);
	const Task task(domain.name(), { .period_ns = 300 * ms });
	const auto interrupt = [](void *own) {
		EXPECT_EQ(lgpu_job_wait(static_cast<lgpu_task *>(own)), -LGPU_ETHREAD);
		return 1;
	};

	ASSERT_OK(lgpu_task_set_interrupt(task, interrupt, static_cast<lgpu_task *>(task)));
	EXPECT_EQ(lgpu_job_wait(task), -EINTR);
	const uint64_t start_ns = lgpu_now_ns();

	ASSERT_OK(lgpu_domain_release(domain, start_ns, LGPU_FOREVER));
	for (uint64_t job = 0; job < 2; job++) {
		int result = -EINTR;

		while (result == -EINTR)
			result = lgpu_job_wait(task);
		ASSERT_OK(result);
		EXPECT_EQ(task.info().job, job);
		EXPECT_EQ(task.info().release_ns, start_ns + job * 300 * ms);
	}
	EXPECT_EQ(status_of(domain, task.info().id).jobs, 1U);
}

TEST(Jobs, AnInterruptedSporadicTaskMayNameAnotherArrival)
{
	const Domain domain(free_running());
	const Task task(domain.name(), { .period_ns = 1 * ms, .release = LGPU_SPORADIC });

	ASSERT_OK(lgpu_task_set_interrupt(
		task, [](void *) { return 1; }, nullptr));
	EXPECT_EQ(lgpu_job_wait_until(task, lgpu_now_ns() + 3600 * second), -EINTR);
	const uint64_t arrival_ns = lgpu_now_ns();

	ASSERT_OK(lgpu_job_wait_until(task, arrival_ns));
	EXPECT_EQ(task.info().job, 0U);
	EXPECT_EQ(task.info().release_ns, arrival_ns);
}

TEST(Jobs, ATaskThatHasLeftKeepsItsMemoryUntilAnyThreadFreesIt)
{
	const Domain domain(free_running());
	const lgpu_task_params params = { .domain = domain.name(), .period_ns = second };
	lgpu_task *task = nullptr;
	void *memory = nullptr;

	ASSERT_OK(lgpu_task_start(&task, &params));
	ASSERT_OK(lgpu_host_alloc(task, &memory, 1));
	ASSERT_OK(lgpu_task_leave(task));
	EXPECT_EQ(status_of(domain, 0).state, LGPU_TASK_STOPPED);
	EXPECT_EQ(lgpu_job_wait(task), -LGPU_ETHREAD);
	EXPECT_EQ(*static_cast<char *>(memory), 0);
	std::thread(lgpu_task_free, task).join();
}

TEST(Jobs, SporadicGapsVaryWithinTheJitterAndRepeatFromRunToRun)
{
	const lgpu_task_params params = { .period_ns = 100 * us,
					  .jitter_ns = 50 * us,
					  .release = LGPU_SPORADIC };
	const std::vector<uint64_t> times_ns = releases(params, 50);
	std::set<uint64_t> gaps_ns;

	for (size_t i = 1; i < times_ns.size(); i++)
		gaps_ns.insert(times_ns[i] - times_ns[i - 1]);
	EXPECT_GT(gaps_ns.size(), 40U);
	EXPECT_GE(*gaps_ns.begin(), 100 * us);
	EXPECT_LE(*gaps_ns.rbegin(), 150 * us);
	EXPECT_EQ(times_ns, releases(params, 50));
}

TEST(Jobs, AnArrivalIsPutOffUntilAPeriodAfterTheLastOne)
{
	const Domain domain(free_running());
	const Task task(domain.name(), { .period_ns = 10 * ms, .release = LGPU_SPORADIC });

	ASSERT_OK(lgpu_job_wait_until(task, 0));
	const uint64_t first_ns = task.info().release_ns;

	ASSERT_OK(lgpu_job_finish(task));
	ASSERT_OK(lgpu_job_wait_until(task, first_ns + 1 * ms));
	EXPECT_EQ(task.info().release_ns, first_ns + 10 * ms);
	ASSERT_OK(lgpu_job_wait_until(task, first_ns + 25 * ms));
	EXPECT_EQ(task.info().release_ns, first_ns + 25 * ms);
}

TEST(Jobs, OverdueOnesRunOrAreSkippedAsTheTaskAsks)
{
	for (const lgpu_on_late on_late : { LGPU_LATE_RUN, LGPU_LATE_SKIP }) {
		const Domain domain(free_running());
		const Task task(domain.name(), { .period_ns = 20 * ms, .on_late = on_late });

		ASSERT_OK(lgpu_job_wait(task));
		const lgpu_task_info first = task.info();

		sleep_until(first.release_ns + 70 * ms);
		ASSERT_OK(lgpu_job_wait(task));
		const lgpu_task_status status = status_of(domain, 0);

		EXPECT_EQ(status.misses, 1U);
		EXPECT_EQ(task.info().job, 1 + status.skipped);
		EXPECT_EQ(task.info().release_ns - first.release_ns,
			  (task.info().job - first.job) * 20 * ms);
		EXPECT_EQ(status.skipped >= 2, on_late == LGPU_LATE_SKIP);
	}
}

TEST(Release, ThreadsAndProcessesShareOneTimeZero)
{
	const Domain domain(synchronous);
	const auto first_release_ns = [&domain](uint64_t phase_ns) {
		const Task task(domain.name(), { .period_ns = 100 * second, .phase_ns = phase_ns });

		check(lgpu_job_wait(task));
		return task.info().release_ns;
	};
	const uint64_t marker = 123'456; // the child cannot be told time 0, but it can know it
	Child child([&] { EXPECT_EQ(first_release_ns(0) % ms, marker); });
	auto thread = std::async(std::launch::async, first_release_ns, 3 * ms);

	for (int id = 0; id < 2; id++)
		ASSERT_TRUE(
			eventually([&] { return status_of(domain, id).state == LGPU_TASK_READY; }));
	const uint64_t start_ns = (lgpu_now_ns() / ms + 5) * ms + marker;

	ASSERT_OK(lgpu_domain_release(domain, start_ns, LGPU_FOREVER));
	EXPECT_EQ(lgpu_domain_release(domain, start_ns, 1), -EALREADY);
	EXPECT_EQ(thread.get(), start_ns + 3 * ms);
	EXPECT_EQ(child.wait(), 0);
}

TEST(Release, ALatecomerKeepsItsPhaseAndOwesNoJobs)
{
	const Domain domain(synchronous);
	const uint64_t start_ns = lgpu_now_ns() - 1 * second;

	ASSERT_OK(lgpu_domain_release(domain, start_ns, LGPU_FOREVER));
	const Task task(domain.name(), { .period_ns = 7 * ms, .phase_ns = 2 * ms });

	ASSERT_OK(lgpu_job_wait(task));
	EXPECT_GE(task.info().release_ns, start_ns + 1 * second);
	EXPECT_EQ((task.info().release_ns - start_ns) % (7 * ms), 2 * ms);
}

TEST(Release, StoppingWakesTasksBeforeTheStartAndBetweenJobs)
{
	for (const bool started : { false, true }) {
		const Domain domain(synchronous);
		auto result = std::async(std::launch::async, [&] {
			return lgpu_job_wait(
				Task(domain.name(), { .period_ns = 1, .phase_ns = 3600 * second }));
		});

		ASSERT_TRUE(
			eventually([&] { return status_of(domain, 0).state == LGPU_TASK_READY; }));
		if (started)
			check(lgpu_domain_release(domain, 0, LGPU_FOREVER));
		lgpu_domain_stop(domain);
		EXPECT_EQ(result.get(), LGPU_STOP);
	}
}

TEST(Release, ATaskIsToldToStopOnlyAfterTheOthersLastJobs)
{
	const Domain domain(free_running());
	Actor first(domain, due_in(1)), last(domain, due_in(2));
	const uint64_t limit_ns = lgpu_now_ns() + 1 * second;

	lgpu_domain_stop(domain);
	auto stopped = first.begin([&](lgpu_task *task) {
		const int result = lgpu_job_wait(task);

		EXPECT_TRUE(status_of(domain, last.id).jobs == 1 || lgpu_now_ns() >= limit_ns);
		return result;
	});

	ASSERT_TRUE(eventually([&] { return status_of(domain, first.id).jobs == 1; }));
	sleep_for(20 * ms);
	EXPECT_EQ(last.run(lgpu_job_wait), LGPU_STOP);
	EXPECT_EQ(stopped.get(), LGPU_STOP);
}

TEST(Release, AHungTaskDoesNotKeepTheOthersFromStopping)
{
	const Domain domain(free_running());
	const Actor hung(domain, due_in(1));
	Actor other(domain, due_in(2));

	lgpu_domain_stop(domain);
	EXPECT_EQ(other.run(lgpu_job_wait), LGPU_STOP);
}

TEST(Release, ATaskDoesNotWaitForACreatorThatHasDied)
{
	const std::string name = unique_name();
	Child creator([&] {
		const Domain domain({ .name = name.c_str(), .device = LGPU_DEVICE_EMULATED });

		pause();
	});
	lgpu_domain *domain = nullptr;

	ASSERT_TRUE(eventually([&] { return !lgpu_domain_open(&domain, name.c_str()); }));
	const Task task(name.c_str(), due_in(1));

	lgpu_domain_close(domain);
	creator.kill();
	EXPECT_EQ(lgpu_job_wait(task), LGPU_STOP);
}

TEST(Declaring, TheTaskSetsTimingReplacesTheProgramsOwn)
{
	const Domain domain(free_running());
	const lgpu_task_params first = { .name = "first", .period_ns = 1 * second };
	const lgpu_task_params second_one = { .name = "second", .period_ns = 2 * second };

	ASSERT_EQ(lgpu_domain_declare(domain, &first), 0);
	ASSERT_EQ(lgpu_domain_declare(domain, &second_one), 1);
	EXPECT_EQ(lgpu_domain_declare(domain, &first), -EEXIST);
	lgpu_thread_assign("second");
	const Task task(domain.name(), { .name = "own", .period_ns = 9 * second });

	EXPECT_TRUE(lgpu_task_is_declared());
	lgpu_thread_assign(nullptr);
	ASSERT_OK(lgpu_job_wait(task));
	EXPECT_STREQ(task.info().name, "second");
	EXPECT_EQ(task.info().deadline_ns - task.info().release_ns, 2 * second);
	EXPECT_EQ(status_of(domain, 0).state, LGPU_TASK_DECLARED);
}

} // namespace
