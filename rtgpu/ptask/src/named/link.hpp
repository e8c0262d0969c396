// SPDX-License-Identifier: MIT
// What the two ends of a named channel have in common. Each has a Store of the same memory.
//
// A block is here or away. While it is away this end holds one reference to it, so nothing here
// writes or reuses it. At first all are with the writer. The runtime's mutex guards that state.
#pragma once

#include <thread>

#include "dataflow.hpp"
#include "named/wire.hpp"

namespace ptask::detail::named {

class Link {
protected:
	Link(Core &runtime, std::string_view name) : core(runtime), title(describe_name(name)) {}

	static void begin_thread(const char *name);
	void adopt(Pool &shared, bool is_reader);
	uint32_t index_of(const Datablock &block) const;
	bool is_away(const Datablock &block) const { return away[index_of(block)]; }

	// The writer's. It takes a reference over, and gives the message to send.
	Message lend(Datablock &block);
	// False if the message makes no sense.
	bool take_back(const Message &free);

	// The reader's. The block and its reference, or null if the message makes no sense.
	Datablock *borrow(const Message &block);
	// Of the pool's first free block.
	void give_back(Lock &lock);

	// Gives up the references to all that are away.
	void write_off();
	// Of a wire that has brought no message, or a senseless one.
	Error broken(Wire::Event event, const char *other_end) const;

	Core &core;
	const std::string title;
	Wire wire;
	Pool *pool = nullptr;
	std::vector<bool> away;
	uint64_t gpus = 0; // on which both ends reach the pool
	std::thread receiver, sender;
};

} // namespace ptask::detail::named
