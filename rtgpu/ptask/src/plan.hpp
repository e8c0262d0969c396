// SPDX-License-Identifier: MIT
// What Graph::run() works out before a graph runs.
#pragma once

#include "model.hpp"

namespace ptask::detail {

// Refuses a graph that cannot run, with the names involved. Otherwise it gives the ptasks in a
// topological order in which each follows its own inputs as closely as it can.
std::vector<Node *> check_and_sort(Flow &flow);

// Settles a ptask's geometry and where its arguments lie.
void plan_call(Node &node);
// By index: the graph's deadline, shared evenly along the longest path through each ptask.
std::vector<uint64_t> plan_deadlines(const Flow &flow, std::span<Node *const> order);
// Gives each ptask its home, each channel its destination, and cuts the order into segments.
void plan_places(Flow &flow, std::span<Node *const> order);
// Sizes a pool for each input channel and output port, and gives it to them.
std::list<Pool> plan_pools(Flow &flow);

} // namespace ptask::detail
