// SPDX-License-Identifier: MIT
// The life of one feature: how it begins, how it is followed down the pyramid, and when it is lost.
#pragma once

#include "core/affine.h"
#include "core/translation.h"

namespace rtgpu::klt {

// Shares of a template's variance that the image may leave unexplained.
constexpr float lost_share = 0.3F;
constexpr float stale_share = 0.1F;
// A stored template is also replaced once it must be stretched or shrunk by this much.
constexpr float stale_stretch = 1.3F;
// Stored templates are fixed-point.
constexpr float units_per_grey = 256;

template <class Team>
KLT_FN void store_template(Window<Team> &w, const Frame &frame, int slot, Point centre)
{
	cut_template(w, frame.now(0), centre);
	uint16_t *stored = frame.stored_template(slot);
	Team::each_cell(w.side + 2, [&](int x, int y) {
		stored[y * (w.side + 2) + x] = uint16_t(int(w.model[y][x] * units_per_grey));
	});
	Team::once([&] { frame.shapes()[slot] = Shape{}; });
}

template <class Team>
KLT_FN void load_template(Window<Team> &w, const Frame &frame, int slot)
{
	const uint16_t *stored = frame.stored_template(slot);
	Team::each_cell(w.side + 2, [&](int x, int y) {
		w.model[y][x] = float(stored[y * (w.side + 2) + x]) * (1 / units_per_grey);
	});
}

template <Model model, class Team>
KLT_FN void begin_feature(Window<Team> &w, const Frame &frame, int slot, Point corner)
{
	Team::once([&] { frame.points()[slot] = corner; });
	if constexpr (model == Model::affine)
		store_template(w, frame, slot, corner);
}

// Follows the window at @origin in the previous frame down the pyramid. @motion is the prediction,
// and becomes the result. A coarse level that fails is left out.
//
// The affine model fits all of its parameters on level 1, and leaves level 0 to anchor(). On higher
// levels a window covers too much of the scene to move as one plane.
template <Model model, class Team>
KLT_FN bool descend(Window<Team> &w, const Frame &frame, Point origin, Warp &motion)
{
	const Shape unwarp = inverse(motion.shape);
	for (int level = std::min(frame.plan.settings.levels, int(max_levels)) - 1; level >= 0;
	     level--) {
		const auto pixel = float(1 << level);
		const float scale = 1 / pixel;
		const Plane image = frame.now(level);
		if (frame.is_predicted)
			cut_warped_template(w, frame.before(level), { origin * scale, unwarp });
		else
			cut_template(w, frame.before(level), origin * scale);

		Translation<Team> search(w, image, origin * scale, motion.centre * scale);
		if (model == Model::translation && level == 0) {
			Match match{};
			const bool is_solved = search.solve_finely(match);
			motion.centre = search.solution();
			return is_solved && match.leaves_less_than(lost_share);
		}
		if (search.solve_roughly())
			motion.centre = search.solution() * pixel;
		if (model == Model::affine && level == 1) {
			Affine<Team> fit(w, image, { motion.centre * scale, {} });
			if (fit.solve() && fit.match().leaves_less_than(stale_share))
				motion = { fit.solution().centre * pixel,
					   fit.solution().shape * motion.shape };
			break;
		}
	}
	return true;
}

// Fits the feature's stored template, which does not drift as steps from frame to frame do.
template <class Team>
KLT_FN bool anchor(Window<Team> &w, const Frame &frame, int slot, Warp &motion)
{
	load_template(w, frame, slot);
	Affine<Team> fit(w, frame.now(0), { motion.centre, motion.shape * frame.shapes()[slot] });
	if (!fit.solve() || !fit.match().leaves_less_than(lost_share))
		return false;

	motion = fit.solution();
	if (fit.match().leaves_less_than(stale_share) &&
	    stretches_less_than(motion.shape, stale_stretch))
		Team::once([&] { frame.shapes()[slot] = motion.shape; });
	else
		store_template(w, frame, slot, motion.centre);
	return true;
}

// Moves a slot's feature from the previous frame to this one, or frees the slot.
template <Model model, class Team>
KLT_FN void track_feature(Window<Team> &w, const Frame &frame, int slot)
{
	const Point origin = frame.points()[slot];
	if (!is_live(origin))
		return;

	Warp motion{ origin, {} };
	bool is_found = !frame.is_predicted || (linearise(frame.prediction, origin, motion) &&
						is_inside(frame.now(0), motion.centre, 0));
	is_found = is_found && descend<model>(w, frame, origin, motion);
	if constexpr (model == Model::affine)
		is_found = is_found && anchor(w, frame, slot, motion);
	is_found = is_found && is_inside(frame.now(0), motion.centre, float(w.radius));
	Team::once([&] { frame.points()[slot] = is_found ? motion.centre : Point{}; });
}

} // namespace rtgpu::klt
