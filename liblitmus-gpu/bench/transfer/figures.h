// SPDX-License-Identifier: MIT
// The parts of the transfer benchmark.
#pragma once

#include "copier.h"

namespace bench {

// @count times of a copy of the copier's plain buffer without the library: by cudaMemcpyAsync() for
// each chunk and one wait, or on the emulated device without locks.
Samples baseline_ns(const Copier &copier, lgpu_direction direction, size_t size, size_t chunk,
		    int count);

// chunked_share and waiter_chunks.
void measure_chunks(lgpu_device device, Result &result);
// small_write_gain and auto_vs_best.
void measure_choice(lgpu_device device, Result &result);

} // namespace bench
