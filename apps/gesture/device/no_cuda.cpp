// SPDX-License-Identifier: MIT
// Takes the place of the CUDA code in a build without nvcc, where Platform refuses a card.
#include "device/gpu.h"
#include "device/kernels.h"

#include <stdexcept>

namespace rtgpu::gesture {

constexpr const char *not_built = "the CUDA kernels were not built";

bool cuda::is_built()
{
	return false;
}

const char *cuda::transform(void *, const Projection &, const Depth *, RawCell *, bool)
{
	return not_built;
}

const char *cuda::filter(void *, Size, const RawCell *, const RawCell *, Cell *)
{
	return not_built;
}

std::unique_ptr<Gpu> open_plain_cuda()
{
	throw std::runtime_error(not_built);
}

} // namespace rtgpu::gesture
