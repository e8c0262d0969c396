// SPDX-License-Identifier: MIT
// What a tracker keeps on its GPU, and where.
#pragma once

#include "common/size.h"
#include "core/geometry.h"

#include <cstddef>

namespace rtgpu::klt {

constexpr int max_levels = 8;
constexpr int min_window = 7;
constexpr int max_window = 29; // with a border for gradients and interpolation, it fills a warp
constexpr int max_features = 65536;
constexpr int max_frame_side = 8192;

enum class Model { translation, affine };

struct Settings {
	Model model = Model::translation;
	int features = 500;
	int levels = 4;
	int window = 21;
	int min_distance = 7;
	float quality = 0.005F; // the weakest corner to select, as a share of the strongest
	float refill = 0.9F; // the share of the features below which more are selected
};

// A slot of the feature table is a Point. No feature comes near the border, so zero means free.
constexpr bool is_live(Point slot)
{
	return slot.x > 0;
}

// A corner's score above its position: of two keys, the greater is the better corner. 0 is none.
using Key = unsigned long long;

struct SelectionCounts {
	uint32_t best_score; // a float's bits
	uint32_t chosen;
	uint32_t undecided;
	uint32_t free_slots;
};

// Offsets are in bytes.
struct Plan {
	Settings settings; // with no level that is smaller than the window
	Size sizes[max_levels];
	size_t level_at[max_levels]; // within a pyramid
	int cell_side; // of the selection grid
	Size grid;

	// The state buffer, which follows the task from GPU to GPU
	size_t pyramid_at[2];
	size_t points_at;
	size_t shapes_at; // this and the templates: the affine model only
	size_t templates_at;
	size_t state_bytes;

	// The scratch buffer, which means nothing between kernels of different calls
	size_t counts_at;
	size_t cells_at;
	size_t verdicts_at;
	size_t zeroed_bytes; // a selection begins by clearing all of the above
	size_t chosen_at;
	size_t undecided_at;
	size_t free_slots_at;
	size_t scratch_bytes;
};

Plan make_plan(const Settings &settings, Size frame);

// Of one stored template, which has a border of one sample for its gradients.
constexpr int template_samples(int window)
{
	return (window + 2) * (window + 2);
}

// A selected corner lies at least this far inside the frame.
constexpr int selection_margin(int window)
{
	return window / 2 + 2;
}

// A kernel's one argument.
struct Frame {
	Plan plan;
	uint8_t *state;
	uint8_t *scratch;
	int current; // which of the two pyramids holds this frame
	bool is_predicted;
	Homography prediction; // from the previous frame to this one

	KLT_FN Plane now(int level) const { return plane(current, level); }
	KLT_FN Plane before(int level) const { return plane(1 - current, level); }
	KLT_FN Point *points() const { return at<Point>(state, plan.points_at); }
	KLT_FN Shape *shapes() const { return at<Shape>(state, plan.shapes_at); }
	KLT_FN uint16_t *stored_template(int slot) const
	{
		return at<uint16_t>(state, plan.templates_at) +
		       size_t(slot) * template_samples(plan.settings.window);
	}

	KLT_FN SelectionCounts &counts() const
	{
		return *at<SelectionCounts>(scratch, plan.counts_at);
	}
	KLT_FN Key *cells() const { return at<Key>(scratch, plan.cells_at); }
	KLT_FN uint8_t *verdicts() const { return scratch + plan.verdicts_at; }
	KLT_FN Key *chosen() const { return at<Key>(scratch, plan.chosen_at); }
	KLT_FN int *undecided() const { return at<int>(scratch, plan.undecided_at); }
	KLT_FN int *free_slots() const { return at<int>(scratch, plan.free_slots_at); }

private:
	template <class T>
	static KLT_FN T *at(uint8_t *buffer, size_t offset)
	{
		return reinterpret_cast<T *>(buffer + offset);
	}

	KLT_FN Plane plane(int pyramid, int level) const
	{
		return { state + plan.pyramid_at[pyramid] + plan.level_at[level],
			 plan.sizes[level].width, plan.sizes[level].height };
	}
};

} // namespace rtgpu::klt
