// SPDX-License-Identifier: MIT
// A user's own kernels, launched with <<<>>> through the runtime API. Each returns a CUDA error.
#pragma once

#include <litmus_gpu.h>

constexpr unsigned int max_sms = 512;

// In pinned memory. The kernel gives up after some seconds.
struct Gate {
	volatile int entered, open, timed_out;
};

int launch_increment(const lgpu_launch *on, void *bytes, size_t size);
// Sets @used[n] for each SM n that runs a block.
int launch_mark_sms(const lgpu_launch *on, unsigned char *used);
int launch_wait_at(const lgpu_launch *on, Gate *gate);

int create_stream(void **stream);
int allocate_pinned(void **memory, size_t size);
