// SPDX-License-Identifier: MIT
#pragma once

#include <stdexcept>

namespace rtgpu::plasma {

// The user can cure this. The message names the place, the cause and the cure.
struct BadInput : std::runtime_error {
	using std::runtime_error::runtime_error;
};

} // namespace rtgpu::plasma
