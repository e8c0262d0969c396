// SPDX-License-Identifier: MIT
// Lucas-Kanade for a translation, on one level.
//
// With the template T, the image I and T's gradients g, a step is
//
//     (Σ g gᵀ)⁻¹ (Σ g T - Σ g I(x + d) / gain).
//
//  - g has first been made orthogonal to a constant, so that no bias changes the solution. Where it
//    is made orthogonal to T too, Σ g T is zero and no gain does either.
//  - I is interpolated bilinearly, so Σ g I(x + d) is itself bilinear in d, between its values at
//    four whole pixels. Only a step that crosses into another pixel reads the image again.
#pragma once

#include "core/window.h"

namespace rtgpu::klt {

constexpr int max_translation_steps = 30;

template <class Team>
class Translation {
public:
	// The window holds a template that was cut at @origin, on a level of @image's size.
	KLT_FN Translation(Window<Team> &window, const Plane &image, Point origin, Point start)
		: w(window), now(image), position(start)
	{
		// What lies outside either frame says nothing about the motion.
		const Subpixel from(origin);
		const Subpixel to(start);
		left = std::max(0, w.radius - std::min(from.x - 1, to.x));
		top = std::max(0, w.radius - std::min(from.y - 1, to.y));
		right = std::min(w.side, w.radius + now.width - std::max(from.x + 2, to.x + 1));
		bottom = std::min(w.side, w.radius + now.height - std::max(from.y + 2, to.y + 1));
	}

	// For any gain. False if the template has too little texture, or the search runs away.
	KLT_FN bool solve_roughly()
	{
		return prepare(true) && iterate(1, max_translation_steps) != Outcome::ran_away;
	}

	// The blur of interpolation passes for a slight gain, and a track that allows for that
	// drifts three times as fast. So here the gain is 1 unless it clearly is not.
	KLT_FN bool solve_finely(Match &result)
	{
		if (!prepare(false))
			return false;
		float gain = 1;
		for (int steps = steps_before_gain;;
		     steps = max_translation_steps - steps_before_gain) {
			const Outcome outcome = iterate(gain, steps);
			if (outcome == Outcome::ran_away)
				return false;
			result = match();
			gain = sqrtf(result.image_variance / result.template_variance);
			if (!(gain > 1 / max_gain && gain < max_gain))
				return false;
			const bool is_slight = fabsf(gain - 1) < slight_gain;
			if (steps != steps_before_gain ||
			    (is_slight && outcome == Outcome::converged))
				return true;
			gain = is_slight ? 1 : gain;
		}
	}

	KLT_FN Point solution() const { return position; }

private:
	using Real = typename Team::Real;

	// In (grey levels per pixel)², in the direction that has least.
	static constexpr float min_texture = 0.01F;
	static constexpr float slight_gain = 0.08F;
	// Enough for most searches to end, and too few for a wrong gain to lead one far astray.
	static constexpr int steps_before_gain = 3;

	enum class Outcome { converged, unfinished, ran_away };

	KLT_FN float pixels() const { return float((right - left) * (bottom - top)); }

	KLT_FN Outcome iterate(float gain, int steps)
	{
		const float per_gain = 1 / gain;
		const Point start = position;
		Point previous{};
		for (int i = 0; i < steps; i++) {
			const Subpixel at(position);
			if (at.x != correlated_x || at.y != correlated_y)
				correlate(at);
			const Point seen{ blend(0, at), blend(4, at) };
			Point step = inverse_hessian * (target - seen * per_gain);
			step = step * damping(step, previous);
			position = position + step;
			if (!(dot(position - start, position - start) < float(w.side * w.side)))
				return Outcome::ran_away;
			if (dot(step, step) < converged_px * converged_px)
				return Outcome::converged;
			previous = step;
		}
		return Outcome::unfinished;
	}

	KLT_FN Match match()
	{
		const Subpixel at = visit(Subpixel(position));
		const auto sums = Team::template sum<3>(left, right, [&](int x, Real *sum) {
			interpolate_patch(w, at, x, top, bottom, [&](int y, Real image) {
				const Real value = w.value(x, y);
				const Real error = image - value;
				sum[0] += error;
				sum[1] += error * error;
				sum[2] += error * (value - mean);
			});
		});
		return match_of(pixels(), 0, spread, sums[0], sums[1], sums[2]);
	}

	KLT_FN bool prepare(bool for_any_gain)
	{
		if (right - left < 3 || bottom - top < 3)
			return false;

		// Sums are taken about a grey level of the window, which keeps their digits.
		const float grey = w.model[w.radius + 1][w.radius + 1];
		enum { t, tt, gx, gy, gxt, gyt, gxx, gxy, gyy, count };
		const auto s = Team::template sum<count>(left, right, [&](int x, Real *sum) {
			differentiate(w, x, top, bottom, [&](int, Real value, Real dx, Real dy) {
				value -= grey;
				sum[t] += value;
				sum[tt] += value * value;
				sum[gx] += dx;
				sum[gy] += dy;
				sum[gxt] += dx * value;
				sum[gyt] += dy * value;
				sum[gxx] += dx * dx;
				sum[gxy] += dx * dy;
				sum[gyy] += dy * dy;
			});
		});

		const float scale = 1 / pixels();
		const Point bias = Point{ s[gx], s[gy] } * scale;
		const Point shared = Point{ s[gxt], s[gyt] } - bias * s[t];
		mean = grey + s[t] * scale;
		spread = s[tt] - s[t] * s[t] * scale;
		if (!(spread > 0))
			return false;
		const Point gain = for_any_gain ? shared * (1 / spread) : Point{};
		target = for_any_gain ? Point{} : shared;
		const float xx = s[gxx] - bias.x * s[gx] - gain.x * shared.x;
		const float xy = s[gxy] - bias.x * s[gy] - gain.x * shared.y;
		const float yy = s[gyy] - bias.y * s[gy] - gain.y * shared.y;
		if (!(least_eigenvalue(xx, xy, yy) * scale > min_texture))
			return false;
		inverse_hessian = inverse({ xx, xy, xy, yy });
		orthogonalise(gain, bias);
		return true;
	}

	KLT_FN void orthogonalise(Point gain, Point bias)
	{
		Team::each(left, right, [&](int x) {
			const auto read = [&](int y) {
				return std::pair(w.value(x, y), w.gradient(x, y));
			};
			Team::rows(top, bottom, read, [&](int y, const auto &row) {
				const auto &[value, g] = row;
				Team::store(&w.dx[y][x], g[0] - ((value - mean) * gain.x + bias.x));
				Team::store(&w.dy[y][x], g[1] - ((value - mean) * gain.y + bias.y));
			});
		});
	}

	// Brings the window at @at into the patch, unless it is there, and says where in it that
	// is.
	KLT_FN Subpixel visit(Subpixel at)
	{
		const int side = Team::patch_side(w.side + 1);
		const int slack = side - (w.side + 1);
		at.x -= w.radius;
		at.y -= w.radius;
		if (at.x < patch_x || at.x > patch_x + slack || at.y < patch_y ||
		    at.y > patch_y + slack) {
			patch_x = at.x - slack / 2;
			patch_y = at.y - slack / 2;
			Team::fetch(now, patch_x, patch_y, side, w.patch);
		}
		at.x -= patch_x;
		at.y -= patch_y;
		return at;
	}

	KLT_FN void correlate(const Subpixel &at)
	{
		correlated_x = at.x;
		correlated_y = at.y;
		const Subpixel first = visit(at);
		corners = Team::template sum<8>(left, right, [&](int x, Real *sum) {
			const auto read = [&](int y) {
				return std::pair(w.gradient(x, y),
						 w.pixel_pair(first.x + x, first.y + y + 1));
			};
			auto upper = w.pixel_pair(first.x + x, first.y + top);
			Team::rows(top, bottom, read, [&](int, const auto &row) {
				const auto &[g, lower] = row;
				KLT_UNROLL
				for (int i = 0; i < 8; i++)
					sum[i] += g[i / 4] * (i & 2 ? lower : upper)[i & 1];
				upper = lower;
			});
		});
	}

	KLT_FN float blend(int first, const Subpixel &at) const
	{
		return lerp(lerp(corners[first], corners[first + 1], at.right),
			    lerp(corners[first + 2], corners[first + 3], at.right), at.down);
	}

	Window<Team> &w;
	Plane now;
	Point position;
	int left, top, right, bottom; // the part of the window that is used
	float mean = 0; // of the template
	float spread = 0; // Σ (T - mean)²
	Shape inverse_hessian;
	Point target{}; // Σ g T
	int correlated_x = INT32_MIN;
	int correlated_y = INT32_MIN;
	int patch_x = INT32_MIN;
	int patch_y = INT32_MIN;
	std::array<float, 8> corners{}; // Σ dx I at the four whole pixels, then Σ dy I
};

} // namespace rtgpu::klt
