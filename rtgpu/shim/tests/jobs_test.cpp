// SPDX-License-Identifier: MIT
// Where a program's jobs begin and end.
#include "rtgpu_shim.h"
#include "support.h"

TEST(Shim, JobsAreFoundByEachRule)
{
	const auto three_rounds = [] {
		std::vector<char> from(chunk), to(chunk);
		Kernel kernel;

		for (int round = 0; round < 3; round++) {
			cuMemcpyHtoDAsync_v2(to.data(), from.data(), chunk, nullptr);
			cuStreamSynchronize(nullptr);
			launch(kernel);
			cuStreamSynchronize(nullptr);
		}
	};
	const std::pair<std::string, std::string> often = { "PERIOD_NS", std::to_string(20 * ms) };

	EXPECT_EQ(run(three_rounds)["jobs"], 3);
	EXPECT_EQ(run(three_rounds, { { "PERIOD_NS", std::to_string(hour) } })["jobs"], 1);
	Counts paced = run(
		[&] {
			const uint64_t start_ns = lgpu_now_ns();

			three_rounds();
			EXPECT_GE(lgpu_now_ns() - start_ns, 40 * ms);
		},
		{ often, { "JOBS", "sync" } });

	EXPECT_EQ(paced["jobs"], 3);
	Counts marked = run(
		[&] {
			three_rounds();
			for (int job = 0; job < 2; job++) {
				EXPECT_EQ(rtgpu_next_job(), 0);
				three_rounds();
			}
			lgpu_domain_stop(domain);
			EXPECT_EQ(rtgpu_next_job(), LGPU_STOP);
			three_rounds();
		},
		{ often, { "JOBS", "marker" } });

	EXPECT_EQ(marked["jobs"], 2);
	EXPECT_EQ(marked["set_up"], 6);
	EXPECT_EQ(marked["kernels"], 6);
}

TEST(Shim, AProgramThatNeverCallsItsMarkerIsReportedEvenIfQuiet)
{
	testing::internal::CaptureStderr();
	run(
		[] {
			Kernel kernel;

			launch(kernel);
		},
		{ { "JOBS", "marker" }, { "QUIET", "1" } });
	EXPECT_EQ(testing::internal::GetCapturedStderr(),
		  "rtgpu: not arbitrated: all its work, as no job began at a marker\n");
}

TEST(Shim, AJobEndsWithoutAFurtherCall)
{
	Counts counts = run(
		[] {
			const Rival rival(0);
			lgpu_task_status status = {};
			Kernel kernel;

			for (uint64_t job = 1; job <= 3; job++) {
				launch(kernel);
				await([&] {
					return !lgpu_domain_get_task(domain, 1, &status) &&
					       status.jobs == job;
				});
			}
		},
		{ { "PERIOD_NS", std::to_string(50 * ms) }, { "DEADLINE_NS", "1" } });

	EXPECT_EQ(counts["jobs"], 3);
	EXPECT_EQ(counts["late"], 3);
}

TEST(Shim, ARealTimeProgramPostsItsNextRelease)
{
	run(
		[] {
			const Rival observer(0);
			const uint64_t before_ns = lgpu_now_ns();
			lgpu_outlook outlook;
			Kernel kernel;

			launch(kernel);
			cuStreamSynchronize(nullptr);
			lgpu_lease_look(observer.task, LGPU_ENGINE_EXECUTE, 0, &outlook);
			EXPECT_FALSE(outlook.has_unannounced);
			EXPECT_GE(outlook.due_ns, before_ns + hour);
			EXPECT_LE(outlook.due_ns, outlook.time_ns + hour);
		},
		{ { "PERIOD_NS", std::to_string(hour) } });
}
