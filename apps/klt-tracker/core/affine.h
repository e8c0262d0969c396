// SPDX-License-Identifier: MIT
// Lucas-Kanade for the affine-photometric model, on one level:
//
//     I(centre + shape x) = gain T(x) + bias
//
// Inverse compositional Gauss-Newton. Each step fits I - T with eight images of the template: its
// derivatives by the six parameters of the warp, T itself and a constant. So the Hessian belongs to
// the template, and gain and bias are found afresh by every step.
#pragma once

#include "core/window.h"

namespace rtgpu::klt {

constexpr int max_affine_steps = 12;

// A symmetric positive definite matrix: its lower triangle, row after row.
template <int N>
struct Symmetric {
	static constexpr int entries = N * (N + 1) / 2;

	KLT_FN float &at(int row, int column) { return m[row * (row + 1) / 2 + column]; }

	// Becomes L of L Lᵀ, with reciprocals on the diagonal. False if it is not positive
	// definite.
	KLT_FN bool factorise()
	{
		bool is_definite = true;
		KLT_UNROLL
		for (int i = 0; i < N; i++) {
			KLT_UNROLL
			for (int j = 0; j <= i; j++) {
				float rest = at(i, j);
				KLT_UNROLL
				for (int k = 0; k < j; k++)
					rest -= at(i, k) * at(j, k);
				if (i == j)
					is_definite = is_definite && rest > 0;
				at(i, j) = i == j ? 1 / sqrtf(rest) : rest * at(j, j);
			}
		}
		return is_definite;
	}

	// In place, once factorised.
	KLT_FN void solve(float *v)
	{
		KLT_UNROLL
		for (int i = 0; i < N; i++) {
			KLT_UNROLL
			for (int k = 0; k < i; k++)
				v[i] -= at(i, k) * v[k];
			v[i] *= at(i, i);
		}
		KLT_UNROLL
		for (int i = N - 1; i >= 0; i--) {
			KLT_UNROLL
			for (int k = i + 1; k < N; k++)
				v[i] -= at(k, i) * v[k];
			v[i] *= at(i, i);
		}
	}

	std::array<float, entries> m;
};

template <class Team>
class Affine {
public:
	// The window holds the template.
	KLT_FN Affine(Window<Team> &window, const Plane &image, const Warp &start)
		: w(window), now(image), warp(start), per_radius(1 / float(w.radius)),
		  grey(w.model[w.radius + 1][w.radius + 1])
	{
	}

	// False if the template has too little texture, or the fit leaves what is plausible.
	KLT_FN bool solve()
	{
		if (!prepare())
			return false;

		const Point start = warp.centre;
		float deformation[4] = {};
		Point previous{};
		for (int i = 0; i < max_affine_steps; i++) {
			auto p = project_error();
			last_match = match_of(float(w.side * w.side), t_sum, tt_sum, p[bias],
					      p[parameters], p[gain]);
			KLT_UNROLL
			for (int k = 0; k < 4; k++)
				p[xx + k] -= stiffness * deformation[k];
			hessian.solve(p.data());

			const float contrast = 1 + p[gain];
			if (!(contrast > 1 / max_gain && contrast < max_gain))
				return false;
			const Point shift{ p[x0], p[y0] };
			const float share = damping(shift, previous);
			previous = shift * share;
			KLT_UNROLL
			for (int k = 0; k < 4; k++)
				deformation[k] += p[xx + k] * share;

			const float moved_px2 = undo(p.data(), share / contrast);
			if (!(dot(warp.centre - start, warp.centre - start) <
			      float(w.radius * w.radius)))
				return false;
			if (moved_px2 < converged_px * converged_px)
				break;
		}
		return stretches_less_than(warp.shape, max_stretch);
	}

	KLT_FN const Warp &solution() const { return warp; }
	KLT_FN const Match &match() const { return last_match; }

private:
	using Real = typename Team::Real;

	// The shape's four are in pixels at the window's edge, like the shift's two.
	enum { x0, y0, xx, yx, xy, yy, gain, bias, parameters };

	static constexpr float max_stretch = 2;
	// A plain corner looks the same at any scale. A weak pull towards the starting shape, as a
	// share of the texture, settles what the image leaves open.
	static constexpr float shape_prior = 0.004F;

	KLT_FN bool prepare()
	{
		hessian.m = Team::template sum<Symmetric<parameters>::entries>(
			0, w.side, [&](int x, Real *sum) { add_column_to_hessian(x, sum); });
		t_sum = hessian.at(bias, gain);
		tt_sum = hessian.at(gain, gain);
		stiffness = shape_prior * (hessian.at(x0, x0) + hessian.at(y0, y0));
		KLT_UNROLL
		for (int k = xx; k <= yy; k++)
			hessian.at(k, k) += stiffness;
		return hessian.factorise();
	}

	KLT_FN void add_column_to_hessian(int x, Real *sum)
	{
		const Real u = Team::columns(x - w.radius) * per_radius;
		differentiate(w, x, 0, w.side, [&](int y, Real value, Real dx, Real dy) {
			const float v = float(y - w.radius) * per_radius;
			const Real basis[parameters] = { dx,	 dy,	 dx * u,       dy * u,
							 dx * v, dy * v, value - grey, Real{} + 1 };
			KLT_UNROLL
			for (int i = 0; i < parameters; i++) {
				KLT_UNROLL
				for (int j = 0; j <= i; j++)
					sum[i * (i + 1) / 2 + j] += basis[i] * basis[j];
			}
		});
	}

	// The products of I - T with the eight images, and then with itself.
	KLT_FN std::array<float, parameters + 1> project_error() const
	{
		return Team::template sum<parameters + 1>(0, w.side, [&](int x, Real *sum) {
			const Real offsets = Team::columns(x - w.radius);
			const WarpedColumn<Team> column(warp, offsets);
			const auto read = [&](int y) { return column.at(now, y - w.radius); };
			Team::rows(0, w.side, read, [&](int y, const Taps<Team> &taps) {
				const Real value = w.value(x, y);
				const Real error = taps.value() - value;
				const Real along_x = w.gradient(x, y)[0] * error;
				const Real along_y = w.gradient(x, y)[1] * error;
				sum[x0] += along_x;
				sum[y0] += along_y;
				sum[xy] += along_x * float(y - w.radius);
				sum[yy] += along_y * float(y - w.radius);
				sum[gain] += (value - grey) * error;
				sum[bias] += error;
				sum[parameters] += error * error;
			});
			sum[xx] = sum[x0] * offsets * per_radius;
			sum[yx] = sum[y0] * offsets * per_radius;
			sum[xy] *= per_radius;
			sum[yy] *= per_radius;
		});
	}

	// The image looks like the template warped by @scale times @p: composes the inverse of
	// that. Returns the square of the step's length, in which the shape counts for less.
	KLT_FN float undo(const float *p, float scale)
	{
		const Point shift = Point{ p[x0], p[y0] } * scale;
		const Point across = Point{ p[xx], p[yx] } * scale;
		const Point down = Point{ p[xy], p[yy] } * scale;
		warp.shape =
			warp.shape * inverse({ 1 + across.x * per_radius, down.x * per_radius,
					       across.y * per_radius, 1 + down.y * per_radius });
		warp.centre = warp.centre - warp.shape * shift;
		return dot(shift, shift) + (dot(across, across) + dot(down, down)) / 16;
	}

	Window<Team> &w;
	Plane now;
	Warp warp;
	float per_radius;
	float grey; // sums are taken about this level, which keeps their digits
	Symmetric<parameters> hessian{};
	float t_sum = 0;
	float tt_sum = 0;
	float stiffness = 0;
	Match last_match{};
};

} // namespace rtgpu::klt
