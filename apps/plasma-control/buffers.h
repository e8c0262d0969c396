// SPDX-License-Identifier: MIT
// A Port in each kind of memory that the schemes use. Only the owner's thread may copy them.
#pragma once

#include "plant_process.h"

#include <handles.h>

#include <span>

namespace rtgpu::plasma {

using Schemes = std::span<const Scheme *const>;

class Buffers {
public:
	// Shares them with @plant. A host that cannot map device memory is no failure yet.
	Buffers(const bench::Task &owner, Schemes wanted, PlantProcess &plant);

	// The library's reason why there is no mapped buffer, or empty.
	const std::string &why_unmapped() const { return mapping_error; }
	lgpu_buffer *in(Memory memory) const { return buffers[int(memory)]; }
	Port *for_kernel(Memory memory, int gpu) const;
	Port *pinned() const { return pinned_port; }

	Outcome outcome() const;
	void clear_outcome() const;
	// Ends the kernel, for good. The plant must have ceased to write.
	void abort(int gpu) const;

private:
	lgpu_buffer *buffers[3] = {};
	Port *pinned_port = nullptr;
	std::string mapping_error;
};

} // namespace rtgpu::plasma
