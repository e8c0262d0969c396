// SPDX-License-Identifier: MIT
// The kernels for the host variant, and for the emulated device.
#include "device/kernels.h"

#include <atomic>
#include <cstring>

namespace rtgpu::gesture {
namespace {

using cpu::band_rows;

constexpr int tile_width = 64, lanes = 8, rim = 2 * filter_radius;

int rows_in(Size size, int band)
{
	const int left = size.height - band * band_rows;

	return left < band_rows ? left : band_rows;
}

template <typename Lower>
void scatter(const Projection p, const Depth *frame, RawCell *cloud, int band, Lower lower)
{
	for (int v = band * band_rows, end = v + rows_in(p.frame, band); v < end; v++)
		for (int u = 0; u < p.frame.width; u++)
			if (const Hit hit = project(p, u, v, frame[v * p.frame.width + u]);
			    hit.cell >= 0)
				lower(cloud[hit.cell], hit.z_mm);
}

// One row of the filter's square, for a vector of cells. Left to itself, GCC would reorder these
// loops into some that it cannot vectorise.
void weigh_row(const int *__restrict row, int dy, const int *__restrict centres,
	       int *__restrict weights, int *__restrict steps_mm)
{
#pragma GCC unroll 9
	for (int dx = 0; dx <= rim; dx++)
#pragma GCC unroll 1
		for (int x = 0; x < lanes; x++)
			weigh(row[x + dx] - centres[x], closeness_of(dx, dy), weights[x],
			      steps_mm[x]);
}

void filter_band(Size grid, const RawCell *a, const RawCell *b, Cell *smooth, int band)
{
	const int top = band * band_rows, rows = rows_in(grid, band);
	int tile[band_rows + rim][tile_width + rim];

	for (int left = 0; left < grid.width; left += tile_width) {
		for (int y = 0; y < rows + rim; y++)
			for (int x = 0; x < tile_width + rim; x++)
				tile[y][x] = merged(a, b, grid, left + x - filter_radius,
						    top + y - filter_radius);

		for (int y = 0; y < rows; y++) {
			const int *centres = &tile[y + filter_radius][filter_radius];
			int weights[tile_width] = {}, steps_mm[tile_width] = {};

			for (int dy = 0; dy <= rim; dy++)
				for (int x = 0; x < tile_width; x += lanes)
					weigh_row(&tile[y + dy][x], dy, centres + x, weights + x,
						  steps_mm + x);
			for (int x = 0; x < tile_width && left + x < grid.width; x++)
				smooth[(top + y) * grid.width + left + x] =
					blend(centres[x], weights[x], steps_mm[x]);
		}
	}
}

#ifdef __x86_64__
[[gnu::target("avx2"), gnu::flatten]] void
filter_band_avx2(Size grid, const RawCell *a, const RawCell *b, Cell *smooth, int band)
{
	filter_band(grid, a, b, smooth, band);
}
#endif

} // namespace

void cpu::clear(Size grid, RawCell *cloud)
{
	std::memset(cloud, 0xff, grid.area() * sizeof(RawCell));
}

void cpu::transform(const Projection &projection, const Depth *frame, RawCell *cloud, int band)
{
	scatter(projection, frame, cloud, band, [](RawCell &shared, RawCell z_mm) {
		const std::atomic_ref cell(shared);
		RawCell seen = cell.load(std::memory_order_relaxed);

		while (z_mm < seen &&
		       !cell.compare_exchange_weak(seen, z_mm, std::memory_order_relaxed))
			;
	});
}

void cpu::filter(Size grid, const RawCell *a, const RawCell *b, Cell *smooth, int band)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
		return filter_band_avx2(grid, a, b, smooth, band);
#endif
	filter_band(grid, a, b, smooth, band);
}

const char *transform(void *stream, const Projection &projection, const Depth *frame,
		      RawCell *cloud, bool clears)
{
	if (stream)
		return cuda::transform(stream, projection, frame, cloud, clears);
	if (clears)
		cpu::clear(projection.grid, cloud);
	for (int band = 0; band < cpu::bands(projection.frame); band++)
		scatter(projection, frame, cloud, band,
			[](RawCell &cell, RawCell z_mm) { cell = z_mm < cell ? z_mm : cell; });
	return nullptr;
}

const char *filter(void *stream, Size grid, const RawCell *a, const RawCell *b, Cell *smooth)
{
	if (stream)
		return cuda::filter(stream, grid, a, b, smooth);
	for (int band = 0; band < cpu::bands(grid); band++)
		cpu::filter(grid, a, b, smooth, band);
	return nullptr;
}

} // namespace rtgpu::gesture
