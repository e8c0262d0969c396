/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Breadth-first searches of every state that a small cluster can reach, checking each event. */
#ifndef GPUSYNC_TESTS_SEARCH_H
#define GPUSYNC_TESTS_SEARCH_H

#include "cluster.h"

struct SearchResult {
	u64 states = 0;
	std::string violation; // with a shortest way to it
	u32 blocking = 0; // the most holds for which an unpinned request was pi-blocked
	u32 pinned_blocking = 0;
};

// Any number of jobs over time, each with any rank among the others.
struct TokenSearch {
	u32 cpus, gpus, tokens_per_gpu;
	u32 requests; // at once
	u32 max_queued = 0;
	bool any_queue = false; // H1, with estimates that can steer a request to any GPU
	bool pins = false; // to GPU 0
	bool donor_aborts = false; // A3; the other aborts are always tried
	bool deadline_changes = false; // A5; blocking is then not measured
};

SearchResult search_tokens(const TokenSearch &search);

// Holders that each migrate between two GPUs, and make every engine event that they may.
struct EngineSearch {
	u32 copy_engines, engine_order, two_locks, depth;
	std::vector<std::pair<u32, u32>> migrations; // from, to; highest priority first
};

SearchResult search_engines(const EngineSearch &search);

#endif
