// SPDX-License-Identifier: MIT
// hidinput: finds the hand in each cloud, and gestures in its path.
#pragma once

#include "core/calibration.h"

#include <optional>

namespace rtgpu::gesture {

enum class Event : uint8_t {
	none,
	enter,
	leave,
	swipe_left,
	swipe_right,
	swipe_up,
	swipe_down,
	push,
	hover,
};

const char *name_of(Event event);

// In millimetres, as the user has it: x right, y up, z from the screen.
struct Position {
	int16_t x, y, z;

	bool operator==(const Position &) const = default;
};

// What one frame comes to.
struct Report {
	uint64_t frame;
	Position hand; // where it was last seen
	uint8_t sees_hand;
	Event event;

	bool operator==(const Report &) const = default;
};
static_assert(sizeof(Report) == 16, "`hidinput --raw` writes it as it is");

class Detector {
public:
	explicit Detector(const Calibration &calibration);

	// Takes the frames in order.
	Report step(const Cell *cloud);

private:
	static constexpr int path_size = most_fps;

	// The nearest point within reach.
	struct Tip {
		int column, row, into_reach_mm;
	};

	// Sums over the points around a tip.
	struct Blob {
		int cells, columns, rows, z_mm;
	};

	// What is too near wraps around, and so counts as far. This way the searches are
	// vectorised.
	int16_t into_reach_mm(Cell z_mm) const { return int16_t((z_mm - near_mm) & INT16_MAX); }
	std::optional<Tip> find_tip(const Cell *cloud) const;
	Blob gather(const Cell *cloud, Tip tip, int radius_mm, int row_step) const;
	std::optional<Position> find_hand(const Cell *cloud) const;
	int frames_in(int time_ms) const;
	Position before(int frames) const { return path[(frame + path_size - frames) % path_size]; }
	Event miss();
	Event follow(Position now);
	Event find_stroke() const;

	Size grid;
	int cell_mm, near_mm, far_mm;
	double fps;

	uint64_t frame = 0;
	Position path[path_size] = {}; // a ring, by frame
	Position rest = {}; // where the hand has been for `rested` frames
	// In frames, and no more than path_size + 1: the hand has been followed, has been missing,
	// and has been free to make a stroke.
	int followed = 0, missed = 0, armed = 0, rested = 0;
	bool has_entered = false;
};

} // namespace rtgpu::gesture
