// SPDX-License-Identifier: MIT
// The kernels of the emulated device. They run on the engine's thread, and allocate nothing.
#include "core/corners.h"
#include "core/feature.h"
#include "core/pyramid.h"
#include "device/kernels.h"
#include "device/vector_team.h"

#include <functional>

namespace rtgpu::klt::emulated {
namespace {

struct Workspace {
	explicit Workspace(int side) : window{ side, side / 2, patch, model, dx, dy } {}

	alignas(VectorTeam::Real) float patch[max_patch][VectorTeam::stride] = {};
	float model[max_window + 2][VectorTeam::stride] = {};
	float dx[max_window][VectorTeam::stride] = {};
	float dy[max_window][VectorTeam::stride] = {};
	Window<VectorTeam> window;
};

// CornerTile's block, with one thread.
struct Loops {
	template <int width, int height, class F>
	KLT_FN void each(F f) const
	{
		for (int y = 0; y < height; y++)
			for (int x = 0; x < width; x++)
				f(x, y);
	}

	template <int width, int height>
	KLT_FN void copy(const Plane &image, int left, int top, uint8_t (&to)[height][width]) const
	{
		for (int y = 0; y < height; y++) {
			const uint8_t *row =
				image.pixels + clamp_index(top + y, image.height) * image.width;
			if (left >= 0 && left + width <= image.width)
				std::memcpy(to[y], row + left, width);
			else
				for (int x = 0; x < width; x++)
					to[y][x] = row[clamp_index(left + x, image.width)];
		}
	}
};

KLT_FN void halve(const Plane from, const Plane to)
{
	uint16_t padded[max_frame_side + 4];
	uint16_t *sums = padded + 2;
	for (int y = 0; y < to.height; y++) {
		const uint8_t *rows[5];
		for (int i = 0; i < 5; i++)
			rows[i] =
				from.pixels + clamp_index(2 * y + i - 2, from.height) * from.width;
		for (int x = 0; x < from.width; x++)
			sums[x] = binomial(rows[0][x], rows[1][x], rows[2][x], rows[3][x],
					   rows[4][x]);
		sums[-2] = sums[-1] = sums[0];
		sums[from.width] = sums[from.width + 1] = sums[from.width - 1];

		uint8_t *row = to.pixels + y * to.width;
		for (int x = 0; x < to.width; x++) {
			const uint16_t *s = padded + 2 * x;
			row[x] = binomial_mean(binomial(s[0], s[1], s[2], s[3], s[4]));
		}
	}
}

template <Model model>
KLT_FN void track_all(const Frame &frame)
{
	for (int level = 1; level < frame.plan.settings.levels; level++)
		halve(frame.now(level - 1), frame.now(level));
	Workspace space(frame.plan.settings.window);
	for (int slot = 0; slot < frame.plan.settings.features; slot++)
		track_feature<model>(space.window, frame, slot);
}

KLT_FN void find_corners(const Frame &frame)
{
	const auto keep = [&](int x, int y, float score) {
		const Key key = make_key(score, x, y);
		Key &best = frame.cells()[cell_of(frame.plan, x, y)];
		best = std::max(best, key);
		frame.counts().best_score = std::max(frame.counts().best_score, score_bits(key));
	};
	CornerTile tile;
	for (int top = 0; top < frame.plan.sizes[0].height; top += CornerTile::height)
		for (int left = 0; left < frame.plan.sizes[0].width; left += CornerTile::width)
			tile.search(Loops{}, frame, left, top, keep);
}

template <Model model>
void fill_slots(const Frame &frame)
{
	const Plan &plan = frame.plan;
	for (int slot = 0; slot < plan.settings.features; slot++)
		for (int i = 0; i < neighbour_cells; i++)
			clear_around(frame, slot, i);

	// From the best down, no corner has to wait for a rival's verdict.
	Key *next = frame.chosen();
	Key *end = std::copy_if(frame.cells(), frame.cells() + plan.grid.area(), next,
				[&](Key key) { return is_candidate(frame, key); });
	std::sort(next, end, std::greater<>());

	Workspace space(frame.plan.settings.window);
	for (int slot = 0; slot < plan.settings.features; slot++) {
		while (next != end && !is_live(frame.points()[slot])) {
			const Point corner = position_of(*next++);
			const int cell = cell_of(plan, int(corner.x), int(corner.y));
			if (judge(frame, cell, find_rivals(frame, cell)) == verdict_chosen)
				begin_feature<model>(space.window, frame, slot, corner);
		}
	}
}

// Runs @kernel with the widest vectors that this CPU has. The bits are the same either way.
#ifdef __x86_64__
template <auto kernel>
[[gnu::target("avx2"), gnu::flatten]] void run_avx2(const Frame &frame)
{
	kernel(frame);
}
#endif

template <auto kernel>
[[gnu::flatten]] void run_vectorised(const Frame &frame)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2"))
		return run_avx2<kernel>(frame);
#endif
	kernel(frame);
}

} // namespace

void track(const Frame &frame)
{
	if (frame.plan.settings.model == Model::affine)
		run_vectorised<track_all<Model::affine>>(frame);
	else
		run_vectorised<track_all<Model::translation>>(frame);
}

void select(const Frame &frame)
{
	std::memset(frame.scratch, 0, frame.plan.zeroed_bytes);
	run_vectorised<find_corners>(frame);
	if (frame.plan.settings.model == Model::affine)
		fill_slots<Model::affine>(frame);
	else
		fill_slots<Model::translation>(frame);
}

} // namespace rtgpu::klt::emulated
