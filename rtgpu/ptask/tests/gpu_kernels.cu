// SPDX-License-Identifier: MIT
// Compiled kernels for the tests on a card. It also holds cuda_abi.hpp against the toolkit's
// headers: a mismatch fails the build.
#include <cuda.h>
#include <nvrtc.h>

#include "cuda_abi.hpp"
#include "gpu_kernels.hpp"

namespace {

using ptask::abi::KernelNode;

#define SAME_PLACE(ours, theirs) \
	static_assert(offsetof(KernelNode, ours) == offsetof(CUDA_KERNEL_NODE_PARAMS_v2, theirs))
SAME_PLACE(grid, gridDimX);
SAME_PLACE(block, blockDimX);
SAME_PLACE(shared_bytes, sharedMemBytes);
SAME_PLACE(arguments, kernelParams);
SAME_PLACE(kernel, kern);
SAME_PLACE(context, ctx);
static_assert(sizeof(KernelNode) == sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
static_assert(ptask::abi::non_blocking == CU_STREAM_NON_BLOCKING);
static_assert(ptask::abi::invalid_value == CUDA_ERROR_INVALID_VALUE);
static_assert(ptask::abi::capability_major == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(ptask::abi::capability_minor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(ptask::abi::most_dynamic_shared_bytes ==
	      CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);

template <typename Result, typename... Ours, typename... Theirs>
constexpr bool pass_alike(int (*)(Ours...), Result (*)(Theirs...))
{
	return ((sizeof(Ours) == sizeof(Theirs) &&
		 std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>)&&...);
}

#define SAME_CALL(symbol, parameters)                                     \
	static_assert(pass_alike(static_cast<int(*) parameters>(nullptr), \
				 static_cast<decltype(&symbol)>(nullptr)));
PTASK_CUDA_FUNCTIONS(SAME_CALL)
PTASK_NVRTC_FUNCTIONS(SAME_CALL)

__global__ void mark_sms(const int *before, int *after, unsigned int count)
{
	unsigned int sm;

	asm("mov.u32 %0, %%smid;" : "=r"(sm));
	for (const long long until = clock64() + 20'000; clock64() < until;)
		;
	if (threadIdx.x == 0 && blockIdx.x < count)
		after[blockIdx.x] = blockIdx.x % 2 ? before[blockIdx.x] : static_cast<int>(sm);
}

__global__ void fault(const int *, int *, unsigned int)
{
	__trap();
}

} // namespace

ptask::Kernel sm_marking_kernel()
{
	return { .compiled = ptask::compiled<mark_sms> };
}

ptask::Kernel sm_marking_launcher()
{
	return { .launcher = [](const ptask::Call &call) {
		mark_sms<<<call.extent.x, 32, 0, static_cast<cudaStream_t>(call.stream)>>>(
			call.port<int>(0).data(), call.port<int>(1).data(), call.extent.x);
	} };
}

ptask::Kernel faulting_kernel()
{
	return { .compiled = ptask::compiled<fault> };
}
