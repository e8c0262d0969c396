// SPDX-License-Identifier: MIT
// What the tracker uses of the stb image libraries.
#pragma once

#include "core/plan.h"

#include <cstdio>
#include <vector>

namespace rtgpu::klt::stb {

// Of a PNG or JPEG file. Leaves @file where it was.
bool read_size(FILE *file, Size &size);
// Returns null, or what is wrong with the file.
const char *read_grey(FILE *file, std::vector<uint8_t> &pixels);
// Empty if memory runs out.
std::vector<uint8_t> encode_png(Size size, int channels, const uint8_t *pixels);

} // namespace rtgpu::klt::stb
