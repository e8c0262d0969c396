// SPDX-License-Identifier: MIT
// A feature's window, and the team that works on it.
//
// A team has a lane for each column of a window: the threads of a warp (device/warp_team.cuh), or
// the elements of CPU vectors (device/vector_team.h). A lane walks down its column, and the lanes'
// sums are added in one fixed tree, which is why floating-point sums agree between the two.
//
//   Real, Index              a float or an int for each lane that works at once
//   stride                   floats in a row of a Window's arrays
//   each(begin, end, f)      calls f(x) so as to cover these columns, at most 32
//   sum<N>(begin, end, f)    the same with f(x, sums); returns the N totals over all columns
//   rows(begin, end, r, f)   within f: calls f(y, r(y)) in order; r may run some rows ahead
//   load, store, columns     at column x and, in a vector, those after it
//   fetch                    copies a square of pixels; the image's border repeats outwards
//   patch_side(side)         how large a square is best, if this much is needed now
//   gather                   the four pixels around each lane's own position
//   each_cell(side, f)       calls f(x, y) for single elements of a square
//   once(f)                  for writing a result
//
// Outside f, all lanes hold the same values and take the same branches.
#pragma once

#include "core/plan.h"

#include <array>

namespace rtgpu::klt {

constexpr int max_patch = max_window + 3;

template <class Team>
struct Window {
	using Real = typename Team::Real;
	using Rows = float (*)[Team::stride];

	// The template at a pixel of the window; -1 and side are its border.
	KLT_FN Real value(int x, int y) const { return Team::load(&model[y + 1][x + 1]); }

	KLT_FN std::array<Real, 2> gradient(int x, int y) const
	{
		return { Team::load(&dx[y][x]), Team::load(&dy[y][x]) };
	}

	KLT_FN std::array<Real, 2> pixel_pair(int x, int y) const
	{
		return { Team::load(&patch[y][x]), Team::load(&patch[y][x + 1]) };
	}

	int side;
	int radius;
	Rows patch; // max_patch rows: whole pixels of an image
	Rows model; // max_window + 2 rows: the template
	Rows dx; // max_window rows: its gradients
	Rows dy;
};

template <class Real, class Share>
KLT_FN Real lerp(Real from, Real to, Share share)
{
	return from + (to - from) * share;
}

template <class Real>
KLT_FN Real clamp_lanes(Real value, float most)
{
	value = value > 0.0F ? value : Real{};
	return value < most ? value : Real{} + most;
}

// What bilinear interpolation needs, at a position of each lane's own.
template <class Team>
struct Taps {
	using Real = typename Team::Real;

	static KLT_FN Taps at(const Plane &image, Real x, Real y)
	{
		// Short of the last pixel, so that its neighbour is in the image too. Floats can
		// tell the difference up to max_frame_side.
		constexpr float last = 1 + 1.0F / 512;
		x = clamp_lanes(x, float(image.width) - last);
		y = clamp_lanes(y, float(image.height) - last);
		const auto column = Team::truncate(x);
		const auto row = Team::truncate(y);
		return { Team::gather(image, row * image.width + column), x - Team::to_real(column),
			 y - Team::to_real(row) };
	}

	KLT_FN Real value() const
	{
		const auto across = [&](int i) {
			return lerp(Team::to_real(pixels[i]), Team::to_real(pixels[i + 1]), right);
		};
		return lerp(across(0), across(2), down);
	}

	std::array<typename Team::Index, 4> pixels;
	Real right;
	Real down;
};

// One column of a warped window. @offsets counts from the window's centre, as does at()'s.
template <class Team>
struct WarpedColumn {
	using Real = typename Team::Real;

	KLT_FN WarpedColumn(const Warp &warp, Real offsets)
		: x(offsets * warp.shape.xx + warp.centre.x),
		  y(offsets * warp.shape.yx + warp.centre.y), down{ warp.shape.xy, warp.shape.yy }
	{
	}

	KLT_FN Taps<Team> at(const Plane &image, int offset) const
	{
		return Taps<Team>::at(image, x + down.x * float(offset),
				      y + down.y * float(offset));
	}

	Real x;
	Real y;
	Point down;
};

// A position, as the pixel at or before it and the way from there to the next.
struct Subpixel {
	KLT_FN explicit Subpixel(Point p)
		: x(int(floorf(p.x))), y(int(floorf(p.y))), right(p.x - float(x)),
		  down(p.y - float(y))
	{
	}

	int x;
	int y;
	float right;
	float down;
};

// Calls f(y, value) for rows [@begin, @end) of column @x of the window, when its first pixel is
// at @by in the patch.
template <class Team, class F>
KLT_FN void interpolate_patch(const Window<Team> &w, const Subpixel &by, int x, int begin, int end,
			      F f)
{
	const auto read = [&](int y) { return w.pixel_pair(by.x + x, by.y + y + 1); };
	const auto across = [&](const auto &pair) { return lerp(pair[0], pair[1], by.right); };
	auto upper = across(read(begin - 1));
	Team::rows(begin, end, read, [&](int y, const auto &pair) {
		const auto lower = across(pair);
		f(y, lerp(upper, lower, by.down));
		upper = lower;
	});
}

// Makes the template what @image shows around @centre.
template <class Team>
KLT_FN void cut_template(Window<Team> &w, const Plane &image, Point centre)
{
	Subpixel from(centre);
	Team::fetch(image, from.x - w.radius - 1, from.y - w.radius - 1, w.side + 3, w.patch);
	from.x = from.y = 0;
	Team::each(0, w.side + 2, [&](int x) {
		interpolate_patch(w, from, x, 0, w.side + 2,
				  [&](int y, auto value) { Team::store(&w.model[y][x], value); });
	});
}

template <class Team>
KLT_FN void cut_warped_template(Window<Team> &w, const Plane &image, const Warp &warp)
{
	Team::each(0, w.side + 2, [&](int x) {
		const WarpedColumn<Team> column(warp, Team::columns(x - w.radius - 1));
		const auto read = [&](int y) { return column.at(image, y - w.radius - 1); };
		Team::rows(0, w.side + 2, read, [&](int y, const Taps<Team> &taps) {
			Team::store(&w.model[y][x], taps.value());
		});
	});
}

// For rows [@begin, @end) of column @x, stores the template's Scharr gradients, in grey levels per
// pixel, and calls f(y, value, dx, dy).
template <class Team, class F>
KLT_FN void differentiate(Window<Team> &w, int x, int begin, int end, F f)
{
	using Real = typename Team::Real;
	constexpr float outer = 3.0F / 32;
	constexpr float inner = 10.0F / 32;
	struct Row {
		Real value;
		Real slope;
		Real mean;
	};
	const auto read = [&](int y) {
		return std::array{ w.value(x - 1, y + 1), w.value(x, y + 1),
				   w.value(x + 1, y + 1) };
	};
	const auto across = [&](const std::array<Real, 3> &t) {
		return Row{ t[1], t[2] - t[0], (t[0] + t[2]) * outer + t[1] * inner };
	};

	Row above = across(read(begin - 2));
	Row here = across(read(begin - 1));
	Team::rows(begin, end, read, [&](int y, const std::array<Real, 3> &values) {
		const Row below = across(values);
		const Real dx = (above.slope + below.slope) * outer + here.slope * inner;
		const Real dy = below.mean - above.mean;
		Team::store(&w.dx[y][x], dx);
		Team::store(&w.dy[y][x], dy);
		f(y, here.value, dx, dy);
		above = here;
		here = below;
	});
}

// How well an image matches a template, whatever their gain and bias. Per pixel, in grey levels².
struct Match {
	float template_variance;
	float image_variance;
	float covariance;

	// Whether the image accounts for all of the template's variance but @share of it and noise.
	KLT_FN bool leaves_less_than(float share) const
	{
		constexpr float noise_variance = 2;
		const float explained = covariance * covariance / image_variance;
		return covariance > 0 &&
		       template_variance - explained < share * template_variance + noise_variance;
	}
};

// From the sums over @pixels of the template t, and of the difference e of the image from it.
KLT_FN Match match_of(float pixels, float t, float tt, float e, float ee, float te)
{
	const float scale = 1 / pixels;
	const float t_variance = (tt - t * t * scale) * scale;
	const float e_variance = (ee - e * e * scale) * scale;
	const float covariance = (te - t * e * scale) * scale;
	return { t_variance, t_variance + 2 * covariance + e_variance, t_variance + covariance };
}

// Both solvers stop at a step shorter than this, in pixels of the level.
constexpr float converged_px = 0.01F;
// Beyond this change of contrast, either way, the image shows something else.
constexpr float max_gain = 5;

// A step that mostly undoes the one before it is halved. Smoothed gradients understate fine
// texture, so that whole steps would swing around the solution.
constexpr float damping(Point step, Point previous)
{
	return dot(step, previous) < -0.5F * dot(previous, previous) ? 0.5F : 1.0F;
}

} // namespace rtgpu::klt
