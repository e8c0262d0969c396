/* SPDX-License-Identifier: MIT */
/*
 * The part of the CUDA driver's binary interface that the library calls, declared here so that it
 * builds without the toolkit. Where the toolkit exists, a test holds these against its header.
 */
#ifndef LGPU_CUDA_ABI_H
#define LGPU_CUDA_ABI_H

#include <stddef.h>

typedef unsigned long long cu_address;
typedef unsigned long long cu_memory;
typedef struct CUctx_st *cu_context;
typedef struct CUstream_st *cu_stream;
typedef struct CUevent_st *cu_event;
typedef struct CUmod_st *cu_module;
typedef struct CUfunc_st *cu_function;
typedef struct CUgreenCtx_st *cu_green;
typedef struct CUdevResourceDesc_st *cu_descriptor;
typedef struct CUextMemory_st *cu_external;

struct cu_uuid {
	unsigned char bytes[16];
};

struct cu_external_handle {
	int type;
	unsigned int padding;
	int fd;
	unsigned int other_handles[3];
	unsigned long long size;
	unsigned int flags_and_reserved[17];
};

struct cu_external_range {
	unsigned long long offset;
	unsigned long long size;
	unsigned int flags_and_reserved[17];
};

struct cu_copy_2d {
	struct cu_copy_end {
		size_t x, y;
		int type;
		const void *host;
		cu_address device;
		void *array;
		size_t pitch;
	} from, to;
	size_t width, height;
};

struct cu_location {
	int type;
	int card;
};

struct cu_memory_kind {
	int type;
	int handle_types;
	struct cu_location location;
	void *for_windows;
	unsigned char flags[8];
};

struct cu_access {
	struct cu_location location;
	int flags;
};

struct cu_resource {
	int type;
	unsigned char internal[92];
	unsigned int sm_count;
	unsigned char rest[44];
};

enum {
	CUABI_ERROR_OUT_OF_MEMORY = 2,
	CUABI_ERROR_NOT_READY = 600,
	CUABI_ERROR_PEER_ACCESS_ALREADY_ENABLED = 704,
	CUABI_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
	CUABI_ATTRIBUTE_ASYNC_ENGINE_COUNT = 40,
	CUABI_POINTER_MEMORY_TYPE = 2,
	CUABI_MEMORYTYPE_HOST = 1,
	CUABI_MEMORYTYPE_DEVICE = 2,
	CUABI_MEMHOSTALLOC_PORTABLE = 1,
	CUABI_MEMHOSTREGISTER_PORTABLE = 1,
	CUABI_MEMHOSTREGISTER_DEVICEMAP = 2,
	CUABI_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD = 1,
	CUABI_MEM_ALLOCATION_TYPE_PINNED = 1,
	CUABI_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR = 1,
	CUABI_MEM_LOCATION_TYPE_DEVICE = 1,
	CUABI_MEM_ACCESS_FLAGS_PROT_READWRITE = 3,
	CUABI_MEM_ALLOC_GRANULARITY_MINIMUM = 0,
	CUABI_STREAM_NON_BLOCKING = 1,
	CUABI_EVENT_BLOCKING_SYNC = 1,
	CUABI_EVENT_DISABLE_TIMING = 2,
	CUABI_RESOURCE_TYPE_SM = 1,
	CUABI_GREEN_CTX_DEFAULT_STREAM = 1,
};

/* clang-format off */
/* X(symbol, parameters). Each returns 0 or an error number. */
#define CUABI_FUNCTIONS(X) \
	X(cuInit, (unsigned int)) \
	X(cuDriverGetVersion, (int *)) \
	X(cuGetErrorString, (int, const char **)) \
	X(cuDeviceGetCount, (int *)) \
	X(cuDeviceGet, (int *, int)) \
	X(cuDeviceGetName, (char *, int, int)) \
	X(cuDeviceGetUuid_v2, (struct cu_uuid *, int)) \
	X(cuDeviceGetPCIBusId, (char *, int, int)) \
	X(cuDeviceGetAttribute, (int *, int, int)) \
	X(cuDeviceTotalMem_v2, (size_t *, int)) \
	X(cuDeviceCanAccessPeer, (int *, int, int)) \
	X(cuDevicePrimaryCtxRetain, (cu_context *, int)) \
	X(cuDevicePrimaryCtxRelease_v2, (int)) \
	X(cuCtxGetCurrent, (cu_context *)) \
	X(cuCtxSetCurrent, (cu_context)) \
	X(cuCtxEnablePeerAccess, (cu_context, unsigned int)) \
	X(cuCtxGetStreamPriorityRange, (int *, int *)) \
	X(cuStreamCreateWithPriority, (cu_stream *, unsigned int, int)) \
	X(cuStreamDestroy_v2, (cu_stream)) \
	X(cuStreamQuery, (cu_stream)) \
	X(cuStreamSynchronize, (cu_stream)) \
	X(cuEventCreate, (cu_event *, unsigned int)) \
	X(cuEventDestroy_v2, (cu_event)) \
	X(cuEventRecord, (cu_event, cu_stream)) \
	X(cuEventQuery, (cu_event)) \
	X(cuEventSynchronize, (cu_event)) \
	X(cuMemAlloc_v2, (cu_address *, size_t)) \
	X(cuMemFree_v2, (cu_address)) \
	X(cuMemHostAlloc, (void **, size_t, unsigned int)) \
	X(cuMemFreeHost, (void *)) \
	X(cuMemHostRegister_v2, (void *, size_t, unsigned int)) \
	X(cuMemHostUnregister, (void *)) \
	X(cuMemHostGetDevicePointer_v2, (cu_address *, void *, unsigned int)) \
	X(cuImportExternalMemory, (cu_external *, const struct cu_external_handle *)) \
	X(cuExternalMemoryGetMappedBuffer, (cu_address *, cu_external, \
					    const struct cu_external_range *)) \
	X(cuDestroyExternalMemory, (cu_external)) \
	X(cuMemsetD8Async, (cu_address, unsigned char, size_t, cu_stream)) \
	X(cuPointerGetAttribute, (void *, int, cu_address)) \
	X(cuMemcpyHtoDAsync_v2, (cu_address, const void *, size_t, cu_stream)) \
	X(cuMemcpyDtoHAsync_v2, (void *, cu_address, size_t, cu_stream)) \
	X(cuMemcpyDtoDAsync_v2, (cu_address, cu_address, size_t, cu_stream)) \
	X(cuMemcpy2DAsync_v2, (const struct cu_copy_2d *, cu_stream)) \
	X(cuMemcpyPeerAsync, (cu_address, cu_context, cu_address, cu_context, size_t, cu_stream)) \
	X(cuModuleLoadData, (cu_module *, const void *)) \
	X(cuModuleUnload, (cu_module)) \
	X(cuModuleGetFunction, (cu_function *, cu_module, const char *)) \
	X(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *, cu_function, int, size_t)) \
	X(cuLaunchKernel, (cu_function, unsigned int, unsigned int, unsigned int, unsigned int, \
			   unsigned int, unsigned int, unsigned int, cu_stream, void **, void **))

/* Virtual memory, which drivers before CUDA 10.2 lack. */
#define CUABI_VIRTUAL_MEMORY_FUNCTIONS(X) \
	X(cuMemGetAllocationGranularity, (size_t *, const struct cu_memory_kind *, int)) \
	X(cuMemCreate, (cu_memory *, size_t, const struct cu_memory_kind *, unsigned long long)) \
	X(cuMemRelease, (cu_memory)) \
	X(cuMemExportToShareableHandle, (void *, cu_memory, int, unsigned long long)) \
	X(cuMemImportFromShareableHandle, (cu_memory *, void *, int)) \
	X(cuMemAddressReserve, (cu_address *, size_t, size_t, cu_address, unsigned long long)) \
	X(cuMemAddressFree, (cu_address, size_t)) \
	X(cuMemMap, (cu_address, size_t, size_t, cu_memory, unsigned long long)) \
	X(cuMemUnmap, (cu_address, size_t)) \
	X(cuMemSetAccess, (cu_address, size_t, const struct cu_access *, size_t))

/* Which drivers before CUDA 11.7 lack. */
#define CUABI_STREAM_WRITE_FUNCTIONS(X) \
	X(cuStreamWriteValue32_v2, (cu_stream, cu_address, unsigned int, unsigned int))

/* Green contexts, which drivers before CUDA 12.5 lack. */
#define CUABI_GREEN_FUNCTIONS(X) \
	X(cuDeviceGetDevResource, (int, struct cu_resource *, int)) \
	X(cuDevSmResourceSplitByCount, (struct cu_resource *, unsigned int *, \
		const struct cu_resource *, struct cu_resource *, unsigned int, unsigned int)) \
	X(cuDevResourceGenerateDesc, (cu_descriptor *, struct cu_resource *, unsigned int)) \
	X(cuGreenCtxCreate, (cu_green *, cu_descriptor, int, unsigned int)) \
	X(cuGreenCtxDestroy, (cu_green)) \
	X(cuCtxFromGreenCtx, (cu_context *, cu_green)) \
	X(cuGreenCtxStreamCreate, (cu_stream *, cu_green, unsigned int, int))
/* clang-format on */

#endif
