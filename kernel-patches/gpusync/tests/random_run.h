/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Seeded random runs, in which every event is held against everything that can be checked. */
#ifndef GPUSYNC_TESTS_RANDOM_RUN_H
#define GPUSYNC_TESTS_RANDOM_RUN_H

#include <functional>
#include <map>

#include "event.h"

struct RunOptions {
	u32 events = 1000;
	bool with_model = true;
	// Sees each event before it is made, and must leave the state as it found it.
	std::function<void(Cluster &, const Event &)> rehearse = {};
};

// How often the runs met each kind of situation, so that a test can tell that they did.
using Coverage = std::map<std::string, u64>;

// Returns the first fault, or "".
std::string run_randomly(Generator &generator, const gpusync_config &config,
			 const RunOptions &options, Coverage &coverage);

#endif
