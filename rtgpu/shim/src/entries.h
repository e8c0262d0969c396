/* SPDX-License-Identifier: MIT */
/*
 * The entry points that the shim stands in for, as cudaTypedefs.h of CUDA 13.0 has them:
 *
 *	ONE(name, suffix of its ABI, the version that brought it, wrapper)
 *	TWO(the same, and the suffix of its twin for the per-thread default stream)
 *
 * A wrapper is one of the macros in calls.c. Twins came with CUDA 7.0.
 */
#ifndef SHIM_ENTRIES_H
#define SHIM_ENTRIES_H

/* clang-format off */
#define ENTRIES(ONE, TWO) \
	ONE(cuGetProcAddress, , 11030, GET_ADDRESS) \
	ONE(cuGetProcAddress, _v2, 12000, GET_ADDRESS_V2) \
	\
	TWO(cuLaunchKernel, , 4000, LAUNCH, _ptsz) \
	TWO(cuLaunchKernelEx, , 11060, LAUNCH_EX, _ptsz) \
	TWO(cuLaunchCooperativeKernel, , 9000, LAUNCH_COOPERATIVE, _ptsz) \
	TWO(cuGraphLaunch, , 10000, LAUNCH_GRAPH, _ptsz) \
	\
	TWO(cuMemcpy, , 4000, COPY_ANY, _ptds) \
	TWO(cuMemcpyHtoD, _v2, 3020, COPY_IN, _ptds) \
	TWO(cuMemcpyDtoH, _v2, 3020, COPY_OUT, _ptds) \
	TWO(cuMemcpyDtoD, _v2, 3020, COPY_WITHIN, _ptds) \
	TWO(cuMemcpyPeer, , 4000, COPY_PEER, _ptds) \
	TWO(cuMemcpy2D, _v2, 3020, COPY_2D, _ptds) \
	TWO(cuMemcpy2DUnaligned, _v2, 3020, COPY_2D, _ptds) \
	TWO(cuMemcpy3D, _v2, 3020, COPY_3D, _ptds) \
	TWO(cuMemcpyAsync, , 4000, COPY_ANY_ASYNC, _ptsz) \
	TWO(cuMemcpyHtoDAsync, _v2, 3020, COPY_IN_ASYNC, _ptsz) \
	TWO(cuMemcpyDtoHAsync, _v2, 3020, COPY_OUT_ASYNC, _ptsz) \
	TWO(cuMemcpyDtoDAsync, _v2, 3020, COPY_WITHIN_ASYNC, _ptsz) \
	TWO(cuMemcpyPeerAsync, , 4000, COPY_PEER_ASYNC, _ptsz) \
	TWO(cuMemcpy2DAsync, _v2, 3020, COPY_2D_ASYNC, _ptsz) \
	TWO(cuMemcpy3DAsync, _v2, 3020, COPY_3D_ASYNC, _ptsz) \
	\
	TWO(cuMemsetD8, _v2, 3020, FILL, _ptds) \
	TWO(cuMemsetD16, _v2, 3020, FILL, _ptds) \
	TWO(cuMemsetD32, _v2, 3020, FILL, _ptds) \
	TWO(cuMemsetD2D8, _v2, 3020, FILL_2D, _ptds) \
	TWO(cuMemsetD2D16, _v2, 3020, FILL_2D, _ptds) \
	TWO(cuMemsetD2D32, _v2, 3020, FILL_2D, _ptds) \
	TWO(cuMemsetD8Async, , 3020, FILL_ASYNC, _ptsz) \
	TWO(cuMemsetD16Async, , 3020, FILL_ASYNC, _ptsz) \
	TWO(cuMemsetD32Async, , 3020, FILL_ASYNC, _ptsz) \
	TWO(cuMemsetD2D8Async, , 3020, FILL_2D_ASYNC, _ptsz) \
	TWO(cuMemsetD2D16Async, , 3020, FILL_2D_ASYNC, _ptsz) \
	TWO(cuMemsetD2D32Async, , 3020, FILL_2D_ASYNC, _ptsz) \
	\
	ONE(cuCtxSynchronize, , 2000, SYNC_0) \
	ONE(cuCtxSynchronize, _v2, 13000, SYNC_1) \
	ONE(cuEventSynchronize, , 2000, SYNC_1) \
	TWO(cuStreamSynchronize, , 2000, SYNC_1, _ptsz) \
	\
	TWO(cuLaunchHostFunc, , 10000, WAIT_3, _ptsz) \
	TWO(cuStreamAddCallback, , 5000, WAIT_4, _ptsz) \
	TWO(cuStreamWaitValue32, , 8000, WAIT_4, _ptsz) \
	TWO(cuStreamWaitValue64, , 9000, WAIT_4, _ptsz) \
	TWO(cuStreamBatchMemOp, , 8000, WAIT_4, _ptsz) \
	TWO(cuStreamWaitValue32, _v2, 11070, WAIT_4, _ptsz) \
	TWO(cuStreamWaitValue64, _v2, 11070, WAIT_4, _ptsz) \
	TWO(cuStreamBatchMemOp, _v2, 11070, WAIT_4, _ptsz) \
	TWO(cuWaitExternalSemaphoresAsync, , 10000, WAIT_SEMAPHORES, _ptsz) \
	\
	TWO(cuStreamBeginCapture, _v2, 10010, BEGIN_CAPTURE_2, _ptsz) \
	TWO(cuStreamBeginCaptureToGraph, , 12030, BEGIN_CAPTURE_6, _ptsz) \
	TWO(cuStreamEndCapture, , 10000, END_CAPTURE, _ptsz) \
	ONE(cuStreamDestroy, _v2, 4000, DESTROY_STREAM) \
	ONE(cuCtxDestroy, _v2, 4000, DESTROY_CONTEXT) \
	ONE(cuDevicePrimaryCtxRelease, _v2, 11000, DESTROY_PRIMARY) \
	ONE(cuDevicePrimaryCtxReset, _v2, 11000, DESTROY_PRIMARY) \
	\
	ONE(cuLaunch, , 2000, MISS_1) \
	ONE(cuLaunchGrid, , 2000, MISS_3) \
	ONE(cuLaunchGridAsync, , 2000, MISS_4) \
	ONE(cuLaunchCooperativeKernelMultiDevice, , 9000, MISS_3) \
	TWO(cuMemcpyHtoA, _v2, 3020, MISS_4, _ptds) \
	TWO(cuMemcpyAtoH, _v2, 3020, MISS_4, _ptds) \
	TWO(cuMemcpyDtoA, _v2, 3020, MISS_4, _ptds) \
	TWO(cuMemcpyAtoD, _v2, 3020, MISS_4, _ptds) \
	TWO(cuMemcpyAtoA, _v2, 3020, MISS_5, _ptds) \
	TWO(cuMemcpy3DPeer, , 4000, MISS_1, _ptds) \
	TWO(cuMemcpyHtoAAsync, _v2, 3020, MISS_5, _ptsz) \
	TWO(cuMemcpyAtoHAsync, _v2, 3020, MISS_5, _ptsz) \
	TWO(cuMemcpy3DPeerAsync, , 4000, MISS_2, _ptsz) \
	TWO(cuMemcpyBatchAsync, , 12080, MISS_9, _ptsz) \
	TWO(cuMemcpyBatchAsync, _v2, 13000, MISS_8, _ptsz) \
	TWO(cuMemcpy3DBatchAsync, , 12080, MISS_5, _ptsz) \
	TWO(cuMemcpy3DBatchAsync, _v2, 13000, MISS_4, _ptsz) \
	TWO(cuMemPrefetchAsync, , 8000, MISS_4, _ptsz) \
	TWO(cuMemPrefetchAsync, _v2, 12020, MISS_5, _ptsz) \
	TWO(cuMemPrefetchBatchAsync, , 13000, MISS_8, _ptsz) \
	TWO(cuMemDiscardAndPrefetchBatchAsync, , 13000, MISS_8, _ptsz) \
	TWO(cuMemBatchDecompressAsync, , 12060, MISS_5, _ptsz)
/* clang-format on */

#endif
