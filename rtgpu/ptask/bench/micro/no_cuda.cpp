// SPDX-License-Identifier: MIT
// What stands for cuda.cu in a build without nvcc.
#include <stdexcept>

#include "device.hpp"

namespace micro {

std::unique_ptr<Device> cuda_device()
{
	throw std::runtime_error(
		"this build has no CUDA kernels: run make with nvcc on PATH, or set "
		"LGPU_DEVICE=emulated");
}

decltype(ptask::Kernel::compiled) compiled_kernel(Op)
{
	return nullptr;
}

} // namespace micro
