// SPDX-License-Identifier: MIT
// What needs nvcc. Call require_nvcc() first, which throws in a build without it.
#pragma once

#include "handles.h"

namespace bench {

enum class Operation { add, multiply };

// c = a + b or a * b, for square matrices of integers modulo 2^32.
struct MatrixWork {
	Operation operation;
	const uint32_t *a, *b;
	uint32_t *c;
	unsigned int order;
};

// Returns 0, or -LGPU_EDEVICE.
int launch_matrix(const MatrixWork &work, void *stream);
// cudaMemcpyAsync() for each chunk, back to back on one stream, and then one wait.
void plain_copy(void *device, void *host, lgpu_direction direction, size_t size, size_t chunk);
void require_nvcc();

} // namespace bench
