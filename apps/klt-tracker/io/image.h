// SPDX-License-Identifier: MIT
// Pictures as 8-bit grey levels. The readers throw BadInput, and name the file by @name or @path.
#pragma once

#include "common/frames.h"
#include "core/plan.h"

#include <cstdio>
#include <string>
#include <vector>

namespace rtgpu::klt {

struct Image {
	Size size{};
	std::vector<uint8_t> pixels;
};

// PGM or PPM, text or binary, of any depth. Leaves @file just past the picture.
Image read_netpbm(FILE *file, const std::string &name);
// Netpbm, PNG or JPEG, told apart by their contents.
Image read_image(const std::string &path);

} // namespace rtgpu::klt
