// SPDX-License-Identifier: MIT
// The resident kernel. It answers each frame of a shot, and ends after the last, at an abort tag,
// or when no frame has come for a while. However it ends, its last output turns the coils off.
#pragma once

#include "core/bus.h"
#include "core/law.h"

namespace rtgpu::plasma {

struct KernelArgs {
	Law law;
	const Frame *input;
	Frame *output;
	Word *outcome; // written before the last output
	uint32_t frames; // 0 for a warm-up, which touches no memory
	Patience patience;
	bool echoes; // answers with the input itself, to show what the bus alone costs
};

namespace cuda {

bool is_built();
// Queues the kernel. Returns why it could not, or null.
const char *launch(const KernelArgs &args, void *stream);

} // namespace cuda

namespace emulated {

// Is the kernel, and returns when that ends.
void run(const KernelArgs &args);

} // namespace emulated
} // namespace rtgpu::plasma
