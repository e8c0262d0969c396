// SPDX-License-Identifier: MIT
// Which calls reach the shim, and which of them it arbitrates.
#include <dlfcn.h>

#include "support.h"

namespace {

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
