// SPDX-License-Identifier: MIT
// Selection on a card. Atomics only take maxima, or append to lists whose order does not matter,
// and no block waits for another: the result is the same on any number of SMs.
#include "core/corners.h"
#include "core/feature.h"
#include "device/kernels.h"
#include "device/warp_team.cuh"

namespace rtgpu::klt::cuda {
namespace {

constexpr int tile_threads = 512;
constexpr int cell_threads = 128;
constexpr int settle_threads = 1024;
constexpr int ranking_warps = 2048;
constexpr int judging_rounds = 6;

// CornerTile's block.
struct Threads {
	template <int width, int height, class F>
	KLT_FN void each(F f) const
	{
		constexpr int rows = tile_threads / CornerTile::stride;
		const int x = int(threadIdx.x % CornerTile::stride);
#pragma unroll
		for (int first = 0; first < height; first += rows) {
			const int y = first + int(threadIdx.x / CornerTile::stride);
			if (x < width && y < height)
				f(x, y);
		}
		__syncthreads();
	}

	template <int width, int height>
	KLT_FN void copy(const Plane &image, int left, int top, uint8_t (&to)[height][width]) const
	{
		each<width, height>([&](int x, int y) {
			const int row = clamp_index(top + y, image.height);
			to[y][x] = __ldg(image.pixels + row * image.width +
					 clamp_index(left + x, image.width));
		});
	}
};

__global__ void __launch_bounds__(tile_threads) find_corners(const __grid_constant__ Frame frame)
{
	__shared__ CornerTile tile;
	__shared__ uint32_t best_score;
	if (threadIdx.x == 0)
		best_score = 0;
	tile.search(Threads{}, frame, int(blockIdx.x) * CornerTile::width,
		    int(blockIdx.y) * CornerTile::height, [&](int x, int y, float score) {
			    const Key key = make_key(score, x, y);
			    atomicMax(&frame.cells()[cell_of(frame.plan, x, y)], key);
			    atomicMax(&best_score, score_bits(key));
		    });
	if (threadIdx.x == 0)
		atomicMax(&frame.counts().best_score, best_score);
}

__global__ void clear_around_features(const __grid_constant__ Frame frame)
{
	const int i = int(blockIdx.x * blockDim.x + threadIdx.x);
	if (i < frame.plan.settings.features * neighbour_cells)
		clear_around(frame, i / neighbour_cells, i % neighbour_cells);
}

KLT_FN void list_as_chosen(const Frame &frame, int cell)
{
	frame.chosen()[atomicAdd(&frame.counts().chosen, 1)] = frame.cells()[cell];
}

// Decides nearly every corner. One at the end of a long chain of rivals is left to settle().
__global__ void judge_corners(const __grid_constant__ Frame frame)
{
	const int cell = int(blockIdx.x * blockDim.x + threadIdx.x);
	if (cell >= frame.plan.grid.width * frame.plan.grid.height ||
	    !is_candidate(frame, frame.cells()[cell]))
		return;

	const uint32_t rivals = find_rivals(frame, cell);
	Verdict verdict = verdict_open;
#pragma unroll 1
	for (int round = 0; round < judging_rounds && verdict == verdict_open; round++)
		verdict = judge(frame, cell, rivals);
	if (verdict == verdict_chosen)
		list_as_chosen(frame, cell);
	else if (verdict == verdict_open)
		frame.undecided()[atomicAdd(&frame.counts().undecided, 1)] = cell;
}

// Every round decides at least the best corner that is still open.
KLT_FN void judge_the_rest(const Frame &frame)
{
	const uint32_t count = frame.counts().undecided;
	bool is_waiting;
	do {
		is_waiting = false;
		for (uint32_t i = threadIdx.x; i < count; i += settle_threads) {
			const int cell = frame.undecided()[i];
			if (frame.verdicts()[cell] != verdict_open)
				continue;
			const Verdict verdict = judge(frame, cell, find_rivals(frame, cell));
			if (verdict == verdict_chosen)
				list_as_chosen(frame, cell);
			is_waiting |= verdict == verdict_open;
		}
	} while (__syncthreads_or(is_waiting));
}

// In rising order.
KLT_FN void list_free_slots(const Frame &frame)
{
	__shared__ int free_in_warp[settle_threads / warp_lanes];
	const int warp = int(threadIdx.x / warp_lanes);
	const unsigned int earlier_lanes = (1U << threadIdx.x % warp_lanes) - 1;
	int listed = 0;
	for (int first = 0; first < frame.plan.settings.features; first += settle_threads) {
		const int slot = first + int(threadIdx.x);
		const bool is_free =
			slot < frame.plan.settings.features && !is_live(frame.points()[slot]);
		const unsigned int free_lanes = __ballot_sync(whole_warp, is_free);
		if (earlier_lanes == 0)
			free_in_warp[warp] = __popc(free_lanes);
		__syncthreads();
		int place = listed + __popc(free_lanes & earlier_lanes);
		for (int other = 0; other < warp; other++)
			place += free_in_warp[other];
		if (is_free)
			frame.free_slots()[place] = slot;
		listed += __syncthreads_count(is_free);
	}
	if (threadIdx.x == 0)
		frame.counts().free_slots = listed;
}

// Two blocks, each with a job of its own.
__global__ void __launch_bounds__(settle_threads) settle(const __grid_constant__ Frame frame)
{
	if (blockIdx.x == 0)
		judge_the_rest(frame);
	else
		list_free_slots(frame);
}

// How many chosen corners are better than @key, or any number from @enough up.
KLT_FN uint32_t rank_of(const Frame &frame, Key key, uint32_t count, uint32_t enough)
{
	constexpr uint32_t batch = 8;
	uint32_t rank = 0;
	for (uint32_t first = 0; first < count && rank < enough; first += batch * warp_lanes) {
		Key others[batch];
#pragma unroll
		for (uint32_t k = 0; k < batch; k++) {
			const uint32_t i = first + k * warp_lanes + threadIdx.x;
			others[k] = i < count ? frame.chosen()[i] : 0;
		}
#pragma unroll
		for (const Key other : others)
			rank += __popc(__ballot_sync(whole_warp, other > key));
	}
	return rank;
}

// The corner of rank n takes the nth free slot.
template <Model model>
__global__ void __launch_bounds__(warp_lanes) begin_features(const __grid_constant__ Frame frame)
{
	Window<WarpTeam> window = shared_window(frame.plan.settings.window);
	const SelectionCounts counts = frame.counts();
	for (uint32_t i = blockIdx.x; i < counts.chosen; i += gridDim.x) {
		const Key key = frame.chosen()[i];
		const uint32_t rank = rank_of(frame, key, counts.chosen, counts.free_slots);
		if (rank < counts.free_slots)
			begin_feature<model>(window, frame, frame.free_slots()[rank],
					     position_of(key));
	}
}

} // namespace

const char *select(const Frame &frame, void *stream)
{
	const auto on = static_cast<cudaStream_t>(stream);
	const Plan &plan = frame.plan;
	const dim3 tiles(divide_up(plan.sizes[0].width, CornerTile::width),
			 divide_up(plan.sizes[0].height, CornerTile::height));
	const int around_blocks = divide_up(plan.settings.features * neighbour_cells, cell_threads);
	const int cell_blocks = divide_up(int(plan.grid.area()), cell_threads);

	if (cudaMemsetAsync(frame.scratch, 0, plan.zeroed_bytes, on) != cudaSuccess)
		return launch_failure();
	find_corners<<<tiles, tile_threads, 0, on>>>(frame);
	clear_around_features<<<around_blocks, cell_threads, 0, on>>>(frame);
	judge_corners<<<cell_blocks, cell_threads, 0, on>>>(frame);
	settle<<<2, settle_threads, 0, on>>>(frame);
	const auto begin = plan.settings.model == Model::affine ?
				   begin_features<Model::affine> :
				   begin_features<Model::translation>;
	begin<<<ranking_warps, warp_lanes, 0, on>>>(frame);
	return launch_failure();
}

} // namespace rtgpu::klt::cuda
