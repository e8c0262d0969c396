// SPDX-License-Identifier: MIT
// Each takes an input, an output and their count.
#pragma once

#include "ptask/code.hpp"

// An even thread block writes the number of its SM, and an odd one copies its element.
ptask::Kernel sm_marking_kernel();
ptask::Kernel sm_marking_launcher();
ptask::Kernel faulting_kernel();
