// SPDX-License-Identifier: MIT
#pragma once

#include "io/track_log.h"

namespace rtgpu::klt {

// A PNG file: @background, which is the log's last frame, with each feature that is live in it and
// the way that it came. The log must be sorted.
std::vector<uint8_t> draw_overlay(const TrackLog &log, const uint8_t *background, Size size);

} // namespace rtgpu::klt
