// SPDX-License-Identifier: MIT
// Pixel (x, y) of a level is the 5x5 binomial mean around pixel (2x, 2y) of the level below, whose
// border pixels repeat outwards. The sums are integers, so rows or columns may come first.
#pragma once

#include "core/geometry.h"

namespace rtgpu::klt {

constexpr int binomial(int a, int b, int c, int d, int e)
{
	return a + e + 4 * (b + d) + 6 * c;
}

// @sum has been through binomial() in both directions.
constexpr uint8_t binomial_mean(int sum)
{
	return uint8_t((sum + 128) >> 8);
}

} // namespace rtgpu::klt
