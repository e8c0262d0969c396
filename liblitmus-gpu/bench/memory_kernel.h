// SPDX-License-Identifier: MIT
// A kernel that only moves memory, on every SM. As PTX, it needs no toolkit at build time.
#pragma once

#include <cerrno>

#include <dlfcn.h>

#include "handles.h"

namespace bench {

class MemoryKernel {
public:
	explicit MemoryKernel(const Task &task) : to(task.buffer(bytes)), from(task.buffer(bytes))
	{
	}

	// For lgpu_execute() on the cuda device. The first call loads the kernel.
	static int launch(const lgpu_launch *on, void *arg)
	{
		auto *kernel = static_cast<MemoryKernel *>(arg);

		return kernel->load() ?: kernel->queue(*on);
	}

private:
	static constexpr size_t bytes = 128 * MiB; // in and out, well past any cache
	static constexpr unsigned int threads = 256, vector_bytes = 16;
	static constexpr unsigned int passes = 8; // so that the launch is a small part of the time
	static constexpr char ptx[] = R"(
		.version 6.0
		.target sm_50
		.address_size 64
		.visible .entry move(.param .u64 to, .param .u64 from)
		{
			.reg .u32 %block, %threads, %thread;
			.reg .u64 %to, %from, %low, %high;
			ld.param.u64 %to, [to];
			ld.param.u64 %from, [from];
			mov.u32 %block, %ctaid.x;
			mov.u32 %threads, %ntid.x;
			mov.u32 %thread, %tid.x;
			mad.lo.u32 %thread, %block, %threads, %thread;
			mad.wide.u32 %to, %thread, 16, %to;
			mad.wide.u32 %from, %thread, 16, %from;
			ld.global.v2.u64 {%low, %high}, [%from];
			st.global.v2.u64 [%to], {%low, %high};
			ret;
		}
	)";

	template <typename... Args>
	static int call_driver(const char *name, Args... args)
	{
		static void *const driver = dlopen("libcuda.so.1", RTLD_NOW);
		void *symbol = driver ? dlsym(driver, name) : nullptr;

		return symbol ? reinterpret_cast<int (*)(Args...)>(symbol)(args...) : -ENOSYS;
	}

	int load()
	{
		void *module = nullptr; // it goes with the context

		if (function)
			return 0;
		if (const int failure = call_driver("cuModuleLoadData", &module, +ptx))
			return failure;
		return call_driver("cuModuleGetFunction", &function, module, "move");
	}

	[[nodiscard]] int queue(const lgpu_launch &on) const
	{
		constexpr unsigned int blocks = bytes / vector_bytes / threads;
		void *addresses[] = { lgpu_buffer_address(to, on.gpu),
				      lgpu_buffer_address(from, on.gpu) };
		void *args[] = { &addresses[0], &addresses[1] };

		// Each row of the grid is one pass.
		return call_driver("cuLaunchKernel", function, blocks, passes, 1U, threads, 1U, 1U,
				   0U, on.stream, +args, static_cast<void **>(nullptr));
	}

	const lgpu_buffer *to, *from;
	void *function = nullptr;
};

} // namespace bench
