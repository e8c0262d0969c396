// SPDX-License-Identifier: MIT
// How a program's copies and kernels share the engines with other tasks.
#include <cstring>
#include <numeric>

#include "support.h"

namespace {

// Runs @body over and over on a thread of the program.
std::jthread repeat(const std::function<void()> &body)
{
	return std::jthread([=](const std::stop_token &stop) {
		use_gpu();
		while (!stop.stop_requested())
			body();
	});
}

} // namespace

TEST(Shim, ChunksCopiesAndKeepsTheirOrder)
{
	for (const bool has_company : { false, true }) {
		Counts counts = run([=] {
			const auto rival = has_company ? std::make_unique<Rival>() : nullptr;
			std::vector<unsigned char> in(2 * chunk + 5), on_gpu(in.size()),
				out(in.size());
			Kernel doubles = { .step = [&] {
				for (unsigned char &byte : on_gpu)
					byte *= 2;
				return true;
			} };

			std::iota(in.begin(), in.end(), 0);
			cuMemsetD8Async(on_gpu.data(), 1, on_gpu.size(), nullptr);
			cuMemcpyHtoDAsync_v2(on_gpu.data(), in.data(), in.size(), nullptr);
			launch(doubles);
			cuMemcpyDtoH_v2(out.data(), on_gpu.data(), out.size());
			for (unsigned char &byte : in)
				byte *= 2;
			EXPECT_EQ(out, in);
			EXPECT_EQ(card::take_log().copies,
				  (std::vector<size_t>{ chunk, chunk, 5, chunk, chunk, 5 }));
		});

		EXPECT_EQ(counts["copies"], 2);
		EXPECT_EQ(counts["chunks"], 6);
		EXPECT_EQ(counts["fills"], 1);
	}
}

TEST(Shim, CutsAnImageBetweenRows)
{
	run([] {
		constexpr size_t width = 30'000, pitch = 30'011, height = 5;
		std::vector<char> in(pitch * (height + 1)), out(width * height);
		const cu_copy_2d rows = {
			{ 3, 1, CUABI_MEMORYTYPE_HOST, in.data(), 0, nullptr, pitch },
			{ 0, 0, CUABI_MEMORYTYPE_DEVICE, nullptr,
			  reinterpret_cast<cu_address>(out.data()), nullptr, width },
			width,
			height,
		};

		std::iota(in.begin(), in.end(), 0);
		cuMemcpy2DAsync_v2(&rows, nullptr);
		cuCtxSynchronize();
		EXPECT_EQ(card::take_log().copies,
			  (std::vector<size_t>{ 2 * width, 2 * width, width }));
		for (size_t y = 0; y < height; y++)
			EXPECT_EQ(std::memcmp(&out[y * width], &in[(y + 1) * pitch + 3], width), 0);
	});
}

TEST(Shim, AloneItNeitherTimesNorBoundsTheQueue)
{
	run([] {
		std::atomic<bool> may_end = false;
		Kernel kernel = { ms, [&] { return may_end.load(); } };

		for (int i = 0; i < 500; i++)
			launch(kernel);
		const card::Log log = card::take_log();

		EXPECT_EQ(log.queued, 500);
		EXPECT_EQ(log.records, 0);
		may_end = true;
		cuCtxSynchronize();
	});
}

TEST(Shim, EachNewcomerGetsAnEmptyCardFromThreadsThatLaunchAlone)
{
	constexpr int threads = 3, bursts = 20, burst = 300;
	Counts counts = run([] {
		Kernel kernel;

		for (int round = 0; round < bursts; round++) {
			std::atomic<int> launched = 0;
			std::jthread launchers[threads];

			for (std::jthread &launcher : launchers)
				launcher = std::jthread([&] {
					use_gpu();
					for (int i = 0; i < burst; i++, launched++)
						launch(kernel);
				});
			await([&] { return launched > burst / 2; });
			Rival().take_turn();
		}
		cuCtxSynchronize();
	});

	EXPECT_EQ(counts["kernels"], threads * bursts * burst);
	EXPECT_EQ(counts["stalled"], 0);
}

TEST(Shim, ANewcomerWaitsForALoneProgramsLaunchThatHasNotReturned)
{
	run([] {
		std::atomic<bool> has_ended = false;
		std::jthread newcomer;
		Kernel first, slow = { .step = [&] { return has_ended = true; } };

		slow.in_launch = [&] {
			newcomer = std::jthread([&] {
				Rival().with(LGPU_ENGINE_EXECUTE, [&] { EXPECT_TRUE(has_ended); });
			});
			std::this_thread::sleep_for(50ms);
		};
		launch(first);
		launch(first);
		launch(slow);
		newcomer.join();
	});
}

TEST(Shim, ANewcomerWaitsForEachStreamOfALoneProgram)
{
	run([] {
		Kernel kernel;
		cu_stream one = new_stream(), other = new_stream();

		for (int i = 0; i < 40; i++)
			launch(kernel, i < 5 ? one : other);
		Rival().take_turn();
	});
}

TEST(Shim, WithCompanyLearntCostsBoundTheQueue)
{
	run([] {
		const Rival rival;
		Kernel brief = { 10 * us }, longer = { 120 * us };
		const auto pass = [&] {
			for (int i = 0; i < 200; i++)
				launch(i % 10 ? brief : longer);
			cuCtxSynchronize();
			return card::take_log();
		};

		pass();
		const card::Log log = pass();

		EXPECT_LE(log.most_queued_ns, 500 * us);
		EXPECT_GT(log.most_queued_ns, 300 * us);
		EXPECT_LT(log.records, 100);
	});
}

TEST(Shim, OthersGetTheEngineEmptyFromAProgramThatNeverSynchronises)
{
	for (const uint64_t period_ns : { hour, uint64_t(0) }) {
		run([=] {
			const Rival rival(period_ns);
			std::atomic<int> done = 0;
			Kernel kernel = { 50 * us, [&] { return ++done; } };
			cu_stream stream = new_stream();
			{
				const std::jthread threads[] = {
					repeat([&] { launch(kernel); }),
					repeat([&] { launch(kernel, stream); }),
					repeat([&] {
						launch(kernel, nullptr, cuLaunchKernel_ptsz);
					}),
				};

				for (int turn = 0; turn < 10; turn++) {
					await([&, before = done.load()] {
						return done > before + 20;
					});
					rival.take_turn();
				}
			}
			cuCtxSynchronize();
		});
	}
}

TEST(Shim, AHoldEndsWhenTheProgramGoesIdle)
{
	run([] {
		Kernel kernel;
		cu_stream stream = new_stream();

		for (int i = 0; i < 20; i++) {
			launch(kernel, stream);
			launch(kernel, nullptr, cuLaunchKernel_ptsz);
		}
		cuStreamDestroy_v2(stream);
		Rival().take_turn();
	});
}

TEST(Shim, ACopyWaitsForItsOwnEngineAndAKernelDoesNot)
{
	run([] {
		const Rival rival;
		std::vector<char> from(chunk, 1), to(chunk);
		Kernel kernel;
		std::jthread copier;

		rival.with(LGPU_ENGINE_COPY_IN, [&] {
			launch(kernel);
			copier = std::jthread([&] {
				use_gpu();
				cuMemcpyHtoDAsync_v2(to.data(), from.data(), chunk, nullptr);
			});
			std::this_thread::sleep_for(20ms);
			EXPECT_EQ(card::take_log().calls,
				  std::vector<std::string>{ "cuLaunchKernel" });
		});
		copier.join();
		cuCtxSynchronize();
		EXPECT_EQ(to, from);
	});
}

TEST(Shim, BestEffortWorkStaysClearOfAPostedRequest)
{
	run(
		[] {
			const Rival rival(8 * hour);
			Kernel brief = { 10 * us }, endless = { hour };
			std::atomic<bool> has_launched = false;

			for (Kernel *kernel : { &brief, &endless }) {
				launch(*kernel);
				cuCtxSynchronize();
			}
			lgpu_lease_post(rival.task, lgpu_now_ns() + hour / 2);
			launch(brief);
			const std::jthread thread([&] {
				use_gpu();
				launch(endless);
				has_launched = true;
			});

			std::this_thread::sleep_for(20ms);
			rival.take_turn();
			EXPECT_FALSE(has_launched);
			// It lets one request pass, and no more.
			lgpu_lease_post(rival.task, lgpu_now_ns());
			std::this_thread::sleep_for(20ms);
			EXPECT_FALSE(has_launched);
			while (!has_launched) {
				lgpu_lease_post(rival.task, lgpu_now_ns());
				std::this_thread::sleep_for(2ms);
				lgpu_lease_post(rival.task, lgpu_now_ns() + hour / 2);
				std::this_thread::sleep_for(2ms);
			}
		},
		{ { "GRACE_NS", std::to_string(hour) } });
}

TEST(Shim, ACaptureIsLeftAloneAndItsGraphIsArbitrated)
{
	Counts counts = run([] {
		const Rival rival;
		int runs = 0;
		Kernel captured = { .step = [&] { return ++runs; } }, beside;
		cu_stream stream = new_stream(), other = new_stream();
		std::vector<char> from(2 * chunk, 1), to(2 * chunk);
		void *graph;

		launch(beside, stream);
		cuStreamBeginCapture_v2(stream, 0);
		launch(beside, other);
		rival.with(LGPU_ENGINE_EXECUTE, [&] {
			EXPECT_EQ(card::take_log().queued, 0);
			launch(captured, stream);
			cuMemcpyHtoDAsync_v2(to.data(), from.data(), to.size(), stream);
			EXPECT_EQ(card::take_log().copies, std::vector{ 2 * chunk });
		});
		for (int i = 0; i < 100; i++)
			launch(beside, other);
		cuStreamEndCapture(stream, &graph);
		cuGraphLaunch(graph, stream);
		rival.take_turn();
		EXPECT_EQ(runs, 1);
		EXPECT_EQ(to, from);
	});

	EXPECT_EQ(counts["captured"], 2);
	EXPECT_EQ(counts["graphs"], 1);
	EXPECT_EQ(counts["kernels"], 102);
}
