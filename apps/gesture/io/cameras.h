// SPDX-License-Identifier: MIT
// catusb: where depth frames come from.
#pragma once

#include "core/calibration.h"

#include <memory>
#include <vector>

namespace rtgpu::gesture {

class Cameras {
public:
	Cameras(const Calibration &given, uint64_t length) : calibration(given), frames(length) {}
	virtual ~Cameras() = default;

	// @frame is less than `frames`. Several threads may read at once. Throws BadInput.
	virtual void read(int camera, uint64_t frame, Depth *to) const = 0;

	// The same, but after the last frame comes the first again.
	void capture(int camera, uint64_t frame, Depth *to) const
	{
		read(camera, frame % frames, to);
	}

	void capture_pair(uint64_t frame, Depth *to) const
	{
		for (int camera = 0; camera < camera_count; camera++)
			capture(camera, frame, to + camera * calibration.frame.area());
	}

	Calibration calibration;
	uint64_t frames;
};

struct Input {
	std::vector<std::string> folders; // one for each camera, or one that holds those
	std::string calibration; // default: calibration.toml in the first folder, or beside camera0
	double depth_scale = 0, fps = 0; // 0: the calibration's
	uint64_t most_frames = UINT64_MAX;

	// Empty if there is none.
	std::string calibration_path() const;
};

// These throw BadInput. The first reads each file when its frame is asked for.
std::unique_ptr<Cameras> open_folders(const Input &input);
std::unique_ptr<Cameras> preload(const Cameras &from);

} // namespace rtgpu::gesture
