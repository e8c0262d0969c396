// SPDX-License-Identifier: MIT
// What PTask calls of the CUDA driver and of NVRTC, declared here so that it builds without the
// toolkit. Where the toolkit exists, a test holds these against its headers.
#pragma once

#include <cstddef>

namespace ptask::abi {

struct KernelNode {
	void *function; // null: `kernel` runs in `context`
	unsigned int grid[3], block[3], shared_bytes;
	void **arguments, **extra;
	void *kernel, *context;
};

constexpr int invalid_value = 1;
constexpr unsigned int non_blocking = 1;
constexpr int capability_major = 75, capability_minor = 76;
constexpr int most_dynamic_shared_bytes = 8;

} // namespace ptask::abi

// X(symbol, parameters). Each returns 0 or an error number, and every handle is a void *.
// clang-format off
#define PTASK_CUDA_FUNCTIONS(X) \
	X(cuGetErrorString, (int, const char **)) \
	X(cuCtxGetCurrent, (void **)) \
	X(cuCtxSetCurrent, (void *)) \
	X(cuCtxGetDevice, (int *)) \
	X(cuDeviceGetAttribute, (int *, int, int)) \
	X(cuStreamCreateWithPriority, (void **, unsigned int, int)) \
	X(cuStreamDestroy_v2, (void *)) \
	X(cuStreamSynchronize, (void *)) \
	X(cuLibraryLoadData, (void **, const void *, int *, void **, unsigned int, int *, void **, \
			      unsigned int)) \
	X(cuLibraryUnload, (void *)) \
	X(cuLibraryGetKernel, (void **, void *, const char *)) \
	X(cuKernelGetFunction, (void **, void *)) \
	X(cuKernelGetParamInfo, (void *, size_t, size_t *, size_t *)) \
	X(cuKernelGetAttribute, (int *, int, void *, int)) \
	X(cuKernelSetAttribute, (int, int, void *, int)) \
	X(cuLaunchKernel, (void *, unsigned int, unsigned int, unsigned int, unsigned int, \
			   unsigned int, unsigned int, unsigned int, void *, void **, void **)) \
	X(cuGraphCreate, (void **, unsigned int)) \
	X(cuGraphDestroy, (void *)) \
	X(cuGraphAddKernelNode_v2, (void **, void *, void *const *, size_t, \
				    const ptask::abi::KernelNode *)) \
	X(cuGraphInstantiateWithFlags, (void **, void *, unsigned long long)) \
	X(cuGraphExecDestroy, (void *)) \
	X(cuGraphExecKernelNodeSetParams_v2, (void *, void *, const ptask::abi::KernelNode *)) \
	X(cuGraphUpload, (void *, void *)) \
	X(cuGraphLaunch, (void *, void *))

#define PTASK_NVRTC_FUNCTIONS(X) \
	X(nvrtcCreateProgram, (void **, const char *, const char *, int, const char *const *, \
			       const char *const *)) \
	X(nvrtcDestroyProgram, (void **)) \
	X(nvrtcAddNameExpression, (void *, const char *)) \
	X(nvrtcCompileProgram, (void *, int, const char *const *)) \
	X(nvrtcGetProgramLogSize, (void *, size_t *)) \
	X(nvrtcGetProgramLog, (void *, char *)) \
	X(nvrtcGetLoweredName, (void *, const char *, const char **)) \
	X(nvrtcGetCUBINSize, (void *, size_t *)) \
	X(nvrtcGetCUBIN, (void *, char *)) \
	X(nvrtcGetPTXSize, (void *, size_t *)) \
	X(nvrtcGetPTX, (void *, char *))
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define PTASK_POINTER(symbol, parameters) int(*symbol) parameters;
