// SPDX-License-Identifier: MIT
#pragma once

#include "stop.h"

namespace rtgpu::plasma {

// The whole command but for its signal handlers, so it can also be one thread of many. Once @stop
// is asked for it gives up the present shot, and writes those that are complete.
int run_command(int argc, char **argv, StopFlag &stop);

} // namespace rtgpu::plasma
