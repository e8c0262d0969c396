// SPDX-License-Identifier: MIT
#pragma once

#include "core/shot.h"

#include <cstdio>
#include <span>
#include <string>

namespace rtgpu::plasma {

// An SVG picture of the total amplitude over time. All schemes give the same curves, so it shows
// those of the first. There must be a shot.
void write_plot(FILE *file, std::span<const FiredShot> shots, const std::string &hardware);

} // namespace rtgpu::plasma
