// SPDX-License-Identifier: MIT
#pragma once

#include "controller.h"
#include "plant/plasma.h"

namespace rtgpu::plasma {

extern const char usage[];

constexpr size_t max_settings = 12;

struct Options {
	bool wants_help = false;
	std::vector<const Scheme *> schemes; // empty if the user named none
	// Nothing stands for a shot without feedback.
	std::vector<std::optional<double>> phases_degrees = { {},
							      suppressing_degrees,
							      exciting_degrees };
	double gain = 1;
	uint32_t cycles = 2000;
	std::string csv, plot;
	lgpu_device device = LGPU_DEVICE_AUTO;
	uint64_t idle_timeout_ns = default_idle_timeout_ns;
};

// Throws BadInput.
Options parse_options(std::span<char *const> words);

} // namespace rtgpu::plasma
