// SPDX-License-Identifier: MIT
#include "core/detector.h"

#include <cstdlib>

namespace rtgpu::gesture {
namespace {

// A hand is what lies this close to the nearest point, unless that is a speck or a body.
constexpr int hand_radius_mm = 150, hand_depth_mm = 100, least_hand_mm2 = 1000;
constexpr int arm_radius_mm = 300, most_arm_mm2 = 60'000;

constexpr int enter_ms = 100, leave_ms = 200;
constexpr int stroke_ms = 500, swipe_mm = 200, push_mm = 100;
constexpr int still_ms = 100, still_mm = 15;
constexpr int hover_ms = 1000, hover_mm = 25;
constexpr int fastest_mm_per_s = 5000;

int distance_mm(Position a, Position b)
{
	return std::max(std::max(std::abs(a.x - b.x), std::abs(a.y - b.y)), std::abs(a.z - b.z));
}

Event classify(Position from, Position to)
{
	const int x = to.x - from.x, y = to.y - from.y, z = to.z - from.z;
	const auto leads = [](int along, int least, int across, int other) {
		return along >= least && along >= 2 * std::max(std::abs(across), std::abs(other));
	};

	if (leads(std::abs(x), swipe_mm, y, z))
		return x > 0 ? Event::swipe_right : Event::swipe_left;
	if (leads(std::abs(y), swipe_mm, x, z))
		return y > 0 ? Event::swipe_up : Event::swipe_down;
	return leads(-z, push_mm, x, y) ? Event::push : Event::none;
}

} // namespace

const char *name_of(Event event)
{
	constexpr const char *names[] = { "move",	"enter",       "leave",
					  "swipe-left", "swipe-right", "swipe-up",
					  "swipe-down", "push",	       "hover" };

	return names[int(event)];
}

Detector::Detector(const Calibration &calibration)
	: grid(calibration.grid()), cell_mm(calibration.cell_mm()),
	  near_mm(int(calibration.reach_mm[0])), far_mm(int(calibration.reach_mm[1])),
	  fps(calibration.fps)
{
}

int Detector::frames_in(int time_ms) const
{
	return std::max(1, int(fps * time_ms + 500) / 1000);
}

std::optional<Detector::Tip> Detector::find_tip(const Cell *cloud) const
{
	Tip tip = { 0, 0, INT16_MAX };

	for (int row = 0; row < grid.height; row++) {
		int16_t least_mm = INT16_MAX;

		for (int column = 0; column < grid.width; column++)
			least_mm =
				std::min(least_mm, into_reach_mm(cloud[row * grid.width + column]));
		if (least_mm < tip.into_reach_mm)
			tip = { 0, row, least_mm };
	}
	if (tip.into_reach_mm > far_mm - near_mm)
		return {};
	while (into_reach_mm(cloud[tip.row * grid.width + tip.column]) != tip.into_reach_mm)
		tip.column++;
	return tip;
}

Detector::Blob Detector::gather(const Cell *cloud, Tip tip, int radius_mm, int row_step) const
{
	const int radius = radius_mm / cell_mm;
	const int left = std::max(tip.column - radius, 0);
	const int right = std::min(tip.column + radius + 1, grid.width);
	const int bottom = std::min(tip.row + radius + 1, grid.height);
	Blob blob = {};

	for (int row = std::max(tip.row - radius, 0); row < bottom; row += row_step) {
		for (int column = left; column < right; column++) {
			const Cell z_mm = cloud[row * grid.width + column];
			const int mask =
				-(into_reach_mm(z_mm) <= tip.into_reach_mm + hand_depth_mm);

			blob.cells += 1 & mask;
			blob.columns += column & mask;
			blob.rows += row & mask;
			blob.z_mm += z_mm & mask;
		}
	}
	return blob;
}

std::optional<Position> Detector::find_hand(const Cell *cloud) const
{
	constexpr int row_step = 8; // enough to tell a body from an arm
	const std::optional<Tip> tip = find_tip(cloud);

	if (!tip)
		return {};
	const int cell_mm2 = cell_mm * cell_mm;
	const Blob hand = gather(cloud, *tip, hand_radius_mm, 1);
	const Blob arm = gather(cloud, *tip, arm_radius_mm, row_step);

	if (!hand.cells || hand.cells * cell_mm2 < least_hand_mm2 ||
	    arm.cells * cell_mm2 * row_step > most_arm_mm2)
		return {};
	const auto from_middle = [&](int sum, int side) {
		return (2 * sum - (side - 1) * hand.cells) * cell_mm / (2 * hand.cells);
	};
	return Position{ int16_t(from_middle(hand.columns, grid.width)),
			 int16_t(-from_middle(hand.rows, grid.height)),
			 int16_t(hand.z_mm / hand.cells) };
}

Event Detector::miss()
{
	missed = std::min(missed, path_size) + 1;
	if (has_entered && missed < frames_in(leave_ms))
		return Event::none;
	const bool leaves = has_entered;

	has_entered = false;
	followed = armed = 0;
	return leaves ? Event::leave : Event::none;
}

Event Detector::find_stroke() const
{
	for (int back = 1; back <= std::min(armed, frames_in(stroke_ms)); back++)
		if (const Event stroke = classify(before(back), before(0)); stroke != Event::none)
			return stroke;
	return Event::none;
}

// A stroke begins only after the hand has been still. So one movement is one gesture at most, and
// reaching in is none.
Event Detector::follow(Position now)
{
	// No hand is that fast: another has become the nearest.
	if (distance_mm(now, before(1)) * fps > fastest_mm_per_s * (missed + 1))
		followed = armed = 0;
	if (!followed || distance_mm(now, rest) > hover_mm) {
		rest = now;
		rested = 0;
	}
	missed = 0;
	followed = std::min(followed, path_size) + 1;
	rested = std::min(rested, path_size) + 1;

	if (!has_entered) {
		has_entered = followed >= frames_in(enter_ms);
		return has_entered ? Event::enter : Event::none;
	}
	if (const Event stroke = find_stroke(); stroke != Event::none) {
		armed = 0;
		return stroke;
	}
	const int lately = frames_in(still_ms);
	if (armed || (followed > lately && distance_mm(now, before(lately)) <= still_mm))
		armed = std::min(armed, path_size) + 1;
	return rested == frames_in(hover_ms) ? Event::hover : Event::none;
}

Report Detector::step(const Cell *cloud)
{
	const std::optional<Position> hand = find_hand(cloud);
	const Position now = path[frame % path_size] = hand.value_or(before(1));
	const Event event = hand ? follow(now) : miss();

	return { frame++, now, hand.has_value(), event };
}

} // namespace rtgpu::gesture
