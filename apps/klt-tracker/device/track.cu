// SPDX-License-Identifier: MIT
// Tracking on a card: one launch builds three levels of the pyramid, and one moves every feature.
#include "core/feature.h"
#include "core/pyramid.h"
#include "device/kernels.h"
#include "device/warp_team.cuh"

namespace rtgpu::klt::cuda {
namespace {

constexpr int pyramid_threads = 1024;
constexpr int fused_levels = 3;
constexpr int top_side = 8;

// What a block holds of one level: its own square of @side pixels, and around that what the levels
// above it need. Outside the image, it repeats the border.
template <int levels_above>
struct Tile {
	static constexpr int side = top_side << levels_above;
	static constexpr int lead = 2 * ((1 << levels_above) - 1);
	static constexpr int span = ((top_side + 3) << levels_above) - 3;

	static KLT_FN int left() { return int(blockIdx.x) * side - lead; }
	static KLT_FN int top() { return int(blockIdx.y) * side - lead; }

	uint8_t pixels[span][span];
};

// Calls write(x, y, read(x, y)) all over a rectangle. A thread's reads are in flight together.
template <int width, int height, class Read, class Write>
KLT_FN void each_pixel(Read read, Write write)
{
	constexpr unsigned int count = width * height;
	constexpr int turns = divide_up(count, pyramid_threads);
	int values[turns];
#pragma unroll
	for (int turn = 0; turn < turns; turn++) {
		const unsigned int i = min(turn * pyramid_threads + threadIdx.x, count - 1);
		values[turn] = read(int(i % width), int(i / width));
	}
#pragma unroll
	for (int turn = 0; turn < turns; turn++) {
		const unsigned int i = turn * pyramid_threads + threadIdx.x;
		if (turn + 1 < turns || i < count)
			write(int(i % width), int(i / width), values[turn]);
	}
	__syncthreads();
}

template <int above>
KLT_FN void halve(const Tile<above + 1> &from, Tile<above> &to, uint16_t *sums, const Plane &level)
{
	using To = Tile<above>;
	const auto sum_across = [&](int x, int y) {
		const int inside = clamp_index(To::left() + x, level.width) - To::left();
		const uint8_t *p = &from.pixels[y][2 * inside];
		return binomial(p[0], p[1], p[2], p[3], p[4]);
	};
	each_pixel<To::span, Tile<above + 1>::span>(
		sum_across, [&](int x, int y, int sum) { sums[y * To::span + x] = uint16_t(sum); });

	const auto sum_down = [&](int x, int y) {
		const int inside = clamp_index(To::top() + y, level.height) - To::top();
		const uint16_t *s = sums + 2 * inside * To::span + x;
		return binomial(s[0], s[To::span], s[2 * To::span], s[3 * To::span],
				s[4 * To::span]);
	};
	each_pixel<To::span, To::span>(sum_down, [&](int x, int y, int sum) {
		const int column = To::left() + x;
		const int row = To::top() + y;
		to.pixels[y][x] = binomial_mean(sum);
		if (unsigned(x - To::lead) < To::side && unsigned(y - To::lead) < To::side &&
		    column < level.width && row < level.height)
			level.pixels[row * level.width + column] = binomial_mean(sum);
	});
}

// Builds up to three levels above @base. Blocks repeat some of their neighbours' work, so that none
// has to wait for another.
__global__ void __launch_bounds__(pyramid_threads)
	build_levels(const __grid_constant__ Frame frame, int base)
{
	__shared__ Tile<3> source;
	__shared__ Tile<2> first;
	__shared__ Tile<1> second;
	__shared__ Tile<0> third;
	__shared__ uint16_t sums[Tile<3>::span * Tile<2>::span];

	const Plane image = frame.now(base);
	const auto load = [&](int x, int y) {
		const int row = clamp_index(source.top() + y, image.height);
		const int column = clamp_index(source.left() + x, image.width);
		return __ldg(image.pixels + row * image.width + column);
	};
	each_pixel<Tile<3>::span, Tile<3>::span>(
		load, [&](int x, int y, int pixel) { source.pixels[y][x] = uint8_t(pixel); });
	halve(source, first, sums, frame.now(base + 1));
	if (base + 2 < frame.plan.settings.levels)
		halve(first, second, sums, frame.now(base + 2));
	if (base + 3 < frame.plan.settings.levels)
		halve(second, third, sums, frame.now(base + 3));
}

// A block for each slot, so that a slow feature holds up no other.
template <Model model>
__global__ void __launch_bounds__(warp_lanes, 12)
	track_features(const __grid_constant__ Frame frame)
{
	Window<WarpTeam> window = shared_window(frame.plan.settings.window);
	track_feature<model>(window, frame, int(blockIdx.x));
}

} // namespace

bool is_built()
{
	return true;
}

const char *track(const Frame &frame, void *stream)
{
	const auto on = static_cast<cudaStream_t>(stream);
	const Settings &settings = frame.plan.settings;
	for (int base = 0; base + 1 < settings.levels; base += fused_levels) {
		const Size size = frame.plan.sizes[base];
		const dim3 tiles(divide_up(size.width, Tile<fused_levels>::side),
				 divide_up(size.height, Tile<fused_levels>::side));
		build_levels<<<tiles, pyramid_threads, 0, on>>>(frame, base);
	}
	const auto kernel = settings.model == Model::affine ? track_features<Model::affine> :
							      track_features<Model::translation>;
	kernel<<<settings.features, warp_lanes, 0, on>>>(frame);
	return launch_failure();
}

} // namespace rtgpu::klt::cuda
