// SPDX-License-Identifier: MIT
// The workloads' inputs, and their results as the CPU computes them, without the kernels' code.
#pragma once

#include <array>

#include "workload.hpp"

namespace micro {

using Box = std::array<uint32_t, 3>; // cells along x, y and z; x varies fastest

constexpr uint32_t components = 3; // that pca finds

void random_floats(const Inputs &inputs, uint64_t seed, float amplitude);
void random_keys(const Inputs &inputs, uint64_t seed);
// Three strong components of distinct sizes, column means, and noise.
void planted_components(const Inputs &inputs, uint64_t seed, uint32_t n);
// With exactly @groups keys, of uneven frequency.
void random_items(const Inputs &inputs, uint64_t seed, uint32_t groups);

// The inputs are split evenly, in order, among @results outputs.
Check expect_products(const Inputs &inputs, size_t results, uint32_t n);
Check expect_sums(const Inputs &inputs, size_t results);
// The outputs are split evenly among the inputs.
Check expect_copies(const Inputs &inputs);
Check expect_sorted(const Inputs &inputs);
// Inputs and outputs are Ex, Ey, Ez, Hx, Hy and Hz.
Check expect_fields(const Inputs &inputs, Box box, uint32_t time_steps);
// The outputs are each component's loadings, and then its scores.
Check expect_components(const Inputs &inputs, uint32_t n);
// The outputs are the list of groups, and the items.
Check expect_groups(const Inputs &inputs);

} // namespace micro
