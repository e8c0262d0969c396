// SPDX-License-Identifier: MIT
// A segment as a CUDA graph, whose edges are the segment's channels: one launch for all its
// kernels, and those that do not depend on each other run side by side.
#pragma once

#include <array>

#include "driver.hpp"
#include "model.hpp"

namespace ptask::detail {

class Fusion {
public:
	Fusion(const Segment &fused, const Context &in);

	// With the members' present arguments. False, with nothing launched, if the driver refuses.
	bool launch(void *stream);

private:
	using Handle = std::unique_ptr<void, int (*)(void *)>;

	// Setting a kernel's arguments costs about as much as it saves. But the pools at a graph's
	// edge take turns among four blocks, so each of four copies meets the same ones again.
	struct Copy {
		Handle executable{ nullptr, nullptr };
		std::vector<std::byte> arguments; // as last set
	};

	abi::KernelNode describe(const Node &member, void **arguments) const;
	void add(const Node &member);

	const Segment &segment;
	const Context context;
	Handle graph{ nullptr, nullptr };
	std::vector<void *> kernel_nodes; // by member
	std::array<Copy, 4> copies;
	bool is_refused = false;
};

} // namespace ptask::detail
