// SPDX-License-Identifier: MIT
// A GPU as the variants without PTask use it. Failures throw.
#pragma once

#include "core/cloud.h"

#include <memory>

namespace rtgpu::gesture {

class Gpu {
public:
	using Buffer = void *; // only the Gpu that made it knows what it points to

	// Work is in order within a lane, and the lanes may overlap.
	static constexpr int lanes = 3;

	virtual ~Gpu() = default;

	// Before the first begin(). The memory lasts as long as this object.
	virtual Buffer allocate(size_t bytes) = 0;
	virtual void *pin(size_t bytes) = 0;

	// The calls from begin() to end() queue their work on @lane.
	virtual void begin(int lane) = 0;
	virtual void copy_in(Buffer to, const void *from, size_t bytes) = 0;
	// @pair has the cameras' frames, one after the other.
	virtual void transform(const Projection (&projections)[camera_count], Buffer pair,
			       Buffer cloud) = 0;
	virtual void filter(Size grid, Buffer cloud, Buffer smooth) = 0;
	virtual void copy_out(void *to, Buffer from, size_t bytes) = 0;
	virtual void end() = 0;
	virtual void wait(int lane) = 0;
};

// The first card through CUDA's runtime, with nothing of rtgpu in between.
std::unique_ptr<Gpu> open_plain_cuda();

} // namespace rtgpu::gesture
