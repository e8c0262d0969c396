// SPDX-License-Identifier: MIT
// A CPU's access to frames that a card, a copy engine or another process reads or writes meanwhile.
#pragma once

#include "core/frame.h"

namespace rtgpu::plasma {

// Word by word. Nothing orders the words: their tags say which belong together.
Frame load_frame(const Frame *shared);
void store_frame(Frame *shared, const Frame &frame);

enum class Arrival { pending, whole, aborted };

Arrival arrival_of(const Frame &frame, Tag tag);

// How a CPU waits for a frame.
struct Patience {
	uint64_t spin_ns; // without a pause; then it sleeps between looks
	uint64_t limit_ns;
};

class Wait {
public:
	explicit Wait(Patience given) : patience(given) {}

	// Between two looks. False once the limit has passed.
	bool pause();
	bool has_slept() const { return slept; }

private:
	Patience patience;
	uint64_t since_ns = 0;
	bool slept = false;
};

// Looks until @frame has arrived from host memory. Still pending if @patience ran out.
Arrival await_frame(const Frame *shared, Tag tag, Patience patience, Frame &frame);

} // namespace rtgpu::plasma
