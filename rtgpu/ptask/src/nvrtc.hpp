// SPDX-License-Identifier: MIT
// Kernels that come as source. NVRTC is loaded when the first does.
#pragma once

#include "ptask/code.hpp"

namespace ptask::detail {

struct Image {
	std::string bytes, entry;
};

// For compute capability @architecture (90 for 9.0): machine code, or with @is_portable, PTX that
// later cards take too. Throws with the compiler's log, in which the source is called @file.
Image compile(const Kernel &kernel, const std::string &file, int architecture, bool is_portable);

} // namespace ptask::detail
