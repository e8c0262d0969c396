// SPDX-License-Identifier: MIT
/* Compiles only if abi.h and entries.h agree with the toolkit's headers. */
#include <assert.h>
#include <cudaTypedefs.h>

#include "abi.h"
#include "entries.h"

#define SAME_PLACE(ours, field, theirs, their_field) \
	static_assert(offsetof(struct ours, field) == offsetof(theirs, their_field), #field)
#define SAME_VALUE(name, prefix) static_assert((int)CUABI_##name == (int)prefix##name, #name)

SAME_PLACE(cu_launch_config, stream, CUlaunchConfig, hStream);
SAME_PLACE(cu_copy_3d, from.type, CUDA_MEMCPY3D, srcMemoryType);
SAME_PLACE(cu_copy_3d, from.device, CUDA_MEMCPY3D, srcDevice);
SAME_PLACE(cu_copy_3d, to.type, CUDA_MEMCPY3D, dstMemoryType);
SAME_PLACE(cu_copy_3d, depth, CUDA_MEMCPY3D, Depth);
SAME_VALUE(ERROR_NOT_FOUND, CUDA_);
SAME_VALUE(MEMORYTYPE_UNIFIED, CU_);
SAME_VALUE(STREAM_CAPTURE_MODE_RELAXED, CU_);
SAME_VALUE(GET_PROC_ADDRESS_LEGACY_STREAM, CU_);
SAME_VALUE(GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, CU_);

#if CUDA_VERSION >= 13000
#define HAS_VERSION(name, abi, version, ...) PFN_##name##_v##version name##abi##_pointer;
struct versions {
	ENTRIES(HAS_VERSION, HAS_VERSION)
};
#endif
