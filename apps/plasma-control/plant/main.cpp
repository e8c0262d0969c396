// SPDX-License-Identifier: MIT
// plasma-plant: the process that plays digitizer and coils for plasma-control, whose socket is its
// standard input. Like a device's driver it is no task, takes no lock, and never loads CUDA.
#include "app_main.h"
#include "plant/shot.h"

#include <litmus_gpu_io.h>

#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>

#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace rtgpu::plasma {
namespace {

constexpr int controller = STDIN_FILENO;

struct MappingCloser {
	void operator()(lgpu_mapping *mapping) const { lgpu_mapping_close(mapping); }
};
using Mapping = std::unique_ptr<lgpu_mapping, MappingCloser>;

Mapping receive_mapping()
{
	lgpu_mapping *mapping = nullptr;

	if (lgpu_mapping_receive(&mapping, controller))
		throw std::runtime_error(lgpu_last_error());
	return Mapping(mapping);
}

Port *port_of(const Mapping &mapping)
{
	return mapping ? static_cast<Port *>(lgpu_mapping_address(mapping.get())) : nullptr;
}

void serve()
{
	Mapping pinned;
	std::map<int, Mapping> mapped; // by GPU

	for (Request request; receive_all(controller, &request, sizeof(request));) {
		Reply reply{};
		Cycles cycles;

		try {
			if (request.kind == Request::take_pinned)
				pinned = receive_mapping();
			else if (request.kind == Request::take_mapped)
				mapped[request.gpu] = receive_mapping();
			else
				cycles = play_shot(request,
						   { port_of(pinned), port_of(mapped[request.gpu]),
						     controller });
		} catch (const std::exception &error) {
			std::snprintf(reply.failure, sizeof(reply.failure), "%s", error.what());
		}
		if (!send_all(controller, &reply, sizeof(reply)) ||
		    !send_all(controller, cycles.data(), cycles.size() * sizeof(Cycle)))
			return;
	}
}

} // namespace
} // namespace rtgpu::plasma

int main()
{
	struct stat input {};

	if (fstat(rtgpu::plasma::controller, &input) || !S_ISSOCK(input.st_mode)) {
		std::fputs("plasma-plant: only plasma-control starts this program\n", stderr);
		return rtgpu::exit_bad_input;
	}
	prctl(PR_SET_TIMERSLACK, 1); // or else each nap is 50 us longer
	rtgpu::plasma::serve();
	return rtgpu::exit_done;
}
