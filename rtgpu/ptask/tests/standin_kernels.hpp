// SPDX-License-Identifier: MIT
// Adds kernels and CUDA graphs to liblitmus-gpu's stand-in driver. A kernel is a host function, and
// a graph runs its kernels in the order that is farthest from their making, as its edges allow.
#pragma once

#include "ptask/code.hpp"

namespace standin {

// Every image then has that kernel, with arguments of those sizes.
void define_kernel(const std::string &name, std::vector<size_t> sizes, ptask::Function body);

struct Counts {
	int images, kernel_launches, graph_launches, argument_updates;
	int live_objects; // images and graphs
};

// Starts new counts, with the same live objects.
Counts take_counts();
std::string latest_image();
// What launching a kernel, and launching a graph, return from now on.
void refuse_launches(int kernel_result, int graph_result);

} // namespace standin
