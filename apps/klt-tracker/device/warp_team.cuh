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

	// All loads are in flight before the first is used.
	static KLT_FN void fetch(const Plane &image, int left, int top, int side, float *to)
	{
		each(0, side, [&](int x) {
			const uint8_t *column = image.pixels + clamp_index(left + x, image.width);
			uint32_t pixels[max_window + 3];
#pragma unroll
			for (int y = 0; y < max_window + 3; y++)
				if (y < side)
					pixels[y] =
						__ldg(column + clamp_index(top + y, image.height) *
								       image.width);
#pragma unroll
			for (int y = 0; y < max_window + 3; y++)
				if (y < side)
					to[y * stride + x] = float(pixels[y]);
		});
	}

	static KLT_FN void gather(const Plane &image, int first, float (&pixels)[4])
	{
#pragma unroll
		for (int i = 0; i < 4; i++)
			pixels[i] =
				float(__ldg(image.pixels + first + i / 2 * image.width + i % 2));
	}
};

inline size_t window_bytes(const Frame &frame)
{
	return Window<WarpTeam>::floats(frame.plan.settings.window) * sizeof(float);
}

// For a kernel that was launched with window_bytes() of shared memory.
KLT_FN Window<WarpTeam> shared_window(int side)
{
	extern __shared__ float window_memory[];
	return { window_memory, side };
}

inline const char *launch_failure()
{
	const cudaError_t error = cudaGetLastError();
	return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

} // namespace rtgpu::klt
