// SPDX-License-Identifier: MIT
// A stand-in for libcuda.so.1, with four cards that no test machine has. Its device memory is host
// memory. It is stricter than the driver: what that would quietly do in a slow or synchronous way,
// this records as a complaint. Work runs only when somebody waits for it, or for a flag behind it.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace standin {

constexpr int cards = 4;
constexpr size_t card_bytes = 1 << 30; // no allocation may be larger

// Cards 0 and 1 are peers, and so are 2 and 3.
constexpr bool are_peers(int a, int b)
{
	return a != b && a / 2 == b / 2;
}

constexpr int host = -1;
// The same library stands in for the Vulkan loader.
constexpr int unmappable_card = 3;
constexpr size_t mappable_bytes = 64 << 20;

struct Copy {
	int from, to; // a card, or host
	size_t bytes;
	unsigned int blocks = 0; // of the kernel that copies; 0: a copy engine does
};

struct Log {
	std::vector<Copy> copies;
	std::vector<std::string> complaints;
	int streams_created = 0;
	size_t most_queued = 0; // copies on one stream
	int live_objects = 0; // context references, streams, events, modules and allocations
};

// Returns the log, and starts a new one with the same live objects.
Log take_log();
// Called on the copying thread, when a copy is queued and again when it is carried out.
void observe_copies(std::function<void(const Copy &)> observer);
// Each copy then fails, as after a fault on the card. $STANDIN_COPIES makes it so after that many.
void set_faulty(bool faulty);
// The thread that the driver starts for itself.
int event_thread();

} // namespace standin
