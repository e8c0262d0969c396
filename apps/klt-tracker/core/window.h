// SPDX-License-Identifier: MIT
// A feature's window, and the team that works on it.
//
// A team has a lane for each column of a window: the threads of a warp (device/warp_team.cuh), or
// the elements of CPU vectors (device/vector_team.h). A lane walks down its column, and the lanes'
// sums are added in one fixed tree, which is why floating-point sums agree between the two.
//
//   Real, Index              a float or an int for each lane that works at once
//   stride                   floats from one row of a Window's arrays to the next
//   each(begin, end, f)      calls f(x) so as to cover these columns, at most 32
//   sum<N>(begin, end, f)    the same with f(x, sums); returns the N totals over all columns
//   load, store, columns     at column x and, in a vector, those after it
//   fetch                    copies a rectangle of pixels, whose border repeats outwards
//   gather                   the four pixels around each lane's own position
//   once(f)                  for writing a result
//
// Outside f, all lanes hold the same values and take the same branches.
#pragma once

#include "core/plan.h"

#include <array>

namespace rtgpu::klt {

template <class Team>
struct Window {
	static constexpr int floats(int side) { return (4 * side + 5) * Team::stride; }

	KLT_FN Window(float *memory, int window)
		: side(window), radius(window / 2), patch(memory),
		  model(patch + (side + 3) * Team::stride), dx(model + (side + 2) * Team::stride),
		  dy(dx + side * Team::stride)
	{
	}

	static constexpr int at(int x, int y) { return y * Team::stride + x; }

	// The template at a pixel of the window; -1 and side are its border.
	KLT_FN typename Team::Real value(int x, int y) const
	{
		return Team::load(model + at(x + 1, y + 1));
	}

	int side;
	int radius;
	float *patch; // whole pixels of an image
	float *model; // the template
	float *dx; // its gradients
	float *dy;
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

// Bilinear, at a position of each lane's own.
template <class Team, class Real>
KLT_FN Real sample(const Plane &image, Real x, Real y)
{
	// Short of the last pixel, so that its neighbour is in the image too. Floats can tell the
	// difference up to max_frame_side.
	constexpr float last = 1 + 1.0F / 512;
	x = clamp_lanes(x, float(image.width) - last);
	y = clamp_lanes(y, float(image.height) - last);
	const auto column = Team::truncate(x);
	const auto row = Team::truncate(y);
	const Real right = x - Team::to_real(column);
	Real pixels[4];
	Team::gather(image, row * image.width + column, pixels);
	return lerp(lerp(pixels[0], pixels[1], right), lerp(pixels[2], pixels[3], right),
		    y - Team::to_real(row));
}

// One column of a warped window. @offsets counts from the window's centre, as does at()'s.
template <class Team>
struct WarpedColumn {
	using Real = typename Team::Real;

	KLT_FN WarpedColumn(const Warp &warp, Real offsets)
		: x(offsets * warp.shape.xx + warp.centre.x),
		  y(offsets * warp.shape.yx + warp.centre.y), down{ warp.shape.xy, warp.shape.yy }
	{
	}

	KLT_FN Real at(const Plane &image, int offset) const
	{
		return sample<Team>(image, x + down.x * float(offset), y + down.y * float(offset));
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

// Calls f(y, value) for rows [@begin, @end) of column @x of the patch, moved by a part of a pixel.
template <class Team, class F>
KLT_FN void interpolate_patch(const Window<Team> &w, const Subpixel &by, int x, int begin, int end,
			      F f)
{
	const auto across = [&](int y) {
		const float *pixel = w.patch + w.at(x, y);
		return lerp(Team::load(pixel), Team::load(pixel + 1), by.right);
	};
	auto upper = across(begin);
	KLT_UNROLL_ROWS
	for (int y = begin; y < end; y++) {
		const auto lower = across(y + 1);
		f(y, lerp(upper, lower, by.down));
		upper = lower;
	}
}

// Makes the template what @image shows around @centre.
template <class Team>
KLT_FN void cut_template(Window<Team> &w, const Plane &image, Point centre)
{
	const Subpixel from(centre);
	Team::fetch(image, from.x - w.radius - 1, from.y - w.radius - 1, w.side + 3, w.patch);
	Team::each(0, w.side + 2, [&](int x) {
		interpolate_patch(w, from, x, 0, w.side + 2, [&](int y, auto value) {
			Team::store(w.model + w.at(x, y), value);
		});
	});
}

template <class Team>
KLT_FN void cut_warped_template(Window<Team> &w, const Plane &image, const Warp &warp)
{
	Team::each(0, w.side + 2, [&](int x) {
		const WarpedColumn<Team> column(warp, Team::columns(x - w.radius - 1));
		KLT_UNROLL_ROWS
		for (int y = 0; y < w.side + 2; y++)
			Team::store(w.model + w.at(x, y), column.at(image, y - w.radius - 1));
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
	const auto across = [&](int y) {
		const Real left = w.value(x - 1, y);
		const Real value = w.value(x, y);
		const Real right = w.value(x + 1, y);
		return Row{ value, right - left, (left + right) * outer + value * inner };
	};

	Row above = across(begin - 1);
	Row here = across(begin);
	KLT_UNROLL_ROWS
	for (int y = begin; y < end; y++) {
		const Row below = across(y + 1);
		const Real dx = (above.slope + below.slope) * outer + here.slope * inner;
		const Real dy = below.mean - above.mean;
		Team::store(w.dx + w.at(x, y), dx);
		Team::store(w.dy + w.at(x, y), dy);
		f(y, here.value, dx, dy);
		above = here;
		here = below;
	}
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
