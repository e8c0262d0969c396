// SPDX-License-Identifier: MIT
// The resident kernel on the emulated device: one thread does the work of all lanes.
#include "device/kernel.h"

#include <atomic>

namespace rtgpu::plasma::emulated {
namespace {

Outcome answer_frames(const KernelArgs &args)
{
	Modes state{};
	Frame input;

	for (uint32_t frame = 0;; frame++) {
		const Tag tag = tag_for(frame, args.frames);
		const Arrival arrival = await_frame(args.input, tag, args.patience, input);

		if (arrival != Arrival::whole)
			return arrival == Arrival::aborted ? aborted : starved;
		if (tag == rest_tag)
			return finished;
		store_frame(args.output,
			    args.echoes ? input : respond(args.law, input, state).tagged(tag));
	}
}

} // namespace

void run(const KernelArgs &args)
{
	const Outcome outcome = answer_frames(args);

	// As a full barrier. Pairs with the acquire in Buffers::outcome().
	std::atomic_ref(*args.outcome).exchange(outcome);
	store_frame(args.output, Frame{}.tagged(outcome == finished ? rest_tag : abort_tag));
}

} // namespace rtgpu::plasma::emulated
