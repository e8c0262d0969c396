// SPDX-License-Identifier: MIT
#pragma once

#include <cstddef>

namespace rtgpu {

// Of a picture, in pixels.
struct Size {
	int width;
	int height;

	bool operator==(const Size &) const = default;
	size_t area() const { return size_t(width) * height; }
};

} // namespace rtgpu
