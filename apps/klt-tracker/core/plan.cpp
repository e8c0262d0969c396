// SPDX-License-Identifier: MIT
#include "core/plan.h"

#include <numbers>

namespace rtgpu::klt {
namespace {

class Arena {
public:
	size_t take(size_t bytes)
	{
		const size_t offset = used_bytes;
		used_bytes += (bytes + alignment - 1) / alignment * alignment;
		return offset;
	}

	size_t used_bytes = 0;

private:
	static constexpr size_t alignment = 256;
};

void plan_state(Plan &plan, Size frame)
{
	Settings &settings = plan.settings;
	Arena pyramid;
	int levels = 0;
	do {
		plan.sizes[levels] = frame;
		plan.level_at[levels++] = pyramid.take(frame.area());
		frame = { divide_up(frame.width, 2), divide_up(frame.height, 2) };
	} while (levels < settings.levels && std::min(frame.width, frame.height) > settings.window);
	settings.levels = levels;

	const size_t templates = settings.model == Model::affine ? settings.features : 0;
	Arena state;
	for (size_t &offset : plan.pyramid_at)
		offset = state.take(pyramid.used_bytes);
	plan.points_at = state.take(settings.features * sizeof(Point));
	plan.shapes_at = state.take(templates * sizeof(Shape));
	plan.templates_at =
		state.take(templates * template_samples(settings.window) * sizeof(uint16_t));
	plan.state_bytes = state.used_bytes;
}

void plan_scratch(Plan &plan, Size frame)
{
	// Any two pixels of a cell are closer than the minimum distance, or else are neighbours, of
	// which only one can be a peak. So a cell needs room for one corner.
	plan.cell_side =
		std::max(2, int(std::ceil(plan.settings.min_distance / std::numbers::sqrt2)));
	plan.grid = { divide_up(frame.width, plan.cell_side),
		      divide_up(frame.height, plan.cell_side) };

	const size_t cells = plan.grid.area();
	Arena scratch;
	plan.counts_at = scratch.take(sizeof(SelectionCounts));
	plan.cells_at = scratch.take(cells * sizeof(Key));
	plan.verdicts_at = scratch.take(cells);
	plan.zeroed_bytes = scratch.used_bytes;
	plan.chosen_at = scratch.take(cells * sizeof(Key));
	plan.undecided_at = scratch.take(cells * sizeof(int));
	plan.free_slots_at = scratch.take(plan.settings.features * sizeof(int));
	plan.scratch_bytes = scratch.used_bytes;
}

} // namespace

Plan make_plan(const Settings &settings, Size frame)
{
	Plan plan{ .settings = settings };
	plan_state(plan, frame);
	plan_scratch(plan, frame);
	return plan;
}

} // namespace rtgpu::klt
