// SPDX-License-Identifier: MIT
// Puts device_test.cpp on a card.
#include <litmus_gpu.h>

namespace rtgpu::cryptfs {

extern const lgpu_device device_under_test = LGPU_DEVICE_CUDA;

} // namespace rtgpu::cryptfs
