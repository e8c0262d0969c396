// SPDX-License-Identifier: MIT
// The shim is linked ahead of the card, as a preload would put it. Each program is a child process.
#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <numeric>
#include <thread>

#include <sys/wait.h>

#include "card.h"
#include "litmus_gpu_lease.h"
#include "rtgpu_shim.h"

using card::Kernel;
using namespace std::chrono_literals;

namespace {

constexpr uint64_t us = 1000, ms = 1000 * us, hour = 3'600'000 * ms;
constexpr size_t chunk = 64 << 10;

using Settings = std::vector<std::pair<std::string, std::string>>;
using Counts = std::map<std::string, int>;

lgpu_domain *domain;

void use_gpu(int device = 0)
{
	cu_context context;

	cuDevicePrimaryCtxRetain(&context, device);
	cuCtxSetCurrent(context);
}

int exit_status(pid_t child)
{
	int status = -1;

	waitpid(child, &status, 0);
	return status;
}

// Returns what the program and its children reported, added up.
Counts run(const std::function<void()> &program, const Settings &settings = {})
{
	const std::string name = "shim-test-" + std::to_string(getpid());
	const std::string report = testing::TempDir() + name;
	Counts counts;

	std::fflush(nullptr);
	const pid_t child = fork();

	if (!child) {
		const lgpu_domain_params params = {
			.name = name.c_str(),
			.flags = LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_NO_CPU_PRIORITIES,
			.device = LGPU_DEVICE_EMULATED,
			.chunk_bytes = chunk,
		};

		setenv("LGPU_DOMAIN", name.c_str(), 1);
		setenv("RTGPU_SHIM_REPORT", report.c_str(), 1);
		setenv("RTGPU_SHIM_HOLD_LIMIT_NS", std::to_string(hour).c_str(), 1);
		for (const auto &[key, value] : settings)
			setenv(("RTGPU_SHIM_" + key).c_str(), value.c_str(), 1);
		EXPECT_EQ(lgpu_domain_create(&domain, &params), 0);
		use_gpu();
		program();
		std::exit(testing::Test::HasFailure());
	}
	EXPECT_EQ(exit_status(child), 0);
	std::ifstream file(report);
	std::string key;

	for (int value; std::getline(file, key, '"') && std::getline(file, key, '"') &&
			file.ignore() >> value;)
		counts[key] += value;
	std::remove(report.c_str());
	return counts;
}

void launch(Kernel &kernel, cu_stream stream = nullptr, decltype(cuLaunchKernel) *by = nullptr)
{
	EXPECT_EQ(
		(by ? by : cuLaunchKernel)(&kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr),
		0);
}

cu_stream new_stream()
{
	cu_stream stream;

	cuStreamCreate(&stream, 0);
	return stream;
}

void await(const std::function<bool()> &condition)
{
	while (!condition())
		std::this_thread::sleep_for(200us);
}

// Another task of the domain. It exists until it is destroyed, and does what it is told meanwhile.
class Rival {
public:
	explicit Rival(uint64_t period_ns = hour)
	{
		thread = std::jthread([=, this](const std::stop_token &stop) {
			const lgpu_task_params params = {
				.period_ns = period_ns,
				.release = period_ns ? LGPU_PERIODIC : LGPU_BEST_EFFORT,
			};

			EXPECT_EQ(lgpu_lease_start(&task, &params), 0) << lgpu_last_error();
			EXPECT_EQ(lgpu_task_ready(task), 0);
			EXPECT_EQ(lgpu_lease_begin_job(task, 0), 0);
			is_ready = true;
			await([&] { return stop.stop_requested(); });
			lgpu_task_stop(task);
		});
		await([&] { return is_ready.load(); });
	}

	void with(lgpu_engine engine, const std::function<void()> &meanwhile) const
	{
		EXPECT_EQ(lgpu_lease_lock(task, engine), 0);
		meanwhile();
		EXPECT_EQ(lgpu_lease_unlock(task), 0);
	}

	// While it has the execution engine, the program must have nothing on the card.
	void take_turn() const
	{
		with(LGPU_ENGINE_EXECUTE, [] {
			EXPECT_EQ(card::take_log().queued, 0);
			std::this_thread::sleep_for(1ms);
			EXPECT_EQ(card::take_log().calls.size(), 0U);
		});
	}

	lgpu_task *task = nullptr;

private:
	std::atomic<bool> is_ready = false;
	std::jthread thread;
};

// Runs @body over and over on a thread of the program.
std::jthread repeat(const std::function<void()> &body)
{
	return std::jthread([=](const std::stop_token &stop) {
		use_gpu();
		while (!stop.stop_requested())
			body();
	});
}

template <typename Function = decltype(cuLaunchKernel)>
Function *find(const char *name, int version, uint64_t flags,
	       decltype(cuGetProcAddress_v2) *by = cuGetProcAddress_v2)
{
	void *found = nullptr;

	by(name, &found, version, flags, nullptr);
	return reinterpret_cast<Function *>(found);
}

bool is_in_shim(void *function)
{
	Dl_info info = {};

	return dladdr(function, &info) && std::string(info.dli_fname).ends_with("shim.so");
}

const Settings impatient = { { "HOLD_LIMIT_NS", std::to_string(20 * ms) } };

} // namespace

TEST(Shim, CatchesEachWayToFindTheDriver)
{
	Counts counts = run([] {
		using GetAddress = decltype(cuGetProcAddress_v2);
		void *driver = dlopen("libcuda.so.1", RTLD_NOW);
		auto *first = reinterpret_cast<GetAddress *>(dlsym(driver, "cuGetProcAddress_v2"));
		auto *second = find<GetAddress>("cuGetProcAddress", 13000, 0, first);
		Kernel kernel;
		const cu_launch_config how = {};

		launch(kernel);
		launch(kernel, nullptr,
		       reinterpret_cast<decltype(cuLaunchKernel) *>(
			       dlsym(driver, "cuLaunchKernel")));
		launch(kernel, nullptr, find("cuLaunchKernel", 13000, 0, second));
		launch(kernel, nullptr, find("cuLaunchKernel", 7000, 2, second));
		cuLaunchKernelEx(&how, &kernel, nullptr, nullptr);
		EXPECT_EQ(card::take_log().calls,
			  (std::vector<std::string>{ "cuLaunchKernel", "cuLaunchKernel",
						     "cuLaunchKernel", "cuLaunchKernel_ptsz",
						     "cuLaunchKernelEx" }));
	});

	EXPECT_EQ(counts["kernels"], 5);
}

TEST(Shim, LeavesOtherLookUpsAsTheyAre)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);

	// To the shim itself, the next one would be the card's.
	EXPECT_TRUE(is_in_shim(dlsym(RTLD_NEXT, "cuLaunchKernel")));
	EXPECT_FALSE(is_in_shim(dlsym(driver, "cuInit")));
	EXPECT_EQ(dlsym(driver, "cuMemcpyAtoA_v2"), nullptr);
	EXPECT_NE(dlerror(), nullptr);
	EXPECT_NE(dlsym(driver, "cuGraphLaunch"), nullptr);
	EXPECT_EQ(dlerror(), nullptr);
	EXPECT_EQ(dlsym(dlopen("libm.so.6", RTLD_NOW), "cuGraphLaunch"), nullptr);
}

#ifdef HAVE_STATIC_RUNTIME
extern "C" int cudaGetDeviceCount(int *count);

// The runtime gives up on this card, but only after it has looked up all its entry points.
TEST(Shim, GivesTheStaticRuntimeItsWrappers)
{
	run([] {
		int devices;

		cudaGetDeviceCount(&devices);
		for (const bool per_thread : { false, true }) {
			void **kept = card::answer_to("cuLaunchKernel", per_thread);

			ASSERT_NE(kept, nullptr);
			EXPECT_EQ(*kept, reinterpret_cast<void *>(per_thread ? cuLaunchKernel_ptsz :
									       cuLaunchKernel));
			EXPECT_TRUE(is_in_shim(*kept));
		}
	});
}
#endif

TEST(Shim, CountsWhatItCannotArbitrate)
{
	Counts counts = run([] {
		Kernel kernel;

		EXPECT_FALSE(is_in_shim(find<void>("cuGraphLaunch", 98000, 0)));
		cuMemPrefetchAsync(nullptr, 1, 0, nullptr);
		EXPECT_EQ(cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr),
			  CUABI_ERROR_NOT_FOUND);
		use_gpu(1);
		launch(kernel);
		launch(kernel);
		EXPECT_EQ(card::take_log().calls.size(), 3U);
	});

	EXPECT_EQ(counts["newer"], 1);
	EXPECT_EQ(counts["unsupported"], 1);
	EXPECT_EQ(counts["other_context"], 2);
	EXPECT_EQ(counts["kernels"], 0);
}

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

TEST(Shim, WorkGoesOnAfterADeviceReset)
{
	Counts counts = run([] {
		const Rival rival;
		Kernel kernel;

		for (int i = 0; i < 40; i++) {
			launch(kernel);
			if (i % 10 == 9)
				cuDevicePrimaryCtxReset_v2(0);
		}
		rival.take_turn();
	});

	EXPECT_EQ(counts["kernels"], 40);
}

TEST(Shim, ATaskOfTheProgramsOwnIsNotArbitratedTwice)
{
	Counts counts = run([] {
		const lgpu_task_params params = { .release = LGPU_BEST_EFFORT };
		lgpu_task *task;
		Kernel kernel;

		ASSERT_EQ(lgpu_task_start(&task, &params), 0);
		lgpu_job_wait(task);
		lgpu_token_acquire(task);
		lgpu_engine_lock(task, LGPU_ENGINE_EXECUTE);
		launch(kernel);
		EXPECT_EQ(card::queued(), 1);
		lgpu_task_stop(task);
	});

	EXPECT_EQ(counts["kernels"], 0);
}

#ifndef __SANITIZE_THREAD__ // which cannot follow a child that starts threads
TEST(Shim, AChildHasNoLocksAndJoinsByItself)
{
	Counts counts = run([] {
		Kernel kernel;

		launch(kernel);
		cuCtxSynchronize();
		for (const int launches : { 0, 2 }) {
			const pid_t child = fork();

			if (!child) {
				for (int i = 0; i < launches; i++)
					launch(kernel);
				std::exit(testing::Test::HasFailure());
			}
			EXPECT_EQ(exit_status(child), 0);
		}
		launch(kernel);
	});

	EXPECT_EQ(counts["kernels"], 4);
}
#endif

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
