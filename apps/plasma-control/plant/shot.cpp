// SPDX-License-Identifier: MIT
#include "plant/shot.h"

#include "plant/plasma.h"

#include <litmus_gpu_io.h>

#include <algorithm>
#include <stdexcept>
#include <string>

namespace rtgpu::plasma {
namespace {

class Link {
public:
	Link(const Request &request, Wiring given)
		: wiring(given), scheme(schemes[request.scheme]), patience(request.patience)
	{
	}

	// Writes @input, and returns as soon as all of the answer has been seen.
	Frame exchange(const Frame &input) const
	{
		const Tag tag = tag_of(input.words[0]);

		write(input);
		for (Wait wait(patience);;) {
			const Frame output = read();
			const Arrival arrival = arrival_of(output, tag);

			if (arrival == Arrival::whole)
				return output;
			if (arrival == Arrival::aborted || !wait.pause() ||
			    (wait.has_slept() && has_news(wiring.socket, 0)))
				throw std::runtime_error("the kernel has stopped answering");
		}
	}

private:
	void write(const Frame &input) const
	{
		if (scheme.digitizer_writes == Memory::mapped)
			lgpu_mapped_write(&wiring.mapped->input, &input, sizeof(input));
		// Under DmapH this one only tells the copier that an answer is due.
		if (scheme.digitizer_writes == Memory::pinned || scheme.needs_copier())
			store_frame(&wiring.pinned->input, input);
	}

	Frame read() const
	{
		Frame output;

		if (scheme.coils_read == Memory::pinned)
			return load_frame(&wiring.pinned->output);
		lgpu_mapped_read(&output, &wiring.mapped->output, sizeof(output));
		return output;
	}

	const Wiring wiring;
	const Scheme &scheme;
	const Patience patience;
};

} // namespace

Cycles play_shot(const Request &request, Wiring wiring)
{
	const uint32_t frames = frames_of(request.cycles);
	const Link link(request, wiring);
	const Law law = design_law(request.setting);
	Modes reference{};
	Plasma plasma;
	Cycles cycles(request.cycles);

	link.exchange(Frame{}.tagged(tag_for(0, frames)));
	for (uint32_t cycle = 0; cycle < request.cycles; cycle++) {
		const Tag tag = tag_for(cycle + 1, frames);
		const Frame input = plasma.sense().tagged(tag);
		const uint64_t written_ns = lgpu_now_ns();
		const Frame output = link.exchange(input);

		cycles[cycle].time_ns = std::min<uint64_t>(lgpu_now_ns() - written_ns, UINT32_MAX);
		if (output != (request.echoes ? input : respond(law, input, reference).tagged(tag)))
			throw std::runtime_error("the outputs of cycle " + std::to_string(cycle) +
						 " differ from the CPU reference");
		plasma.advance(request.echoes ? Frame{} : output);
		cycles[cycle].amplitudes = plasma.amplitudes();
	}
	link.exchange(Frame{}.tagged(rest_tag));
	return cycles;
}

} // namespace rtgpu::plasma
