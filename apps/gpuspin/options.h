// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace rtgpu::gpuspin {

struct Options {
	bool help = false;
	uint64_t cpu_ns = 0;
	double variation = 0;
	uint64_t input_bytes = 0;
	std::vector<uint64_t> kernels_ns;
	uint64_t output_bytes = 0;
	uint64_t state_bytes = 0;
	uint64_t repeats = 0;
	uint64_t seed = 0;
	uint64_t period_ns = 0; // 0: best-effort, unless a task set says otherwise
	uint64_t jobs = 0; // 0: until told to stop

	bool uses_gpu() const
	{
		return input_bytes || output_bytes || state_bytes || !kernels_ns.empty();
	}
};

extern const char *const usage;

// Throws std::invalid_argument, with a message for the user.
Options parse_options(std::span<char *const> arguments);

} // namespace rtgpu::gpuspin
