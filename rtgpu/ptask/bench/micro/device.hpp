// SPDX-License-Identifier: MIT
// The little of CUDA that the baselines use, so that they also run without a card. Nothing here
// goes through rtgpu.
#pragma once

#include <memory>

#include <ptask/code.hpp>

#include "workload.hpp"

namespace micro {

struct Command {
	enum class Kind { copy_in, copy_out, launch };

	Kind kind;
	std::vector<void *> buffers; // a copy's target and source, or a kernel's pointers
	size_t bytes = 0; // of a copy
	const Step *step = nullptr; // of a launch
	Ids after; // in a graph: the earlier commands that it waits for
};

// A launch's arguments, as cudaLaunchKernel() takes them.
struct Arguments {
	void *pointers[8];

	explicit Arguments(const Command &launch)
	{
		void **next = pointers;

		for (void *const &buffer : launch.buffers)
			*next++ = const_cast<void **>(&buffer);
		for (const uint32_t &constant : launch.step->constants)
			*next++ = const_cast<uint32_t *>(&constant);
	}
};

// Threads may use different streams at once. What is made lasts until clear().
class Device {
public:
	using Handle = void *;

	virtual ~Device() = default;

	virtual std::byte *memory(size_t bytes) = 0;
	virtual std::byte *pinned(size_t bytes) = 0;
	virtual Handle stream() = 0;
	virtual Handle event() = 0;
	virtual Handle graph(const std::vector<Command> &commands) = 0;
	virtual void clear() = 0;

	virtual void enqueue(Handle stream, const Command &command) = 0;
	virtual void replay(Handle stream, Handle graph) = 0;
	virtual void record(Handle stream, Handle event) = 0;
	virtual void wait_for_event(Handle event) = 0; // at once, if it was never recorded
	virtual void wait_for_stream(Handle stream) = 0;
};

// It computes on the calling thread.
std::unique_ptr<Device> emulated_device();
ptask::Function emulated_kernel(Op op);

// Without nvcc the first throws, and the second gives nullptr.
std::unique_ptr<Device> cuda_device();
decltype(ptask::Kernel::compiled) compiled_kernel(Op op);

} // namespace micro
