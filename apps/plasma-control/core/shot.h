// SPDX-License-Identifier: MIT
// A shot is one run of the loop, on a fresh plasma and at one setting.
#pragma once

#include "core/scheme.h"
#include "core/tokamak.h"

#include <array>
#include <vector>

namespace rtgpu::plasma {

constexpr uint32_t min_cycles = 2, max_cycles = 1'000'000;

struct Shot {
	const Scheme *scheme;
	Setting setting;
	uint32_t cycles;
	bool echoes = false;
};

// Of each mode, in counts of the digitizer.
using Amplitudes = std::array<float, mode_count>;

struct Cycle {
	uint32_t time_ns; // from input written to output seen
	Amplitudes amplitudes; // at its end

	// The root of the sum of the modes' squares.
	double total_amplitude() const
	{
		double squares = 0;

		for (const double amplitude : amplitudes)
			squares += amplitude * amplitude;
		return std::sqrt(squares);
	}
};

using Cycles = std::vector<Cycle>;

struct FiredShot {
	Shot shot;
	Cycles cycles;
};

} // namespace rtgpu::plasma
