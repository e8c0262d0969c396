/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A state with its undo log, as a host would keep them, and ways to look at it. */
#ifndef GPUSYNC_TESTS_CLUSTER_H
#define GPUSYNC_TESTS_CLUSTER_H

#include <memory>
#include <string>
#include <vector>

#include "gpusync_check.h"

using Ids = std::vector<u32>;
using Image = std::vector<u64>;

constexpr u32 none = GPUSYNC_NONE;

// Shortest-queue placement and one copy engine; otherwise the defaults.
gpusync_config plain_config(u32 tasks, u32 cpus, u32 gpus, u32 tokens_per_gpu = 1);

class Cluster {
public:
	explicit Cluster(const gpusync_config &config);
	Cluster(const Cluster &) = delete;
	Cluster &operator=(const Cluster &) = delete;

	operator const gpusync *() const { return &gs; }
	const gpusync_params &params() const { return gs.state->params; }

	// Ends an event of task `id`: commits and checks. Returns the violation, or "".
	std::string finish(u32 id);
	// The same for an event that must succeed. Throws on a violation; returns `result`.
	int done(u32 id, int result);

	// Checked events, for setting a scene. Each leaves only its own changed set.
	void add(u32 id, u64 deadline, u32 pinned_gpu = none);
	int request(u32 id);
	void release(u32 id, u64 sample_ns = GPUSYNC_NO_SAMPLE);
	void move_state(u32 id, u32 gpu);
	int lock(u32 id, u32 number);
	int lock_group(u32 id, u32 a, u32 b);
	void unlock(u32 id);

	Ids queue(u32 token) const;
	Ids owners(u32 number) const;
	Ids waiters(u32 number) const;
	Ids changed() const;

	Image image() const;
	bool matches(const Image &image) const;
	void restore(const Image &image);

	gpusync gs{};
	u32 most_stores = 0; // in any one event

private:
	Ids members(const gpusync_list &list) const;

	std::vector<u64> memory_; // the state, then the log
	size_t state_words_;
	std::unique_ptr<gpusync_history, decltype(&gpusync_history_destroy)> history_;
};

#endif
