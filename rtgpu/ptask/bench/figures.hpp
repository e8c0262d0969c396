// SPDX-License-Identifier: MIT
// The two parts of `rtgpu bench ptask`.
#pragma once

#include <span>

#include "result.h"

namespace bench {

// Section 6.3 of the paper: PTask beside the baselines, on these of micro::families.
void measure_speedups(std::span<const char *const> families, Result &result);
// Section 6.4: four partitions of a card beside one, under each policy.
void measure_scaling(Result &result);

} // namespace bench
