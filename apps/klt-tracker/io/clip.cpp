// SPDX-License-Identifier: MIT
#include "io/clip.h"

#include "common/error.h"

#include <unistd.h>

namespace rtgpu::klt {
namespace {

constexpr size_t first_slab_frames = 16;

} // namespace

size_t default_clip_limit_bytes()
{
	return size_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) / 2;
}

Clip preload(Source &source, const Task &task, size_t limit_bytes)
{
	Clip clip;
	uint8_t *room = nullptr;
	size_t room_frames = 0;
	while (const std::optional<Image> image = source.next()) {
		const size_t loaded = clip.frames.size();
		if (loaded == 0)
			clip.size = image->size;
		if (image->size != clip.size)
			throw BadInput(source.name() + ": is " + describe(image->size) +
				       ", but the frames before it are " + describe(clip.size) +
				       "; scale it, or take it out");

		if (room_frames == 0) {
			const size_t most_frames = limit_bytes / clip.size.area();
			if (source.count().value_or(loaded + 1) > most_frames)
				throw BadInput(
					source.name() +
					": all frames are preloaded, and these need more than " +
					std::to_string(limit_bytes >> 20) +
					" MiB; scale them down, or give --frames " +
					std::to_string(most_frames) + " or less");
			// Of unknown length, a clip grows by an eighth: few slabs, and little
			// waste.
			room_frames = source.count().value_or(std::min(
				std::max(first_slab_frames, loaded / 8), most_frames - loaded));
			room = task.allocate_pinned(room_frames * clip.size.area());
		}
		clip.frames.push_back(room);
		room = std::ranges::copy(image->pixels, room).out;
		room_frames--;
	}
	return clip;
}

} // namespace rtgpu::klt
