// SPDX-License-Identifier: MIT
// An I/O scheme is a choice of where each side finds the frames. DMA joins two places that differ.
#pragma once

#include <iterator>

namespace rtgpu::plasma {

enum class Memory { pinned, mapped, device };

struct Scheme {
	const char *name;
	const char *key; // in a benchmark's figures
	Memory digitizer_writes, kernel_reads, kernel_writes, coils_read;

	bool copies_in() const { return digitizer_writes != kernel_reads; }
	bool copies_out() const { return kernel_writes != coils_read; }
	bool needs_copier() const { return copies_in() || copies_out(); }
	bool needs_mapping() const { return digitizer_writes == Memory::mapped; }
};

inline constexpr Scheme schemes[] = {
	{ "H+D", "hd", Memory::pinned, Memory::device, Memory::device, Memory::pinned },
	{ "Hpin", "hpin", Memory::pinned, Memory::pinned, Memory::pinned, Memory::pinned },
	{ "Dmap", "dmap", Memory::mapped, Memory::mapped, Memory::mapped, Memory::mapped },
	{ "DmapH", "dmaph", Memory::mapped, Memory::mapped, Memory::mapped, Memory::pinned },
	// Each side polls its own memory, so only posted writes cross the bus.
	{ "Dmap+Hpin", "dmap_hpin", Memory::mapped, Memory::mapped, Memory::pinned,
	  Memory::pinned },
};
inline constexpr const Scheme &hpin = schemes[1], &dmap_hpin = schemes[4];
inline constexpr const Scheme *all_schemes[] = { schemes, schemes + 1, schemes + 2, schemes + 3,
						 schemes + 4 };
static_assert(std::size(all_schemes) == std::size(schemes));

} // namespace rtgpu::plasma
