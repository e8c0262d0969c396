// SPDX-License-Identifier: MIT
#include "driver.hpp"

#include <cstdlib>
#include <cstring>

#include <dlfcn.h>

#include "errors.hpp"

namespace ptask::detail {
namespace {

Driver entry_points;

void open_driver()
{
	const char *path = secure_getenv("LGPU_CUDA_DRIVER");
	void *library = dlopen(path ? path : "libcuda.so.1", RTLD_NOW);
	Driver &table = entry_points;

	if (!library)
		throw Error(ENOTSUP, std::string("no NVIDIA driver: ") + dlerror());
	if (const char *missing = find_symbols(library, { PTASK_CUDA_FUNCTIONS(PTASK_SYMBOL) }))
		throw Error(ENOTSUP, std::string("PTask needs the driver of CUDA 12.4 or later: ") +
					     "this one lacks " + missing);
}

} // namespace

const char *find_symbols(void *library,
			 std::initializer_list<std::pair<const char *, void *>> symbols)
{
	for (const auto &[name, pointer] : symbols) {
		void *address = dlsym(library, name);

		if (!address)
			return name;
		std::memcpy(pointer, static_cast<void *>(&address), sizeof(address));
	}
	return nullptr;
}

void load_driver()
{
	[[maybe_unused]] static const bool is_loaded = (open_driver(), true);
}

const Driver &driver() noexcept
{
	return entry_points;
}

std::string describe_result(int result)
{
	const char *text = nullptr;

	driver().cuGetErrorString(result, &text);
	return (text ? text : "an unknown error") + (" (CUDA error " + std::to_string(result)) +
	       ")";
}

void check_cuda(int result, const std::string &context)
{
	if (result)
		throw Error(EIO, context + ": " + describe_result(result));
}

void *current_context() noexcept
{
	void *context = nullptr;

	try {
		load_driver();
		driver().cuCtxGetCurrent(&context);
	} catch (const Error &) {
		return nullptr; // loading the graph's kernels meets the same error, and reports it
	}
	return context;
}

InContext::InContext(void *context)
{
	driver().cuCtxGetCurrent(&before);
	check_cuda(driver().cuCtxSetCurrent(context), "cannot enter a GPU's context");
}

InContext::~InContext()
{
	driver().cuCtxSetCurrent(before);
}

// The driver takes a CUkernel for a CUfunction, and runs it in the stream's context.
int launch_kernel(void *kernel, const Call &call)
{
	const auto &[grid, block, shared_bytes] = call.geometry;

	return driver().cuLaunchKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
				       shared_bytes, call.stream, call.arguments, nullptr);
}

} // namespace ptask::detail
