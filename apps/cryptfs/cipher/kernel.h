// SPDX-License-Identifier: MIT
#pragma once

#include "cipher/xts.h"

namespace rtgpu::cryptfs {

// Queues the CUDA kernel. Returns why it could not, or null.
const char *launch_xts(const Request &request, const Schedules *keys, Block *blocks, void *stream);

} // namespace rtgpu::cryptfs
