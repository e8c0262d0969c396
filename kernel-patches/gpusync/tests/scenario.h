/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The worked scenarios S1 to S10, and a player for their notation.
 *
 * Jobs are named by their deadlines, which are their task ids too. "+n" requests a token, "-n"
 * releases it and "xn" aborts. "nE" and "nC1" lock GPU 0's execution engine and GPU 1's copy
 *engine, "nG" both copy engines as a group, and "nU" unlocks. A state reads
 *
 *	FQs, or the scenario's engine queues | donor>donee ... | PQ | task@priority ...
 *
 * In an engine queue a star marks an owner that is awake.
 */
#ifndef GPUSYNC_TESTS_SCENARIO_H
#define GPUSYNC_TESTS_SCENARIO_H

#include "cluster.h"

struct Row {
	const char *events;
	const char *state;
};

struct Scenario {
	const char *name;
	u32 cpus, gpus, tokens_per_gpu, max_queued;
	std::vector<Row> rows;
	Ids locks_shown = {};
	bool affinity = false;
	void (*prepare)(Cluster &) = nullptr;
};

struct Outcome {
	std::vector<std::string> states; // after each row, up to and including the first violation
	std::string violation;
};

const std::vector<Scenario> &scenarios();
Outcome play(const Scenario &scenario);

#endif
