// SPDX-License-Identifier: MIT
#pragma once

#include "variants/pipeline.h"

#include <litmus_gpu.h>

#include <span>

namespace rtgpu::gesture {

enum class Command { run, generate, catusb, xform, filter, hidinput };

struct Options {
	Command command = Command::run;
	Input input; // generate takes its folder, frames and fps from here too
	std::string events;
	std::optional<Variant> variant;
	lgpu_device device = LGPU_DEVICE_AUTO;
	Size size = { 320, 240 };
	uint32_t seed = 1;
	bool is_paced = false, is_periodic = false, loops = false;
	bool wants_moves = false, wants_raw = false, wants_dot = false, wants_help = false;
};

extern const char usage[];

// What a command line that begins with @word asks for.
Command command_of(std::string_view word);
// @words leaves out the program's name. Throws BadInput.
Options parse_options(std::span<char *const> words);

} // namespace rtgpu::gesture
