// SPDX-License-Identifier: MIT
// A workload as a PTask graph, with a ptask for each step and the channels' default capacities.
#pragma once

#include <ptask.hpp>

#include "variant.hpp"

namespace micro {

class Dataflow : public Variant {
public:
	Dataflow(const Workload &workload, const ptask::Runtime &runtime,
		 const std::string &name = "micro");

	// Fills every datablock of the input channels' pools, and pushes the sticky inputs.
	void load(const Inputs &inputs);
	void set_priority(int priority);

	// Keeps `window` instances in flight while @wants_more, given how many have been pushed.
	void run_while(const std::function<bool(unsigned int)> &wants_more);
	void run(unsigned int instances) override;
	Outputs outputs() const override;

	ptask::Statistics statistics() const { return graph.statistics(); }
	// Throws if the runtime has spared itself a copy or a kernel that the baselines make.
	void audit() const;

private:
	// One datablock goes to all the ports that read an input, so it is copied to a GPU once.
	struct Feed {
		std::vector<ptask::Channel> channels;
		bool is_sticky;

		void push(ptask::Block block);
	};

	void push();
	void pull();

	ptask::Graph graph;
	std::vector<ptask::Ptask> ptasks;
	std::vector<Feed> feeds; // by input
	std::vector<std::pair<ptask::Channel, uint64_t>> sizes; // of the variable outputs
	std::vector<ptask::Channel> drains;
	std::vector<ptask::Block> results;
	uint64_t pulled = 0;
};

} // namespace micro
