// SPDX-License-Identifier: MIT
// Predicts the image's motion from the camera's rotation, as the homography K R K⁻¹.
// The camera's axes: x right, y down, z forwards. Rotations are right-handed, in radians.
#pragma once

#include "core/geometry.h"

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace rtgpu::klt {

// Of a pinhole camera, in pixels.
struct Intrinsics {
	double fx;
	double fy;
	double cx;
	double cy;
};

struct GyroOptions {
	std::string path;
	std::optional<Intrinsics> intrinsics;
	std::optional<double> frames_per_s;
	std::optional<double> start_s; // the first frame's time on the gyro's clock
};

class Gyro {
public:
	using Matrix = std::array<std::array<double, 3>, 3>;

	// Throws BadInput unless the file covers @frames frames.
	Gyro(const GyroOptions &options, size_t frames);

	// Between two frames that are next to each other, in either direction.
	Homography predict(size_t from, size_t to) const;

private:
	Intrinsics camera{};
	std::vector<Matrix> turns; // the axes of frame i + 1, in those of frame i
};

} // namespace rtgpu::klt
