// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace rtgpu::graphspin {

struct PtaskOptions {
	std::string name;
	std::vector<std::string> after;
	uint64_t kernel_ns = 0; // 0: it runs on the CPU
	uint64_t cpu_ns = 0;
	double variation = 0;
	uint32_t input_bytes = 0;
	uint32_t output_bytes = 0;
	int gpu = 0;
};

struct Options {
	std::string name = "graphspin";
	uint64_t period_ns = 0;
	uint64_t deadline_ns = 0;
	unsigned int capacity = 1;
	uint64_t frames = 0; // 0: until the domain's run ends
	uint64_t seed = 0;
	std::vector<PtaskOptions> ptasks;
	bool help = false;
};

extern const char *const usage;

// Throws BadInput.
Options parse_options(std::span<char *const> arguments);

} // namespace rtgpu::graphspin
