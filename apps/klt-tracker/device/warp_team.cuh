// SPDX-License-Identifier: MIT
// The team of core/window.h on a card: a block of one warp, with the window in shared memory.
#pragma once

#include "core/window.h"

#include <cuda_runtime.h>

namespace rtgpu::klt {

constexpr int warp_lanes = 32;
constexpr unsigned int whole_warp = 0xffffffff;

// Each call that writes has a barrier on both sides, as lanes read each other's columns.
struct WarpTeam {
	using Real = float;
	using Index = int;
	static constexpr int stride = warp_lanes;

	static KLT_FN int lane() { return int(threadIdx.x); }
	static KLT_FN float load(const float *from) { return *from; }
	static KLT_FN void store(float *to, float value) { *to = value; }
	static KLT_FN float columns(int x) { return float(x); }
	static KLT_FN int truncate(float value) { return int(value); }
	static KLT_FN float to_real(int value) { return float(value); }

	template <class F>
	static KLT_FN void each(int begin, int end, F f)
	{
		__syncwarp();
		if (begin + lane() < end)
			f(begin + lane());
		__syncwarp();
	}

	template <class F>
	static KLT_FN void once(F f)
	{
		each(0, 1, [&](int) { f(); });
	}

	// A warp has little else to hide a load behind, and the assembler moves none past a store.
	template <class Read, class F>
	static KLT_FN void rows(int begin, int end, Read read, F f)
	{
		constexpr int batch = 7;
		int y = begin;
#pragma unroll 1
		for (; y + batch <= end; y += batch) {
			decltype(read(y)) ahead[batch];
#pragma unroll
			for (int i = 0; i < batch; i++)
				ahead[i] = read(y + i);
#pragma unroll
			for (int i = 0; i < batch; i++)
				f(y + i, ahead[i]);
		}
#pragma unroll 1
		for (; y < end; y++)
			f(y, read(y));
	}

	template <class F>
	static KLT_FN void each_cell(int side, F f)
	{
		each(0, side, [&](int x) {
#pragma unroll 8
			for (int y = 0; y < side; y++)
				f(x, y);
		});
	}

	template <int N, class F>
	static KLT_FN std::array<float, N> sum(int begin, int end, F f)
	{
		std::array<float, N> sums{};
		each(begin, end, [&](int x) { f(x, sums.data()); });
#pragma unroll
		for (int gap = warp_lanes / 2; gap > 0; gap /= 2) {
#pragma unroll
			for (int i = 0; i < N; i++)
				sums[i] += __shfl_xor_sync(whole_warp, sums[i], gap);
		}
		return sums;
	}

	// The lanes are there anyway, and the slack saves a search from fetching again.
	static constexpr int patch_side(int)
	{
		return max_patch;
	}

	static KLT_FN void fetch(const Plane &image, int left, int top, int side,
				 float (*to)[stride])
	{
		constexpr int usual_rows = 24;
		const uint8_t *column = image.pixels + clamp_index(left + lane(), image.width);
		__syncwarp();
		if (side <= usual_rows)
			fetch_rows<usual_rows>(image, column, top, to);
		else
			fetch_rows<max_patch>(image, column, top, to);
		__syncwarp();
	}

	// All loads are in flight before the first is used.
	template <int count>
	static KLT_FN void fetch_rows(const Plane &image, const uint8_t *column, int top,
				      float (*to)[stride])
	{
		// Opaque, or the compiler reloads them for each row and adds in 64 bits twice.
		unsigned int width = image.width;
		int last_row = image.height - 1;
		asm("" : "+l"(column), "+r"(width), "+r"(last_row));
		uint32_t pixels[count];
#pragma unroll
		for (int y = 0; y < count; y++)
			pixels[y] =
				__ldg(column +
				      uint64_t(unsigned(max(min(top + y, last_row), 0))) * width);
#pragma unroll
		for (int y = 0; y < count; y++)
			to[y][lane()] = float(pixels[y]);
	}

	static KLT_FN std::array<int, 4> gather(const Plane &image, int first)
	{
		const uint8_t *upper = image.pixels + unsigned(first);
		const uint8_t *lower = upper + unsigned(image.width);
		return { __ldg(upper), __ldg(upper + 1), __ldg(lower), __ldg(lower + 1) };
	}
};

KLT_FN Window<WarpTeam> shared_window(int side)
{
	__shared__ float patch[max_patch][warp_lanes];
	__shared__ float model[max_window + 2][warp_lanes];
	__shared__ float dx[max_window][warp_lanes];
	__shared__ float dy[max_window][warp_lanes];
	return { side, side / 2, patch, model, dx, dy };
}

inline const char *launch_failure()
{
	const cudaError_t error = cudaGetLastError();
	return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

} // namespace rtgpu::klt
