// SPDX-License-Identifier: MIT
#pragma once

#include "core/plan.h"
#include "gyro.h"

#include <litmus_gpu.h>

#include <span>
#include <string>

namespace rtgpu::klt {

struct Options {
	std::string input;
	std::string tracks;
	std::string overlay;
	Settings settings;
	GyroOptions gyro;
	size_t most_frames = SIZE_MAX;
	lgpu_device device = LGPU_DEVICE_AUTO;
	bool loops = false;
	bool wants_help = false;
};

extern const char usage[];

// @words leaves out the program's name. Throws BadInput.
Options parse_options(std::span<char *const> words);

} // namespace rtgpu::klt
