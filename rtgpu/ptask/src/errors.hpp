// SPDX-License-Identifier: MIT
#pragma once

#include <cerrno>

#include <litmus_gpu.h>

#include "ptask/block.hpp"

namespace ptask::detail {

[[noreturn]] inline void refuse(const std::string &cause)
{
	throw Error(EINVAL, cause);
}

// Of this thread's latest call to liblitmus-gpu, whose own error numbers are no errno.
inline Error library_error(int result, const std::string &context)
{
	return { -result >= LGPU_ENOTOKEN ? EIO : -result, context + ": " + lgpu_last_error() };
}

inline void check(int result, const char *context)
{
	if (result < 0)
		throw library_error(result, context);
}

} // namespace ptask::detail
