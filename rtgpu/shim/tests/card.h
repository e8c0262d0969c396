// SPDX-License-Identifier: MIT
// Extends the stand-in driver by what unmodified programs use: default streams, timed events,
// capture, waits and cuGetProcAddress(). As there, work runs only when somebody waits for it: each
// query runs one piece. Time on the card is what its kernels say that they take.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

extern "C" {
#include "abi.h"
}

namespace card {

// A pointer to one is a function's handle. It runs until @step returns true.
struct Kernel {
	uint64_t cost_ns = 10'000;
	std::function<bool()> step = [] { return true; };
	std::function<void()> in_launch = [] {}; // cuLaunchKernel() calls it first
};

struct Log {
	std::vector<std::string> calls; // the symbols that queued work, in order
	std::vector<size_t> copies;
	int records = 0;
	int queued = 0;
	uint64_t most_queued_ns = 0;
};

// Returns the log, and starts a new one with the same work queued.
Log take_log();
int queued();
// Where the first caller of cuGetProcAddress() for that name, with that flag, keeps the answer.
void **answer_to(const std::string &name, bool per_thread);

} // namespace card

// clang-format off
#define CARD_LAUNCH (card::Kernel *kernel, unsigned int, unsigned int, unsigned int, unsigned int, \
	unsigned int, unsigned int, unsigned int, cu_stream stream, void **, void **)

extern "C" {
int cuInit(unsigned int);
int cuDevicePrimaryCtxRetain(cu_context *context, int device);
int cuDevicePrimaryCtxReset_v2(int device);
int cuCtxGetCurrent(cu_context *context);
int cuCtxSetCurrent(cu_context context);
int cuCtxSynchronize();
int cuGetProcAddress_v2(const char *name, void **found, int version, uint64_t flags, int *);
int cuStreamCreate(cu_stream *stream, unsigned int);
int cuStreamDestroy_v2(cu_stream stream);
int cuStreamSynchronize(cu_stream stream);
int cuStreamSynchronize_ptsz(cu_stream stream);
int cuStreamWaitEvent(cu_stream stream, cu_event event, unsigned int);
int cuStreamWaitValue32_v2(cu_stream stream, void *word, unsigned int value, unsigned int);
int cuStreamBeginCapture_v2(cu_stream stream, int);
int cuStreamEndCapture(cu_stream stream, void **graph);
int cuEventCreate(cu_event *event, unsigned int flags);
int cuEventRecord(cu_event event, cu_stream handle);
int cuGraphLaunch(void *graph, cu_stream stream);
int cuLaunchKernel CARD_LAUNCH;
int cuLaunchKernel_ptsz CARD_LAUNCH;
int cuLaunchKernelEx(const cu_launch_config *how, card::Kernel *kernel, void **, void **);
int cuMemsetD8Async(void *to, unsigned char value, size_t size, cu_stream stream);
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, cu_stream stream);
int cuMemcpyDtoH_v2(void *to, const void *from, size_t size);
int cuMemcpy2DAsync_v2(const cu_copy_2d *rows, cu_stream stream);
int cuMemPrefetchAsync(void *, size_t, int, cu_stream);
}
// clang-format on
