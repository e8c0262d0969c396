// SPDX-License-Identifier: MIT
#include "core/bus.h"

#include <litmus_gpu.h>

#include <ctime>

namespace rtgpu::plasma {

// The race with a copy engine is the protocol, and the emulated one is a memcpy().
__attribute__((no_sanitize("thread"))) Frame load_frame(const Frame *shared)
{
	const volatile Word *words = shared->words;
	Frame frame;

	for (int lane = 0; lane < lanes; lane++)
		frame.words[lane] = words[lane];
	return frame;
}

__attribute__((no_sanitize("thread"))) void store_frame(Frame *shared, const Frame &frame)
{
	volatile Word *words = shared->words;

	for (int lane = 0; lane < lanes; lane++)
		words[lane] = frame.words[lane];
}

Arrival arrival_of(const Frame &frame, Tag tag)
{
	bool is_whole = true, is_aborted = false;

	for (const Word word : frame.words) {
		is_whole &= tag_of(word) == tag;
		is_aborted |= tag_of(word) == abort_tag;
	}
	return is_aborted ? Arrival::aborted : is_whole ? Arrival::whole : Arrival::pending;
}

bool Wait::pause()
{
	const uint64_t now_ns = lgpu_now_ns();

	if (!since_ns)
		since_ns = now_ns;
	if (now_ns - since_ns >= patience.limit_ns)
		return false;
	// Not sched_yield(), which gives a busy neighbour a whole time slice, and under SCHED_FIFO
	// gives the other side nothing.
	if (now_ns - since_ns >= patience.spin_ns) {
		constexpr timespec nap = { 0, 20'000 };

		nanosleep(&nap, nullptr);
		slept = true;
	}
	return true;
}

Arrival await_frame(const Frame *shared, Tag tag, Patience patience, Frame &frame)
{
	for (Wait wait(patience);;) {
		frame = load_frame(shared);
		const Arrival arrival = arrival_of(frame, tag);
		if (arrival != Arrival::pending || !wait.pause())
			return arrival;
	}
}

} // namespace rtgpu::plasma
