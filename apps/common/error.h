// SPDX-License-Identifier: MIT
#pragma once

#include <stdexcept>
#include <string>
#include <system_error>

namespace rtgpu {

// The user can cure this. The message names the place, the cause and the cure.
struct BadInput : std::runtime_error {
	using std::runtime_error::runtime_error;
};

// The input was good, but the run failed.
struct Failure : std::runtime_error {
	using std::runtime_error::runtime_error;
};

inline std::string describe_errno(int error)
{
	return std::generic_category().message(error);
}

} // namespace rtgpu
