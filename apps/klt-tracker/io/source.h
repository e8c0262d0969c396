// SPDX-License-Identifier: MIT
// Where frames come from. Everything here throws BadInput.
#pragma once

#include "io/image.h"

#include <memory>
#include <optional>

namespace rtgpu::klt {

class Source {
public:
	virtual ~Source() = default;

	// Nothing after the last frame. The first call gives a frame or throws.
	virtual std::optional<Image> next() = 0;
	// The latest frame, for a message.
	virtual std::string name() const = 0;
	// How many frames there are, where that is known beforehand.
	virtual std::optional<size_t> count() const = 0;
};

// The first @most_frames of a folder of pictures, or of a video file.
std::unique_ptr<Source> open_source(const std::string &path, size_t most_frames = SIZE_MAX);
// @program is looked for on the PATH.
std::unique_ptr<Source> open_video(const std::string &path, size_t most_frames,
				   const std::string &program = "ffmpeg");

} // namespace rtgpu::klt
