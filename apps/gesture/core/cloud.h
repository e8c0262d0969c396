// SPDX-License-Identifier: MIT
// The arithmetic of xform and filter, for CPUs and GPUs alike. It is all in integers, and the one
// step whose order varies is a minimum, so that every device gives the same bits.
//
// A point cloud is a grid of square cells over the screen, as the user sees it. Each holds the
// distance from the screen of the nearest point in front of it, in millimetres.
#pragma once

#include "common/size.h"

#include <cstdint>

#ifdef __CUDACC__
#define GESTURE_SHARED __host__ __device__ __forceinline__
#else
#define GESTURE_SHARED inline
#endif

namespace rtgpu::gesture {

using Depth = uint16_t; // a camera's pixel; 0 and 65535 are no reading
using RawCell = uint32_t; // from xform, as wide as an atomic minimum needs; all ones if empty
using Cell = uint16_t; // from filter

constexpr int camera_count = 2;
constexpr int most_z_mm = 30000;
constexpr int empty_cell = INT16_MAX; // far behind every point, but its square fits an int

// From a camera's pixels to the cloud.
struct Projection {
	static constexpr int fraction_bits = 32;

	struct Axis {
		int64_t per_column, per_row, at_corner, offset;

		GESTURE_SHARED int64_t at(int u, int v, Depth depth) const
		{
			const int64_t ray = per_column * u + per_row * v + at_corner;

			return (ray * depth + offset) >> fraction_bits;
		}
	};

	Axis column, row, z_mm;
	Size frame, grid;
};

struct Hit {
	int cell; // negative: none
	RawCell z_mm;
};

GESTURE_SHARED Hit project(const Projection &p, int u, int v, Depth depth)
{
	const auto column = uint64_t(p.column.at(u, v, depth));
	const auto row = uint64_t(p.row.at(u, v, depth));
	const auto z_mm = uint64_t(p.z_mm.at(u, v, depth));

	if (depth == 0 || depth == UINT16_MAX || column >= uint64_t(p.grid.width) ||
	    row >= uint64_t(p.grid.height) || z_mm > most_z_mm)
		return { -1, 0 };
	return { int(row) * p.grid.width + int(column), RawCell(z_mm) };
}

// The nearer point of two clouds, which may be one and the same. Empty outside the grid.
GESTURE_SHARED int merged(const RawCell *a, const RawCell *b, Size grid, int column, int row)
{
	if (column < 0 || column >= grid.width || row < 0 || row >= grid.height)
		return empty_cell;
	const int at = row * grid.width + column;
	const RawCell z_mm = a[at] < b[at] ? a[at] : b[at];

	return z_mm < empty_cell ? int(z_mm) : empty_cell;
}

// The bilateral filter: a neighbour's weight is its closeness on the grid, a bell, times its
// closeness in z, a parabola that ends at range_mm. So a hand does not blend into the background.
constexpr int filter_radius = 4, range_mm = 32;

GESTURE_SHARED constexpr int bell(int offset)
{
	const int away = offset < 0 ? -offset : offset;

	return away == 0 ? 16 : away == 1 ? 15 : away == 2 ? 12 : away == 3 ? 8 : 4;
}

// Counted from the corner of the filter's square.
GESTURE_SHARED int closeness_of(int column, int row)
{
	return bell(column - filter_radius) * bell(row - filter_radius);
}

constexpr int bell_sum = bell(0) + 2 * (bell(1) + bell(2) + bell(3) + bell(4));
constexpr int full_weight = bell_sum * bell_sum * range_mm * range_mm;
static_assert(int64_t{ full_weight } * (2 * range_mm + 1) <= INT32_MAX);

GESTURE_SHARED void weigh(int step_mm, int closeness, int &weights, int &steps_mm)
{
	const int parabola = range_mm * range_mm - step_mm * step_mm;
	const int weight = closeness * (parabola > 0 ? parabola : 0);

	weights += weight;
	steps_mm += weight * step_mm;
}

// A point with less than a quarter of a surface around it is a speckle, and is dropped.
GESTURE_SHARED Cell blend(int z_mm, int weights, int steps_mm)
{
	if (z_mm == empty_cell || weights < full_weight / 4)
		return empty_cell;
	// The shift by range_mm keeps the dividend positive, so that it rounds to the nearest.
	return Cell(z_mm - range_mm + (steps_mm + weights * range_mm + weights / 2) / weights);
}

} // namespace rtgpu::gesture
