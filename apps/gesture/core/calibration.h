// SPDX-License-Identifier: MIT
// Where the cameras are, and where gestures count. docs/gesture.md describes the file.
#pragma once

#include "core/cloud.h"

#include <string>
#include <string_view>

namespace rtgpu::gesture {

constexpr int least_frame_side = 48, most_frame_side = 4096, most_fps = 240;
constexpr double least_depth_scale = 100, most_depth_scale = 100'000;

// In the rig's axes, which are a camera's that faces the user: x right, y down, z forwards.
struct Camera {
	double intrinsics[4]; // fx, fy, cx, cy
	double position_mm[3];
	double rotation[9]; // from the camera to the rig, row by row
};

struct Calibration {
	Size frame;
	double depth_scale = 1000; // a pixel's value at one metre
	double fps = 30;
	double area_mm[2] = { 1200, 900 }; // width and height, about the rig's z axis
	double reach_mm[2] = { 300, 1100 }; // the least and the greatest z of a hand
	Camera cameras[camera_count];

	// The defaults.
	explicit Calibration(Size frame_size);

	// Takes the keys that @text has. Throws BadInput, whose message begins with @name.
	void read(std::string_view text, const std::string &name);
	// All but the frames' size. read() gets the same bits from it.
	std::string text() const;

	// No less than a pixel at the end of the reach, so that a hand leaves no cell empty.
	int cell_mm() const;
	Size grid() const;
	Projection projection(int index) const;
	uint64_t period_ns() const { return uint64_t(1e9 / fps); }

	size_t pair_bytes() const { return camera_count * frame.area() * sizeof(Depth); }
	size_t raw_cloud_bytes() const { return grid().area() * sizeof(RawCell); }
	size_t cloud_bytes() const { return grid().area() * sizeof(Cell); }
};

} // namespace rtgpu::gesture
