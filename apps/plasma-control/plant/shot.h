// SPDX-License-Identifier: MIT
// A shot from the plant's side: digitizer and coils around the plasma.
#pragma once

#include "plant/protocol.h"

namespace rtgpu::plasma {

struct Wiring {
	Port *pinned;
	Port *mapped; // on the shot's GPU
	int socket;
};

// The plasma waits for each answer, so its course does not depend on how long that takes. Throws
// if one does not come, or differs from the reference.
Cycles play_shot(const Request &request, Wiring wiring);

} // namespace rtgpu::plasma
