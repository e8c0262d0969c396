// SPDX-License-Identifier: MIT
#include "device/kernels.h"

namespace rtgpu::gesture::cuda {
namespace {

constexpr int warp = 32, warps = 8, threads = warp * warps, rim = 2 * filter_radius;
constexpr int pixels_per_thread = 4, cells_per_thread = 2;

// A warp takes neighbours in a row, whose atomics thus fall into few sectors of the cloud. A frame
// of 800x560 is one wave of an H100, and each thread has all its loads in flight at once.
__global__ void __launch_bounds__(threads)
	transform_kernel(const Projection p, const Depth *__restrict__ frame,
			 RawCell *__restrict__ cloud)
{
	const int u = blockIdx.x * warp + threadIdx.x;
	const int top = (blockIdx.y * warps + threadIdx.y) * pixels_per_thread;
	Depth depths[pixels_per_thread];

#pragma unroll
	for (int i = 0; i < pixels_per_thread; i++)
		depths[i] = u < p.frame.width && top + i < p.frame.height ?
				    frame[(top + i) * p.frame.width + u] :
				    0;
#pragma unroll
	for (int i = 0; i < pixels_per_thread; i++)
		if (const Hit hit = project(p, u, top + i, depths[i]); hit.cell >= 0)
			atomicMin(cloud + hit.cell, hit.z_mm);
}

// A warp reads along a row of the tile, so no two threads meet in a bank. A thread's cells lie one
// above the other, and share eight of their nine rows of loads.
__global__ void __launch_bounds__(threads)
	filter_kernel(Size grid, const RawCell *__restrict__ a, const RawCell *__restrict__ b,
		      Cell *__restrict__ smooth)
{
	constexpr int rows = warps * cells_per_thread, pitch = warp + rim;
	__shared__ int tile[rows + rim][pitch];
	const int left = blockIdx.x * warp, top = blockIdx.y * rows;
	const int x = threadIdx.x, y = threadIdx.y * cells_per_thread;

#pragma unroll
	for (int first = 0; first < (rows + rim) * pitch; first += threads)
		if (const int i = first + threadIdx.y * warp + x; i < (rows + rim) * pitch)
			tile[i / pitch][i % pitch] =
				merged(a, b, grid, left + i % pitch - filter_radius,
				       top + i / pitch - filter_radius);
	__syncthreads();

	Cell results[cells_per_thread];
#pragma unroll
	for (int i = 0; i < cells_per_thread; i++) {
		const int centre = tile[y + i + filter_radius][x + filter_radius];
		int weights = 0, steps_mm = 0;

#pragma unroll
		for (int dy = 0; dy <= rim; dy++)
#pragma unroll
			for (int dx = 0; dx <= rim; dx++)
				weigh(tile[y + i + dy][x + dx] - centre, closeness_of(dx, dy),
				      weights, steps_mm);
		results[i] = blend(centre, weights, steps_mm);
	}
#pragma unroll
	for (int i = 0; i < cells_per_thread; i++)
		if (left + x < grid.width && top + y + i < grid.height)
			smooth[(top + y + i) * grid.width + left + x] = results[i];
}

dim3 blocks(Size size, int rows_per_thread)
{
	const int rows = warps * rows_per_thread;

	return dim3((size.width + warp - 1) / warp, (size.height + rows - 1) / rows);
}

const char *cause(cudaError_t error)
{
	return error ? cudaGetErrorString(error) : nullptr;
}

} // namespace

bool is_built()
{
	return true;
}

const char *transform(void *stream, const Projection &projection, const Depth *frame,
		      RawCell *cloud, bool clears)
{
	const auto on = static_cast<cudaStream_t>(stream);

	if (clears)
		if (const cudaError_t error = cudaMemsetAsync(
			    cloud, 0xff, projection.grid.area() * sizeof(RawCell), on))
			return cause(error);
	transform_kernel<<<blocks(projection.frame, pixels_per_thread), dim3(warp, warps), 0, on>>>(
		projection, frame, cloud);
	return cause(cudaGetLastError());
}

const char *filter(void *stream, Size grid, const RawCell *a, const RawCell *b, Cell *smooth)
{
	filter_kernel<<<blocks(grid, cells_per_thread), dim3(warp, warps), 0,
			static_cast<cudaStream_t>(stream)>>>(grid, a, b, smooth);
	return cause(cudaGetLastError());
}

} // namespace rtgpu::gesture::cuda
