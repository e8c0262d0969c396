// SPDX-License-Identifier: MIT
// Variants that take turns at one workload.
#pragma once

#include <algorithm>
#include <cmath>

#include "handles.h"
#include "micro/variant.hpp"
#include "result.h"

namespace bench {

constexpr const char *emulated_note =
	"The device is emulated, and the sizes are small: these are not a GPU's figures.";

inline double geometric_mean(const Samples &ratios)
{
	double sum = 0;

	for (const double ratio : ratios)
		sum += std::log(ratio);
	return std::exp(sum / static_cast<double>(ratios.size()));
}

struct Entrant {
	std::string name;
	micro::Variant *variant;
	unsigned int least_instances;
	unsigned int instances = least_instances; // in its next turn
	Samples instance_us;

	double median_us() const { return percentile(instance_us, 50); }

	// Gives the time per instance, and fits the next turn to @turn_us.
	double take_turn(double turn_us)
	{
		const double each_us = time_ns([&] { variant->run(instances); }) / us / instances;

		instances = std::max(least_instances, static_cast<unsigned int>(turn_us / each_us));
		return each_us;
	}

	void verify(const micro::Workload &workload, const micro::Check &check) const
	{
		try {
			check(variant->outputs());
		} catch (const std::runtime_error &error) {
			throw std::runtime_error(workload.name + ", " + name + ": " + error.what());
		}
	}
};

// Two turns each to warm up, in which PTask learns its costs and makes its CUDA graphs.
inline void warm_up(std::span<Entrant> entrants, double turn_us)
{
	for (Entrant &entrant : entrants)
		for (int turn = 0; turn < 2; turn++)
			entrant.take_turn(turn_us);
}

inline void take_turns(std::span<Entrant> entrants, double turn_us)
{
	for (int round = 0; round < 3; round++)
		for (Entrant &entrant : entrants)
			entrant.instance_us.push_back(entrant.take_turn(turn_us));
}

} // namespace bench
