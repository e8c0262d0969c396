// SPDX-License-Identifier: MIT
// What the apps use of the stb image libraries.
#pragma once

#include "common/size.h"

#include <cstdint>
#include <cstdio>
#include <vector>

namespace rtgpu::stb {

// Of a PNG or JPEG file. They leave @file where it was, unless it is refused. Only a file that
// read_size() accepts is safe for the others.
bool read_size(FILE *file, Size &size);
bool is_16_bit_grey(FILE *file);
// They return null, or what is wrong with the file.
const char *read_grey(FILE *file, std::vector<uint8_t> &pixels);
const char *read_grey(FILE *file, std::vector<uint16_t> &pixels);
// Empty if memory runs out.
std::vector<uint8_t> encode_png(Size size, int channels, const uint8_t *pixels);

} // namespace rtgpu::stb
