// SPDX-License-Identifier: MIT
// Takes the place of the CUDA kernels in a build without nvcc.
#include "device/kernels.h"

namespace rtgpu::klt::cuda {

bool is_built()
{
	return false;
}

const char *track(const Frame &, void *)
{
	return "they were not built";
}

const char *select(const Frame &frame, void *stream)
{
	return track(frame, stream);
}

} // namespace rtgpu::klt::cuda
