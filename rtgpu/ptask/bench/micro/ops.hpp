// SPDX-License-Identifier: MIT
// The kernels' names, and the sizes by which their grids are made.
#pragma once

#include <cstdint>

// clang-format off
#define MICRO_KERNELS(X) \
	X(gemm) X(madd) X(mcopy) X(bitonic) X(transpose) X(magnetic) X(electric) \
	X(centre) X(column) X(times_transposed) X(times_vector) X(reject_one) X(reject_two) \
	X(length) X(divide) X(multiply) X(deflate) \
	X(mark_keys) X(merge_keys) X(rank_keys) X(count_groups) X(scan_groups) X(list_groups) \
	X(scatter)
// clang-format on

namespace micro {

#define MICRO_ENUMERATOR(name) name,
enum class Op { MICRO_KERNELS(MICRO_ENUMERATOR) };

constexpr uint32_t threads = 256; // in a block of any kernel
constexpr uint32_t gemm_tile = 64, transpose_tile = 32, sort_tile = 1024;
constexpr uint32_t strip = 8; // rows or columns of a matrix that a block of pca reduces
constexpr float courant = 0.5F; // a 3D Yee grid is stable below 1 / sqrt(3)

// grpby groups 32-bit integers by their upper half.
constexpr uint32_t key_shift = 16, key_words = (1U << (32 - key_shift)) / 32;
constexpr uint32_t most_groups = 2 * threads;
constexpr uint32_t chunks = threads; // parts of the input, a block for each
constexpr uint32_t merged_words = 32; // per block of merge_keys

struct Group {
	uint32_t key, start, count;
};

// Which of 32 consecutive keys occur, and how many smaller ones do.
struct alignas(8) KeyWord {
	uint32_t present, before;
};

} // namespace micro
