// SPDX-License-Identifier: MIT
#include "gpu_kernels.h"

namespace {

__global__ void increment(unsigned char *bytes, size_t size)
{
	for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size;
	     i += gridDim.x * blockDim.x)
		bytes[i]++;
}

__global__ void mark_sms(unsigned char *used)
{
	unsigned int sm;

	asm("mov.u32 %0, %%smid;" : "=r"(sm));
	used[sm] = 1;
	__nanosleep(20'000); // so that the blocks must spread
}

__global__ void wait_at(Gate *gate)
{
	const long long start = clock64();

	gate->entered = 1;
	__threadfence_system();
	while (!gate->open && !gate->timed_out)
		gate->timed_out = clock64() - start > 10'000'000'000;
}

cudaStream_t stream_of(const lgpu_launch *on)
{
	return static_cast<cudaStream_t>(on->stream);
}

} // namespace

int launch_increment(const lgpu_launch *on, void *bytes, size_t size)
{
	increment<<<on->sm_count, 256, 0, stream_of(on)>>>(static_cast<unsigned char *>(bytes),
							   size);
	return cudaGetLastError();
}

int launch_mark_sms(const lgpu_launch *on, unsigned char *used)
{
	mark_sms<<<8192, 1024, 0, stream_of(on)>>>(used);
	return cudaGetLastError();
}

int launch_wait_at(const lgpu_launch *on, Gate *gate)
{
	wait_at<<<1, 1, 0, stream_of(on)>>>(gate);
	return cudaGetLastError();
}

int create_stream(void **stream)
{
	return cudaStreamCreateWithFlags(reinterpret_cast<cudaStream_t *>(stream),
					 cudaStreamNonBlocking);
}

int allocate_pinned(void **memory, size_t size)
{
	return cudaMallocHost(memory, size);
}
