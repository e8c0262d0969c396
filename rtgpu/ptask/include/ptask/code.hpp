// SPDX-License-Identifier: MIT
// What a ptask runs: a CUDA kernel, or a function on the CPU.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ptask/template.hpp"

namespace ptask {

// One invocation, as host code sees it.
struct Call {
	struct View {
		void *data; // in the memory space that the ptask runs in
		size_t count; // of elements
		size_t bytes;
	};

	int gpu; // -1 on the CPU
	void *stream; // a cudaStream_t, for Kernel::launcher alone
	Extent extent; // the iteration space
	Geometry geometry;
	void **arguments; // a pointer to each of the kernel's arguments, as cuLaunchKernel() takes
			  // them
	std::span<View> ports; // in the order in which they were made

	template <typename T>
	std::span<T> port(size_t index) const
	{
		return { static_cast<T *>(ports[index].data), ports[index].bytes / sizeof(T) };
	}

	// A CPU ptask shortens a variable output to that many elements.
	void resize(size_t index, size_t count) const { ports[index].count = count; }
};

// It fails its ptask by throwing.
using Function = std::function<void(const Call &)>;

// For a card give one of the first five; `emulated` lets the same graph run without one.
struct Kernel {
	std::function<void *()> compiled; // gives a cudaKernel_t; see compiled<>() below
	std::string image; // the bytes of a cubin, a fatbin or PTX
	std::string source; // for NVRTC
	Function launcher; // queues work on Call::stream itself, as cuBLAS would
	uint64_t synthetic_ns = 0; // keeps every SM busy for that long, on either device

	std::string entry; // the kernel's name in `image` or `source`
	std::vector<std::string> options; // for NVRTC
	Function emulated; // computes the whole iteration space
};

namespace detail {

template <typename... Parameters, size_t... index>
void unpack(void (*body)(Parameters...), void **arguments, std::index_sequence<index...>)
{
	body(*static_cast<std::remove_cvref_t<Parameters> *>(arguments[index])...);
}

} // namespace detail

// A host function that takes the kernel's own arguments.
template <typename... Parameters>
Function on_host(void (*body)(Parameters...))
{
	return [body](const Call &call) {
		detail::unpack(body, call.arguments, std::index_sequence_for<Parameters...>());
	};
}

#ifdef __CUDACC__
// For Kernel::compiled, as in `.compiled = ptask::compiled<saxpy>`.
template <auto kernel>
void *compiled()
{
	cudaKernel_t handle = nullptr;

	return cudaGetKernel(&handle, reinterpret_cast<const void *>(kernel)) ? nullptr : handle;
}
#endif

} // namespace ptask
