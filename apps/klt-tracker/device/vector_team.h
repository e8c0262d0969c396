// SPDX-License-Identifier: MIT
// The team of core/window.h on a CPU: eight columns at a time, in the compiler's portable vectors.
#pragma once

#include "core/geometry.h"

#include <array>
#include <bit>
#include <cstring>

namespace rtgpu::klt {

struct VectorTeam {
	static constexpr int lanes = 8;
	using Real = float __attribute__((vector_size(lanes * sizeof(float))));
	using Index = int __attribute__((vector_size(lanes * sizeof(int))));

	// A vector may reach past the last column. What it computes there is never used.
	static constexpr int stride = 32 + lanes;

	static KLT_FN Real load(const float *from)
	{
		Real value;
		std::memcpy(&value, from, sizeof(value));
		return value;
	}

	static KLT_FN void store(float *to, Real value) { std::memcpy(to, &value, sizeof(value)); }
	static KLT_FN Real columns(int x) { return Real{ 0, 1, 2, 3, 4, 5, 6, 7 } + float(x); }
	static KLT_FN Index truncate(Real value) { return __builtin_convertvector(value, Index); }
	static KLT_FN Real to_real(Index value) { return __builtin_convertvector(value, Real); }

	template <class F>
	static KLT_FN void once(F f)
	{
		f();
	}

	template <class F>
	static KLT_FN void each(int begin, int end, F f)
	{
		for (int x = begin; x < end; x += lanes)
			f(x);
	}

	template <class Read, class F>
	static KLT_FN void rows(int begin, int end, Read read, F f)
	{
		for (int y = begin; y < end; y++)
			f(y, read(y));
	}

	template <class F>
	static KLT_FN void each_cell(int side, F f)
	{
		for (int y = 0; y < side; y++)
			for (int x = 0; x < side; x++)
				f(x, y);
	}

	// Adds in the order of a warp's butterfly: lanes that are 16 apart, then 8, 4, 2 and 1.
	template <int N, class F>
	static KLT_FN std::array<float, N> sum(int begin, int end, F f)
	{
		Real halves[2][N] = {};
		for (int x = begin, half = 0; x < end; x += lanes, half ^= 1) {
			Real sums[N] = {};
			f(x, sums);
			const Index is_used = (Index{ 0, 1, 2, 3, 4, 5, 6, 7 } + (x - end)) >> 31;
			KLT_UNROLL
			for (int i = 0; i < N; i++)
				halves[half][i] += Real(Index(sums[i]) & is_used);
		}
		std::array<float, N> totals;
		KLT_UNROLL
		for (int i = 0; i < N; i++) {
			const Real v = halves[0][i] + halves[1][i];
			totals[i] =
				((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]));
		}
		return totals;
	}

	static constexpr int patch_side(int needed) { return divide_up(needed, lanes) * lanes; }

	static KLT_FN void fetch(const Plane &image, int left, int top, int side,
				 float (*to)[stride])
	{
		const bool fits = left >= 0 && left + patch_side(side) <= image.width;
		for (int y = 0; y < side; y++) {
			const uint8_t *row =
				image.pixels + clamp_index(top + y, image.height) * image.width;
			if (!fits) {
				for (int x = 0; x < side; x++)
					to[y][x] = row[clamp_index(left + x, image.width)];
				continue;
			}
			for (int x = 0; x < side; x += lanes) {
				const uint8_t *p = row + left + x;
				store(&to[y][x], to_real(Index{ p[0], p[1], p[2], p[3], p[4], p[5],
								p[6], p[7] }));
			}
		}
	}

	static KLT_FN std::array<Index, 4> gather(const Plane &image, Index first)
	{
		std::array<Index, 4> pixels;
		constexpr int swap = std::endian::native == std::endian::big;
		KLT_UNROLL
		for (int row = 0; row < 2; row++) {
			const auto pair = [&](int lane) {
				uint16_t bytes;
				std::memcpy(&bytes, image.pixels + row * image.width + first[lane],
					    2);
				return int(bytes);
			};
			const Index pairs{ pair(0), pair(1), pair(2), pair(3),
					   pair(4), pair(5), pair(6), pair(7) };
			pixels[2 * row + swap] = pairs & 0xff;
			pixels[2 * row + 1 - swap] = pairs >> 8;
		}
		return pixels;
	}
};

} // namespace rtgpu::klt
