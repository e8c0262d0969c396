// SPDX-License-Identifier: MIT
// Work that waits for other work must not deadlock.
#include "support.h"

namespace {

const Settings impatient = { { "HOLD_LIMIT_NS", std::to_string(20 * ms) } };

} // namespace

TEST(Shim, AStreamThatWaitsForTheHostKeepsNoLock)
{
	Counts counts = run([] {
		const Rival rival;
		std::atomic<unsigned int> word = 0;
		Kernel kernel;
		cu_stream stream = new_stream();

		launch(kernel, stream);
		cuStreamWaitValue32_v2(stream, &word, 1, 0);
		for (int i = 0; i < 10; i++)
			launch(kernel, stream);
		rival.with(LGPU_ENGINE_EXECUTE, [&] { word = 1; });
		cuStreamSynchronize(stream);
		launch(kernel, stream);
	});

	EXPECT_EQ(counts["behind_wait"], 10);
	EXPECT_EQ(counts["kernels"], 2);
	EXPECT_EQ(counts["stalled"], 0);
}

TEST(Shim, StreamsThatWaitForEachOtherNeedNoTimeLimit)
{
	Counts counts = run([] {
		const Rival rival;
		cu_stream streams[] = { new_stream(), new_stream() };
		std::vector<int> order;
		cu_event event;

		cuEventCreate(&event, 0);
		for (int i = 0; i < 40; i++) {
			Kernel kernel = { 200 * us, [&, i] { return order.push_back(i), true; } };

			launch(kernel, streams[i % 2]);
			cuEventRecord(event, streams[i % 2]);
			cuStreamWaitEvent(streams[!(i % 2)], event, 0);
		}
		cuCtxSynchronize();
		EXPECT_EQ(order.size(), 40U);
		EXPECT_TRUE(std::is_sorted(order.begin(), order.end()));
	});

	EXPECT_EQ(counts["kernels"], 40);
}

TEST(Shim, AKernelThatSpinsOnALaterLaunchIsGivenUpOn)
{
	Counts counts = run(
		[] {
			const Rival rival;
			std::atomic<bool> is_set = false;
			Kernel spins = { .step = [&] { return is_set.load(); } }, filler;
			Kernel sets = { .step = [&] { return is_set = true; } };
			cu_stream first = new_stream(), second = new_stream();

			launch(spins, first);
			for (int i = 0; i < 100; i++)
				launch(filler, first);
			rival.with(LGPU_ENGINE_EXECUTE, [] {});
			launch(sets, second);
			cuCtxSynchronize();
			launch(filler, first);
			rival.take_turn();
		},
		impatient);

	EXPECT_GE(counts["stalled"], 1);
	EXPECT_GT(counts["behind_wait"], 0);
	EXPECT_EQ(counts["behind_wait"] + counts["kernels"], 103);
}

TEST(Shim, ABlockedCallDoesNotStopTheThreadThatWouldFreeIt)
{
	Counts counts = run(
		[] {
			std::atomic<bool> is_set = false;
			Kernel spins = { .step = [&] { return is_set.load(); } };
			Kernel sets = { .step = [&] { return is_set = true; } };
			char from = 1, to = 0;

			launch(spins);
			std::jthread reader([&] {
				use_gpu();
				cuMemcpyDtoH_v2(&to, &from, 1);
			});

			await([] { return card::queued() == 2; });
			Rival().with(LGPU_ENGINE_EXECUTE, [] {});
			launch(sets, new_stream());
			reader.join();
			EXPECT_EQ(to, 1);
		},
		impatient);

	EXPECT_GE(counts["stalled"], 1);
}
