// SPDX-License-Identifier: MIT
// PTask's first graph. The CUDA runtime cannot use the stand-in driver, so the linker sends the
// look-up of the kernel here, and the stand-in runs it on the host.
#include <algorithm>
#include <cassert>

#include <ptask.hpp>

#include "standin_kernels.hpp"

constexpr unsigned int points = 640 * 480;

extern "C" int cuLibraryGetKernel(cudaKernel_t *kernel, void *library, const char *name);

__global__ void blur(const float *from, float *to, float radius) {}

// The peak then shows that each argument came in its place.
static void scale(const float *from, float *to, float radius)
{
	for (unsigned int i = 0; i < points; i++)
		to[i] = from[i] * radius;
}

extern "C" cudaError_t find_on_host(cudaKernel_t *kernel, const void *function)
{
	assert(function == reinterpret_cast<const void *>(blur));
	standin::define_kernel("blur", { 8, 8, 4 }, ptask::on_host(scale));
	return static_cast<cudaError_t>(cuLibraryGetKernel(kernel, nullptr, "blur"));
}

int main()
{
	std::vector<float> pixels(points, 1);

	pixels[points / 3] = 4;
#include "ptask/a-graph.cpp"

	assert(peak == 10);
}
