// SPDX-License-Identifier: MIT
// What the controller and the plant's process say over their socket, between shots. Each Request
// gets a Reply. The plant ends when the socket closes.
#pragma once

#include "core/bus.h"
#include "core/shot.h"

#include <cstddef>

namespace rtgpu::plasma {

// Around the cycles go two empty frames that are not timed: the first waits for the kernel to
// start, and the last ends it.
constexpr uint32_t frames_of(uint32_t cycles)
{
	return cycles + 2;
}

struct Request {
	// A buffer follows the first two, from lgpu_buffer_send().
	enum Kind { take_pinned, take_mapped, fire } kind;
	int gpu;
	int scheme; // its index
	Setting setting;
	uint32_t cycles;
	bool echoes;
	Patience patience;
};

// That of a good shot is followed by its Cycles.
struct Reply {
	char failure[256]; // empty if all went well
};

// False if the other side has gone.
bool send_all(int socket, const void *data, size_t size);
bool receive_all(int socket, void *data, size_t size);
// Whether something has come within @timeout_ms, or the other side has gone.
bool has_news(int socket, int timeout_ms);

} // namespace rtgpu::plasma
