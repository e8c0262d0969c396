// SPDX-License-Identifier: MIT
// Takes the place of the CUDA kernel in a build without nvcc.
#include "device/kernel.h"

bool rtgpu::plasma::cuda::is_built()
{
	return false;
}

const char *rtgpu::plasma::cuda::launch(const KernelArgs &, void *)
{
	return "this build has none, as nvcc was not found; install CUDA 12 or later and build again, or give --device emulated";
}
