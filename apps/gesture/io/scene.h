// SPDX-License-Identifier: MIT
// Synthetic depth frames: a hand that follows a script, before a body and a wall.
#pragma once

#include "core/detector.h"
#include "io/cameras.h"

#include <atomic>

namespace rtgpu::gesture {

// The script makes that gesture within these frames.
struct Label {
	uint64_t first_frame, last_frame;
	Event event;
};

struct Vector {
	double x, y, z;
};

class Scene final : public Cameras {
public:
	// As many gestures as fit: all six, in an order that @seed shuffles, again and again.
	Scene(Size size, double fps, uint64_t length, uint32_t seed);

	void read(int camera, uint64_t frame, Depth *to) const override;

	// As a recording in @folder, which must be new or empty. If that fails, or @stop is set, it
	// leaves nothing behind.
	void save(const std::string &folder, const std::atomic<bool> &stop) const;

	std::vector<Vector> palm; // by frame, in the axes of Position
	std::vector<Label> labels;

private:
	uint32_t noise_seed;
	std::vector<Depth> backdrops[camera_count];
};

} // namespace rtgpu::gesture
