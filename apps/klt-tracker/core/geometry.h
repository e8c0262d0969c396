// SPDX-License-Identifier: MIT
// Everything in core/ is compiled twice: by nvcc for a card, and by the C++ compiler for the
// emulated device. Both give the same bits, because the code uses only operations that IEEE 754
// rounds exactly (+, -, *, /, sqrt), in a fixed order, and is built without fused multiply-adds.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define KLT_FN __device__ __forceinline__
#define KLT_UNROLL _Pragma("unroll")
#else
#define KLT_FN inline __attribute__((always_inline))
#define KLT_UNROLL _Pragma("GCC unroll 36")
#endif

namespace rtgpu::klt {

// In pixels. (0, 0) is the centre of the top left pixel.
struct alignas(8) Point {
	float x;
	float y;
};

constexpr Point operator+(Point p, Point q)
{
	return { p.x + q.x, p.y + q.y };
}

constexpr Point operator-(Point p, Point q)
{
	return { p.x - q.x, p.y - q.y };
}

constexpr Point operator*(Point p, float factor)
{
	return { p.x * factor, p.y * factor };
}

constexpr float dot(Point p, Point q)
{
	return p.x * q.x + p.y * q.y;
}

// The linear part of an affine map, row after row.
struct Shape {
	float xx = 1;
	float xy = 0;
	float yx = 0;
	float yy = 1;
};

constexpr Point operator*(const Shape &m, Point p)
{
	return { m.xx * p.x + m.xy * p.y, m.yx * p.x + m.yy * p.y };
}

constexpr Shape operator*(const Shape &m, const Shape &n)
{
	return { m.xx * n.xx + m.xy * n.yx, m.xx * n.xy + m.xy * n.yy, m.yx * n.xx + m.yy * n.yx,
		 m.yx * n.xy + m.yy * n.yy };
}

constexpr float determinant(const Shape &m)
{
	return m.xx * m.yy - m.xy * m.yx;
}

constexpr Shape inverse(const Shape &m)
{
	const float scale = 1 / determinant(m);
	return { m.yy * scale, -m.xy * scale, -m.yx * scale, m.xx * scale };
}

// Whether @m scales every direction by between 1 / @limit and @limit, and does not mirror. Like
// every test in core/, it fails on a NaN.
KLT_FN bool stretches_less_than(const Shape &m, float limit)
{
	const Point rotating{ m.xx + m.yy, m.yx - m.xy };
	const Point mirroring{ m.xx - m.yy, m.yx + m.xy };
	const float mean = sqrtf(dot(rotating, rotating)) / 2;
	const float spread = sqrtf(dot(mirroring, mirroring)) / 2;
	return mean + spread < limit && (mean - spread) * limit > 1;
}

// Of the symmetric matrix [xx xy; xy yy].
KLT_FN float least_eigenvalue(float xx, float xy, float yy)
{
	const float half_gap = (xx - yy) * 0.5F;
	return (xx + yy) * 0.5F - sqrtf(half_gap * half_gap + xy * xy);
}

// Takes a window's offsets from its centre to a place in an image.
struct Warp {
	Point centre;
	Shape shape;
};

struct Homography {
	float h[3][3];
};

// The affine map that agrees with @m to first order around @p. False if @p goes behind the camera.
KLT_FN bool linearise(const Homography &m, Point p, Warp &warp)
{
	const float depth = m.h[2][0] * p.x + m.h[2][1] * p.y + m.h[2][2];
	if (!(depth > 0))
		return false;
	const float scale = 1 / depth;
	const Point q{ (m.h[0][0] * p.x + m.h[0][1] * p.y + m.h[0][2]) * scale,
		       (m.h[1][0] * p.x + m.h[1][1] * p.y + m.h[1][2]) * scale };
	warp = { q,
		 { (m.h[0][0] - q.x * m.h[2][0]) * scale, (m.h[0][1] - q.x * m.h[2][1]) * scale,
		   (m.h[1][0] - q.y * m.h[2][0]) * scale, (m.h[1][1] - q.y * m.h[2][1]) * scale } };
	return true;
}

// Grey levels, row after row without padding.
struct Plane {
	uint8_t *pixels;
	int width;
	int height;
};

KLT_FN bool is_inside(const Plane &image, Point p, float margin)
{
	return p.x >= margin && p.x <= float(image.width - 1) - margin && p.y >= margin &&
	       p.y <= float(image.height - 1) - margin;
}

constexpr int clamp_index(int index, int count)
{
	return std::min(std::max(index, 0), count - 1);
}

constexpr int divide_up(int count, int step)
{
	return (count + step - 1) / step;
}

} // namespace rtgpu::klt
