// SPDX-License-Identifier: MIT
#pragma once

#include <atomic>

namespace rtgpu::gesture {

// The whole command. Once @stop is set, it takes no more frames.
int run_command(int argc, char **argv, const std::atomic<bool> &stop);

} // namespace rtgpu::gesture
