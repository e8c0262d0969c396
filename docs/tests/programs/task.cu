// SPDX-License-Identifier: MIT
// The first task with its CUDA kernel. The CUDA runtime cannot use the stand-in driver, so the
// linker sends launches here.
#include "task.c"

constexpr unsigned int threads = 256, blocks = size / threads;

__global__ void invert(unsigned char *pixels, size_t count)
{
	const size_t i = blockIdx.x * blockDim.x + threadIdx.x;

	if (i < count)
		pixels[i] = ~pixels[i];
}

#include "library/a-task.cuda"

extern "C" cudaError_t launch_on_host(const void *, dim3 grid, dim3 block, void **arguments, size_t,
				      cudaStream_t stream)
{
	const size_t count = *static_cast<size_t *>(arguments[1]);

	assert(stream && grid.x * block.x >= count);
	invert_on_host(*static_cast<unsigned char **>(arguments[0]), count);
	return cudaSuccess;
}
