// SPDX-License-Identifier: MIT
// Shi-Tomasi selection.
//
// A pixel's score is the lesser eigenvalue of Σ g gᵀ over 5x5 Sobel gradients. Each cell of a grid
// keeps the best peak of the score within it. Of those that are strong enough and clear of the live
// features, a corner is chosen unless a better one that is chosen lies within the minimum distance.
// That rule has one outcome, in whatever order the corners are looked at. The best of the chosen
// take the free slots, in order.
#pragma once

#include "core/plan.h"

#include <bit>

namespace rtgpu::klt {

// Sobel's gain is 8, so this is 0.1 (grey levels per pixel)²: about what rounding to 8 bits leaves.
constexpr float min_score = 0.1F * 25 * 64;

enum Verdict : uint8_t { verdict_open, verdict_chosen, verdict_dropped };

// Positive floats are in the order of their bits. Of equal scores, the first in the image wins.
KLT_FN Key make_key(float score, int x, int y)
{
	return Key(std::bit_cast<uint32_t>(score)) << 32 | ~uint32_t(y << 16 | x);
}

constexpr uint32_t score_bits(Key key)
{
	return uint32_t(key >> 32);
}

constexpr Point position_of(Key key)
{
	return { float(~key & 0xffff), float(~key >> 16 & 0xffff) };
}

KLT_FN int cell_of(const Plan &plan, int x, int y)
{
	return y / plan.cell_side * plan.grid.width + x / plan.cell_side;
}

// Finds the peaks within one tile of the frame.
struct CornerTile {
	static constexpr int width = 56;
	static constexpr int height = 24;
	static constexpr int halo = 4; // 1 for the gradient, 2 for the sum, 1 to tell a peak

	// block.each<W, H>(f) calls f(x, y) all over a rectangle, and returns when that is done.
	// Calls found(x, y, score) for each peak.
	template <class Block, class Found>
	KLT_FN void search(const Block &block, const Frame &frame, int left, int top, Found found)
	{
		const Plane image = frame.now(0);
		block.copy(image, left - halo, top - halo, pixels);
		block.template each<width + 6, height + 6>([&](int x, int y) { sobel(x, y); });
		block.template each<width + 6, height + 2>([&](int x, int y) { sum_down(x, y); });
		block.template each<width + 2, height + 2>([&](int x, int y) { score(x, y); });
		block.template each<width, height>([&](int x, int y) { mark_peak(x, y); });

		const int margin = selection_margin(frame.plan.settings.window);
		block.template each<width, height>([&](int x, int y) {
			if (is_peak[y][x] && left + x >= margin &&
			    left + x < image.width - margin && top + y >= margin &&
			    top + y < image.height - margin)
				found(left + x, top + y, scores[y + 1][x + 1]);
		});
	}

	KLT_FN void sobel(int x, int y)
	{
		const int falling = pixels[y + 2][x + 2] - pixels[y][x];
		const int rising = pixels[y][x + 2] - pixels[y + 2][x];
		dx[y][x] =
			int16_t(falling + rising + 2 * (pixels[y + 1][x + 2] - pixels[y + 1][x]));
		dy[y][x] =
			int16_t(falling - rising + 2 * (pixels[y + 2][x + 1] - pixels[y][x + 1]));
	}

	KLT_FN void sum_down(int x, int y)
	{
		int xx = 0, xy = 0, yy = 0;
		KLT_UNROLL
		for (int i = 0; i < 5; i++) {
			xx += dx[y + i][x] * dx[y + i][x];
			xy += dx[y + i][x] * dy[y + i][x];
			yy += dy[y + i][x] * dy[y + i][x];
		}
		sums[0][y][x] = xx;
		sums[1][y][x] = xy;
		sums[2][y][x] = yy;
	}

	KLT_FN void score(int x, int y)
	{
		const auto across = [&](const int *row) {
			return float(row[x] + row[x + 1] + row[x + 2] + row[x + 3] + row[x + 4]);
		};
		scores[y][x] = least_eigenvalue(across(sums[0][y]), across(sums[1][y]),
						across(sums[2][y]));
	}

	// Ties go the way that make_key() has them.
	KLT_FN void mark_peak(int x, int y)
	{
		const auto greater = [](float a, float b) { return a > b ? a : b; };
		const auto best_of_row = [&](int row) {
			return greater(greater(scores[row][x], scores[row][x + 1]),
				       scores[row][x + 2]);
		};
		const float here = scores[y + 1][x + 1];
		const float earlier = greater(greater(best_of_row(y), scores[y + 1][x]), min_score);
		const float later = greater(best_of_row(y + 2), scores[y + 1][x + 2]);
		is_peak[y][x] = int(here > earlier) & int(here >= later);
	}

	static constexpr int stride = width + 2 * halo;
	uint8_t pixels[height + 2 * halo][stride];
	int16_t dx[height + 6][stride];
	int16_t dy[height + 6][stride];
	int sums[3][height + 2][stride];
	float scores[height + 2][stride];
	uint8_t is_peak[height][stride];
};

// Every corner within the minimum distance of a cell lies in the 5x5 cells around it.
constexpr int neighbour_cells = 25;

// -1 outside the grid.
KLT_FN int neighbour_of(const Plan &plan, int cell, int neighbour)
{
	const int x = cell % plan.grid.width + neighbour % 5 - 2;
	const int y = cell / plan.grid.width + neighbour / 5 - 2;
	const bool is_in_grid = x >= 0 && x < plan.grid.width && y >= 0 && y < plan.grid.height;
	return is_in_grid ? y * plan.grid.width + x : -1;
}

KLT_FN bool is_too_close(const Plan &plan, Key corner, Point p)
{
	const Point gap = position_of(corner) - p;
	return dot(gap, gap) < float(plan.settings.min_distance * plan.settings.min_distance);
}

// Empties one of the cells around a slot's feature, if its corner is too close to the feature.
KLT_FN void clear_around(const Frame &frame, int slot, int neighbour)
{
	const Point p = frame.points()[slot];
	if (!is_live(p))
		return;
	const int home = cell_of(frame.plan, int(p.x), int(p.y));
	const int cell = neighbour_of(frame.plan, home, neighbour);
	if (cell >= 0 && is_too_close(frame.plan, frame.cells()[cell], p))
		frame.cells()[cell] = 0;
}

KLT_FN bool is_candidate(const Frame &frame, Key key)
{
	const auto best = std::bit_cast<float>(frame.counts().best_score);
	return key != 0 &&
	       std::bit_cast<float>(score_bits(key)) >= best * frame.plan.settings.quality;
}

// A bit for each neighbour of @cell whose corner is better than its own, and too close to it.
KLT_FN uint32_t find_rivals(const Frame &frame, int cell)
{
	const Key key = frame.cells()[cell];
	uint32_t rivals = 0;
	KLT_UNROLL
	for (int i = 0; i < neighbour_cells; i++) {
		const int other = neighbour_of(frame.plan, cell, i);
		const Key rival = frame.cells()[other < 0 ? cell : other];
		rivals |= uint32_t(rival > key && is_too_close(frame.plan, rival, position_of(key)))
			  << i;
	}
	return rivals;
}

// Gives @cell its verdict, unless that depends on a rival that has none yet. A verdict never
// changes, so other threads may be giving theirs at the same time.
KLT_FN Verdict judge(const Frame &frame, int cell, uint32_t rivals)
{
	volatile uint8_t *verdicts = frame.verdicts();
	bool is_beaten = false;
	bool must_wait = false;
	KLT_UNROLL
	for (int i = 0; i < neighbour_cells; i++) {
		const int offset = (i / 5 - 2) * frame.plan.grid.width + i % 5 - 2;
		const int other = rivals >> i & 1 ? verdicts[cell + offset] : int(verdict_dropped);
		is_beaten |= other == verdict_chosen;
		must_wait |= other == verdict_open;
	}
	if (must_wait && !is_beaten)
		return verdict_open;
	const Verdict verdict = is_beaten ? verdict_dropped : verdict_chosen;
	verdicts[cell] = verdict;
	return verdict;
}

} // namespace rtgpu::klt
