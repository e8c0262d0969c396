// SPDX-License-Identifier: MIT
#pragma once

#include "io/source.h"
#include "task.h"

namespace rtgpu::klt {

// All of a source's frames, in memory that is pinned for as long as the task lasts.
struct Clip {
	Size size{};
	std::vector<const uint8_t *> frames; // at least one
};

// Forwards and backwards: 0, 1, ..., last, last - 1, ..., 0, 1, ...
constexpr size_t frame_of_job(uint64_t job, size_t frames)
{
	const size_t round_trip = std::max<size_t>(2 * (frames - 1), 1);
	const size_t phase = job % round_trip;
	return phase < frames ? phase : round_trip - phase;
}

// Half of this machine's memory.
size_t default_clip_limit_bytes();

// Throws BadInput if the frames differ in size, or need more than @limit_bytes.
Clip preload(Source &source, const Task &task, size_t limit_bytes = default_clip_limit_bytes());

} // namespace rtgpu::klt
