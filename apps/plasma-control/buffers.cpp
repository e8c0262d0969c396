// SPDX-License-Identifier: MIT
#include "buffers.h"

#include <litmus_gpu_io.h>

#include <algorithm>

namespace rtgpu::plasma {

Buffers::Buffers(const bench::Task &owner, Schemes wanted, PlantProcess &plant)
{
	lgpu_buffer *&mapped = buffers[int(Memory::mapped)];

	buffers[int(Memory::pinned)] = owner.buffer(sizeof(Port), LGPU_BUFFER_HPIN);
	if (std::ranges::any_of(wanted, &Scheme::copies_in))
		buffers[int(Memory::device)] = owner.buffer(sizeof(Port));
	// Dmap and DmapH differ only in how the output is read, and Dmap's is read by the plant.
	if (std::ranges::any_of(wanted, &Scheme::needs_mapping)) {
		const int error =
			lgpu_buffer_create(owner, &mapped, sizeof(Port), LGPU_BUFFER_DMAPH);

		if (error == -LGPU_ENOMAPPING)
			mapping_error = lgpu_last_error();
		else
			bench::check(error);
	}

	// The token may pick any GPU of the task's. Pinned memory is one for all.
	for (int gpu = 0; gpu < LGPU_MAX_GPUS; gpu++) {
		void *host = lgpu_buffer_host_address(in(Memory::pinned), gpu);

		if (host && !pinned_port) {
			pinned_port = static_cast<Port *>(host);
			plant.share(Request::take_pinned, owner, in(Memory::pinned), gpu);
		}
		if (host && mapped)
			plant.share(Request::take_mapped, owner, mapped, gpu);
	}
}

Port *Buffers::for_kernel(Memory memory, int gpu) const
{
	return static_cast<Port *>(lgpu_buffer_address(in(memory), gpu));
}

Outcome Buffers::outcome() const
{
	return Outcome(std::atomic_ref(pinned_port->outcome).load(std::memory_order_acquire));
}

void Buffers::clear_outcome() const
{
	std::atomic_ref(pinned_port->outcome).store(running);
}

void Buffers::abort(int gpu) const
{
	const Frame frame = Frame{}.tagged(abort_tag);

	store_frame(&pinned_port->input, frame); // under H+D the copier passes it on
	if (void *mapped = lgpu_buffer_host_address(in(Memory::mapped), gpu))
		lgpu_mapped_write(&static_cast<Port *>(mapped)->input, &frame, sizeof(frame));
}

} // namespace rtgpu::plasma
