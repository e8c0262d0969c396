// SPDX-License-Identifier: MIT
#pragma once

#include <algorithm>
#include <bit>

#include "ptask/template.hpp"

namespace ptask::detail {

// A thread for each point, in blocks of up to 256 whose rows are whole warps where they can be.
constexpr Geometry infer_geometry(Extent space)
{
	constexpr uint32_t threads = 256, warp = 32, deepest = 64;
	const auto fit = [](uint32_t size, uint32_t most) {
		return size >= most ? most : std::bit_ceil(size);
	};
	const auto cover = [](uint32_t size, uint32_t block) {
		return size / block + (size % block != 0);
	};
	Extent block;

	block.y = fit(space.y, threads / fit(space.x, warp));
	block.x = fit(space.x, threads / block.y);
	block.z = fit(space.z, std::min(threads / (block.x * block.y), deepest));
	return { { cover(space.x, block.x), cover(space.y, block.y), cover(space.z, block.z) },
		 block };
}

} // namespace ptask::detail
