// SPDX-License-Identifier: MIT
#include <algorithm>
#include <filesystem>

#include <sys/resource.h>

#include "support.h"

namespace {

std::vector<int> types_of(const Trace &trace, int task)
{
	std::vector<int> types;

	for (const lgpu_trace_event &event : trace.events)
		if (event.task == task && event.type != LGPU_EVENT_SUSPEND &&
		    event.type != LGPU_EVENT_RESUME)
			types.push_back(event.type);
	return types;
}

TEST(Tracing, AJobsRecordAccountsForItsTime)
{
	const Domain domain(free_running({ .copy_bytes_per_s = 1'000'000 }));
	Recording recording(domain);
	{
		const Task task(domain.name(), { .name = "camera", .period_ns = 1 * us });
		lgpu_buffer *buffer = task.buffer(3000);
		unsigned char *host = task.pinned(3000);

		for (int job = 0; job < 3; job++) {
			task.enter();
			check(lgpu_copy_in(task, buffer, host, 3000));
			check(lgpu_execute_synthetic(task, 2 * ms));
			check(lgpu_copy_out(task, host, buffer, 1000));
			check(lgpu_token_release(task));
		}
	}
	const Trace trace = recording.finish();

	ASSERT_EQ(trace.jobs.size(), 3U);
	EXPECT_STREQ(trace.tasks.at(0).name, "camera");
	for (const lgpu_trace_job &job : trace.jobs) {
		EXPECT_GE(job.copy_in_ns, 3 * ms);
		EXPECT_GE(job.execute_ns, 2 * ms);
		EXPECT_GE(job.copy_out_ns, 1 * ms);
		EXPECT_GE(job.actual_hold_ns, 6 * ms);
		EXPECT_LE(job.cpu_ns + job.copy_in_ns + job.execute_ns + job.copy_out_ns,
			  job.finish_ns - job.start_ns);
	}
	// A first hold has no distance and gives no sample; a class's first sample is its estimate.
	EXPECT_EQ(trace.jobs[0].distance, 0xff);
	EXPECT_EQ(trace.jobs[1].predicted_hold_ns, 0U);
	EXPECT_EQ(trace.jobs[2].predicted_hold_ns, trace.jobs[1].actual_hold_ns);
}

TEST(Tracing, ThePredictorsSampleLeavesOutWaitsForEngines)
{
	const Domain domain(free_running({ .spin_ns = 5 * ms }));
	Recording recording(domain);
	{
		Actor owner(domain, due_in(2)), waiter(domain, due_in(1));

		ASSERT_OK(owner.run(lgpu_token_acquire));
		ASSERT_OK(owner.run(lock_execute));
		ASSERT_OK(waiter.run(lgpu_token_acquire));
		auto engine = waiter.block_in(lock_execute);

		sleep_for(200 * ms);
		ASSERT_OK(owner.run(unlock_execute));
		ASSERT_OK(engine.get());
	}
	const Trace trace = recording.finish();
	const auto job = std::ranges::find(trace.jobs, 1, &lgpu_trace_job::task);

	ASSERT_NE(job, trace.jobs.end());
	EXPECT_GE(job->engine_wait_ns, 200 * ms);
	EXPECT_LT(job->actual_hold_ns, job->engine_wait_ns / 2); // it counts CPU time only
}

TEST(Tracing, WaitsDonationsAndInheritanceAppearInOrder)
{
	const Domain domain(free_running({ .cpu_count = 1, .tokens_per_gpu = 1 }));
	Recording recording(domain);
	{
		Actor holder(domain, due_in(2)), donor(domain, due_in(1));

		ASSERT_OK(holder.run(lgpu_token_acquire));
		auto token = donor.block_in(lgpu_token_acquire);

		ASSERT_OK(holder.run(lgpu_token_release));
		ASSERT_OK(token.get());
	}
	const Trace trace = recording.finish();

	EXPECT_EQ(types_of(trace, 0),
		  (std::vector<int>{ LGPU_EVENT_JOB_START, LGPU_EVENT_TOKEN_GRANT,
				     LGPU_EVENT_TOKEN_RELEASE, LGPU_EVENT_PRIORITY,
				     LGPU_EVENT_JOB_FINISH }));
	EXPECT_EQ(types_of(trace, 1),
		  (std::vector<int>{ LGPU_EVENT_JOB_START, LGPU_EVENT_TOKEN_WAIT, LGPU_EVENT_DONATE,
				     LGPU_EVENT_PRIORITY, LGPU_EVENT_TOKEN_GRANT,
				     LGPU_EVENT_TOKEN_RELEASE, LGPU_EVENT_JOB_FINISH }));
}

TEST(Tracing, EveryEventIsEitherWrittenOrCountedAsLostAndNoJobIsLostForThem)
{
	const Domain domain(free_running({ .trace_events = 16 }));
	Recording recording(domain);
	{
		const Task task(domain.name(), due_in(1));

		for (int job = 0; job < 1000; job++) {
			task.enter();
			check(lgpu_token_release(task));
		}
	}
	const Trace trace = recording.finish();

	EXPECT_GT(trace.run.events_lost, 0U);
	EXPECT_EQ(trace.events.size() + trace.run.events_lost, 4000U);
	EXPECT_EQ(trace.jobs.size(), 1000U);
	EXPECT_EQ(trace.run.jobs_lost, 0U);
}

TEST(Tracing, AHungTasksBacklogIsRecordedAsUnfinished)
{
	const Domain domain({ .device = LGPU_DEVICE_EMULATED });
	Recording recording(domain);
	const uint64_t start_ns = lgpu_now_ns() + 300 * ms;
	auto releaser = std::async(std::launch::async, [&] {
		eventually([&] { return status_of(domain, 0).state == LGPU_TASK_READY; });
		return lgpu_domain_release(domain, std::max(start_ns, lgpu_now_ns()), 500 * ms);
	});
	const Task task(domain.name(), { .period_ns = 100 * ms });

	ASSERT_OK(lgpu_job_wait(task));
	ASSERT_OK(releaser.get());
	sleep_for(500 * ms);
	const Trace trace = recording.finish();

	ASSERT_EQ(trace.jobs.size(), 5U);
	for (uint64_t job = 0; job < 5; job++) {
		EXPECT_EQ(trace.jobs[job].outcome, LGPU_JOB_UNFINISHED);
		EXPECT_EQ(trace.jobs[job].release_ns, trace.run.start_ns + job * 100 * ms);
	}
}

TEST(Tracing, AnExistingFileIsKeptAndAFailedWriteIsReported)
{
	const auto path = std::filesystem::temp_directory_path() / unique_name();

	EXPECT_EQ(Child([&] {
			  const Domain domain(free_running());

			  ASSERT_OK(lgpu_domain_record(domain, path.c_str()));
			  const rlimit no_more = { 1, 1 };

			  signal(SIGXFSZ, SIG_IGN);
			  setrlimit(RLIMIT_FSIZE, &no_more);
			  EXPECT_EQ(lgpu_domain_record_end(domain), -EFBIG);
			  EXPECT_EQ(lgpu_domain_record(domain, path.c_str()), -EEXIST);
		  }).wait(),
		  0);
	EXPECT_GT(std::filesystem::file_size(path), sizeof(lgpu_domain_info));
	std::filesystem::remove(path);
}

} // namespace
