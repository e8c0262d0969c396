// SPDX-License-Identifier: MIT
// The ways to run a workload. For each instance, every one takes all inputs from pinned memory
// that holds them already, and leaves all outputs in pinned memory.
#pragma once

#include "device.hpp"

namespace micro {

constexpr unsigned int window = 4; // instances in flight, where one thread feeds a pipeline

class Variant {
public:
	virtual ~Variant() = default;

	// Returns once the last instance's outputs are on the host.
	virtual void run(unsigned int instances) = 0;
	virtual Outputs outputs() const = 0; // of that instance
};

// A workload's inputs in pinned memory, and a place for each of its values in one region: first
// the inputs, then the outputs, then the rest. It clears the device when it goes.
class Stage {
public:
	Stage(const Workload &given, Device &on);
	Stage(const Stage &) = delete;
	~Stage() { device.clear(); }

	const Workload &workload;
	Device &device;
	Inputs inputs;
	std::vector<size_t> offsets; // by value
	size_t input_bytes = 0, output_bytes = 0, bytes = 0;
};

struct Baseline {
	const char *name;
	unsigned int least_instances; // for a run to show its steady state
	std::unique_ptr<Variant> (*make)(const Stage &stage);
};

std::span<const Baseline> baselines();

} // namespace micro
