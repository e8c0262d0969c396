// SPDX-License-Identifier: MIT
// Lets one source be both a CUDA kernel and a host function that computes one thread block.
// A kernel is a sequence of phases, with a barrier after each. On the host a phase is a loop.
#pragma once

#include "ops.hpp"

#ifdef __CUDACC__
#include <cuda_pipeline.h>
#define KERNEL static __global__ __launch_bounds__(threads) void
#define DEVICE static __device__ __forceinline__
#define SHARED __shared__
#define UNROLL _Pragma("unroll")
#define UNROLL_8 _Pragma("unroll 8")
#else
#define KERNEL static void
#define DEVICE static inline
#define SHARED
#define UNROLL
#define UNROLL_8
#endif

namespace micro::kernels {

#ifdef __CUDACC__

DEVICE uint32_t block()
{
	return blockIdx.x;
}

// No barrier follows it.
template <typename Body>
DEVICE void last_phase(Body body)
{
	body(threadIdx.x);
}

template <typename Body>
DEVICE void phase(Body body)
{
	body(threadIdx.x);
	__syncthreads();
}

// A thread's variable that outlasts a phase.
template <typename T>
struct Private {
	T value;

	__device__ T &operator[](uint32_t) { return value; }
};

// Starts a copy from global to shared memory. The same thread must call await_loads().
template <typename T>
DEVICE void load_ahead(T &to, const T &from)
{
	__pipeline_memcpy_async(&to, &from, sizeof(T));
}

DEVICE void await_loads()
{
	__pipeline_commit();
	__pipeline_wait_prior(0);
}

DEVICE uint32_t fetch_add(uint32_t &word, uint32_t value)
{
	return atomicAdd(&word, value);
}

DEVICE void set_bits(uint32_t &word, uint32_t bits)
{
	atomicOr(&word, bits);
}

DEVICE uint32_t count_bits(uint32_t word)
{
	return __popc(word);
}

#else

inline thread_local uint32_t current_block;

DEVICE uint32_t block()
{
	return current_block;
}

template <typename Body>
DEVICE void phase(Body body)
{
	for (uint32_t thread = 0; thread < threads; thread++)
		body(thread);
}

template <typename Body>
DEVICE void last_phase(Body body)
{
	phase(body);
}

template <typename T>
using Private = T[threads];

template <typename T>
DEVICE void load_ahead(T &to, const T &from)
{
	to = from;
}

DEVICE void await_loads() {}

DEVICE uint32_t fetch_add(uint32_t &word, uint32_t value)
{
	return (word += value) - value;
}

DEVICE void set_bits(uint32_t &word, uint32_t bits)
{
	word |= bits;
}

DEVICE uint32_t count_bits(uint32_t word)
{
	return __builtin_popcount(word);
}

#endif

// A whole kernel in which each of the grid's threads computes one element.
template <typename Body>
DEVICE void each_element(Body body)
{
	const uint32_t first = block() * threads;

	last_phase([&](uint32_t t) { body(first + t); });
}

// Leaves in @terms[i], for i below @keep, the sum of @terms[i], @terms[i + keep], ...
template <typename T>
DEVICE void fold(T (&terms)[threads], uint32_t keep)
{
	UNROLL
	for (uint32_t half = threads / 2; half >= keep; half /= 2)
		phase([&](uint32_t t) {
			if (t < half)
				terms[t] = terms[t] + terms[t + half];
		});
}

// Turns @sums[0] into its inclusive prefix sums. The rounds are even in number, so they end there.
DEVICE void scan(uint32_t (&sums)[2][threads])
{
	static_assert(threads == 1 << 8);
	UNROLL
	for (uint32_t round = 0; round < 8; round++)
		phase([&](uint32_t t) {
			const uint32_t *from = sums[round % 2], back = 1U << round;

			sums[1 - round % 2][t] = from[t] + (t >= back ? from[t - back] : 0);
		});
}

} // namespace micro::kernels
