// SPDX-License-Identifier: MIT
// Holds the library's own declarations of the driver's interface against the toolkit's header.
// There is nothing to run: a mismatch fails the build.
#include <type_traits>

#include <cuda.h>

#include "device/cuda_abi.h"

#define SAME(name) static_assert(int(CUABI_##name) == int(CU_##name))
SAME(MEMORYTYPE_HOST);
SAME(MEMORYTYPE_DEVICE);
SAME(MEMHOSTALLOC_PORTABLE);
SAME(MEMHOSTREGISTER_PORTABLE);
SAME(MEMHOSTREGISTER_DEVICEMAP);
SAME(EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD);
SAME(MEM_ALLOCATION_TYPE_PINNED);
SAME(MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
SAME(MEM_LOCATION_TYPE_DEVICE);
SAME(MEM_ACCESS_FLAGS_PROT_READWRITE);
SAME(MEM_ALLOC_GRANULARITY_MINIMUM);
SAME(STREAM_NON_BLOCKING);
SAME(EVENT_BLOCKING_SYNC);
SAME(EVENT_DISABLE_TIMING);
static_assert(int(CUABI_ERROR_OUT_OF_MEMORY) == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(int(CUABI_ERROR_NOT_READY) == CUDA_ERROR_NOT_READY);
static_assert(int(CUABI_ERROR_PEER_ACCESS_ALREADY_ENABLED) ==
	      CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
static_assert(int(CUABI_ATTRIBUTE_MULTIPROCESSOR_COUNT) ==
	      CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(int(CUABI_ATTRIBUTE_ASYNC_ENGINE_COUNT) == CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT);
static_assert(int(CUABI_POINTER_MEMORY_TYPE) == CU_POINTER_ATTRIBUTE_MEMORY_TYPE);

// A parameter as we declare it: an enumeration is an int.
template <typename T>
struct Plain {
	using type = std::conditional_t<std::is_enum_v<T>, int, T>;
};
template <typename... Parameters>
auto plain(CUresult (*)(Parameters...)) -> int (*)(typename Plain<Parameters>::type...);

#define CHECK(symbol, parameters) \
	static_assert(std::is_same_v<decltype(plain(symbol)), int(*) parameters>, #symbol);

#define SAME_STRUCT(ours, theirs)                      \
	static_assert(sizeof(ours) == sizeof(theirs)); \
	template <>                                    \
	struct Plain<theirs *> {                       \
		using type = ours *;                   \
	};                                             \
	template <>                                    \
	struct Plain<const theirs *> {                 \
		using type = const ours *;             \
	}

SAME_STRUCT(cu_copy_2d, CUDA_MEMCPY2D);
static_assert(offsetof(cu_copy_2d, from.host) == offsetof(CUDA_MEMCPY2D, srcHost));
static_assert(offsetof(cu_copy_2d, to.device) == offsetof(CUDA_MEMCPY2D, dstDevice));
static_assert(offsetof(cu_copy_2d, width) == offsetof(CUDA_MEMCPY2D, WidthInBytes));
SAME_STRUCT(cu_uuid, CUuuid);
SAME_STRUCT(cu_external_handle, CUDA_EXTERNAL_MEMORY_HANDLE_DESC);
SAME_STRUCT(cu_external_range, CUDA_EXTERNAL_MEMORY_BUFFER_DESC);
static_assert(offsetof(cu_external_handle, fd) ==
	      offsetof(CUDA_EXTERNAL_MEMORY_HANDLE_DESC, handle.fd));
static_assert(offsetof(cu_external_handle, size) ==
	      offsetof(CUDA_EXTERNAL_MEMORY_HANDLE_DESC, size));
static_assert(offsetof(cu_external_range, size) ==
	      offsetof(CUDA_EXTERNAL_MEMORY_BUFFER_DESC, size));
SAME_STRUCT(cu_memory_kind, CUmemAllocationProp);
static_assert(offsetof(cu_memory_kind, handle_types) ==
	      offsetof(CUmemAllocationProp, requestedHandleTypes));
static_assert(offsetof(cu_memory_kind, location.card) ==
	      offsetof(CUmemAllocationProp, location.id));
SAME_STRUCT(cu_access, CUmemAccessDesc);
static_assert(offsetof(cu_access, flags) == offsetof(CUmemAccessDesc, flags));

CUABI_FUNCTIONS(CHECK)
CUABI_VIRTUAL_MEMORY_FUNCTIONS(CHECK)
CUABI_STREAM_WRITE_FUNCTIONS(CHECK)

#if CUDA_VERSION >= 12050
SAME(GREEN_CTX_DEFAULT_STREAM);
static_assert(int(CUABI_RESOURCE_TYPE_SM) == CU_DEV_RESOURCE_TYPE_SM);
SAME_STRUCT(cu_resource, CUdevResource);
static_assert(offsetof(cu_resource, sm_count) == offsetof(CUdevResource, sm.smCount));

CUABI_GREEN_FUNCTIONS(CHECK)
#endif
