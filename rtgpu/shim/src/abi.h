/* SPDX-License-Identifier: MIT */
/* What the shim needs of the driver's binary interface, beyond the library's part. */
#ifndef SHIM_ABI_H
#define SHIM_ABI_H

#include "device/cuda_abi.h"

#define CUABI_STREAM_LEGACY ((cu_stream)1)
#define CUABI_STREAM_PER_THREAD ((cu_stream)2)

struct cu_launch_config {
	unsigned int grid[3], block[3], shared_bytes;
	cu_stream stream;
	void *attributes;
	unsigned int attribute_count;
};

struct cu_copy_3d {
	struct cu_copy_3d_end {
		size_t x, y, z, level;
		int type;
		const void *host;
		cu_address device;
		void *array;
		void *reserved;
		size_t pitch, height;
	} from, to;
	size_t width, height, depth;
};

enum {
	CUABI_ERROR_NOT_FOUND = 500,
	CUABI_MEMORYTYPE_UNIFIED = 4,
	CUABI_STREAM_CAPTURE_MODE_RELAXED = 2,
	CUABI_GET_PROC_ADDRESS_LEGACY_STREAM = 1,
	CUABI_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM = 2,
};

/* clang-format off */
/* The shim's own calls: X(symbol, parameters). */
#define CUABI_SHIM_FUNCTIONS(X) \
	X(cuCtxGetCurrent, (cu_context *)) \
	X(cuCtxSetCurrent, (cu_context)) \
	X(cuCtxGetDevice, (int *)) \
	X(cuEventCreate, (cu_event *, unsigned int)) \
	X(cuEventDestroy_v2, (cu_event)) \
	X(cuEventRecord, (cu_event, cu_stream)) \
	X(cuEventQuery, (cu_event)) \
	X(cuEventElapsedTime, (float *, cu_event, cu_event)) \
	X(cuStreamQuery, (cu_stream)) \
	X(cuStreamIsCapturing, (cu_stream, int *)) \
	X(cuThreadExchangeStreamCaptureMode, (int *)) \
	X(cuPointerGetAttribute, (void *, int, cu_address))
/* clang-format on */

#endif
