// SPDX-License-Identifier: MIT
// A segment as a CUDA graph, whose edges are the segment's channels: one launch for all its
// kernels, and those that do not depend on each other run side by side.
#pragma once

#include "driver.hpp"
#include "model.hpp"

namespace ptask::detail {

class Fusion {
public:
	Fusion(const Segment &fused, void *in);

	// With the members' present arguments. False, with nothing launched, if the driver refuses.
	bool launch(void *stream);

private:
	using Handle = std::unique_ptr<void, int (*)(void *)>;

	// Setting a kernel's arguments costs about as much as fusing it saves. But the pools at a
	// graph's edge use their blocks in turn, so with a copy for each turn they stay the same.
	struct Copy {
		Handle executable{ nullptr, nullptr };
		std::vector<std::byte> arguments; // as last set
	};

	abi::KernelNode describe(const Node &member, void **arguments) const;
	void add(const Node &member);

	const Segment &segment;
	void *const context;
	Handle graph{ nullptr, nullptr };
	std::vector<void *> kernel_nodes; // by member
	std::vector<Copy> copies;
	bool is_refused = false;
};

} // namespace ptask::detail
