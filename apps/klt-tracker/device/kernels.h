// SPDX-License-Identifier: MIT
// The two things that a device does for a tracker.
//   track:  builds the current pyramid from its level 0, and moves every feature into it
//   select: fills free slots with corners of the current frame
#pragma once

#include "core/plan.h"

namespace rtgpu::klt {

namespace emulated {
void track(const Frame &frame);
void select(const Frame &frame);
} // namespace emulated

// track() and select() queue their kernels on @stream. They return null, or why the launch failed.
namespace cuda {
bool is_built();
const char *track(const Frame &frame, void *stream);
const char *select(const Frame &frame, void *stream);
} // namespace cuda

} // namespace rtgpu::klt
