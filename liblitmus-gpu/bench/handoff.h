// SPDX-License-Identifier: MIT
#pragma once

#include "result.h"

namespace bench {

// From just before a lock's owner unlocks until its more urgent waiter, which was asleep, runs.
struct Handoffs {
	Samples engine_ns;
	Samples pi_mutex_ns; // the same two threads, turn about with the engine lock
};

Handoffs measure_handoffs(int rounds, bool on_one_cpu);

} // namespace bench
