/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The token lock as docs/protocols.md words it, with a scan for every question. The invariants
 * allow many placements and steals; this says which one the rules choose.
 */
#ifndef GPUSYNC_TESTS_TOKEN_MODEL_H
#define GPUSYNC_TESTS_TOKEN_MODEL_H

#include <map>

#include "cluster.h"

class TokenModel {
public:
	// It takes estimates from `cluster`, and nothing else.
	TokenModel(const gpusync_config &config, const Cluster &cluster);

	void add(u32 id, u64 deadline, u32 pinned_gpu);
	void remove(u32 id);
	void set_deadline(u32 id, u64 deadline);
	void set_last_gpu(u32 id, u32 gpu) { tasks_.at(id).last_gpu = gpu; }
	void request(u32 id);
	void abort(u32 id);
	void release(u32 id);

	// Where the cluster differs from the model, or "".
	std::string difference() const;

private:
	struct Task {
		u64 deadline;
		u32 pinned_gpu;
		u32 last_gpu = none;
		bool requests = false;
		u32 token = GPUSYNC_NO_TOKEN; // of its FQ
		u32 donor = none;
		u64 charged_ns = 0;
	};

	bool above(u32 a, u32 b) const;
	bool is_queued(u32 id) const { return tasks_.at(id).token != GPUSYNC_NO_TOKEN; }
	bool holds(u32 id) const;
	u32 gpu_of(u32 token) const { return token % config_.params.gpus; }
	u32 distance(u32 id, u32 token) const;
	Ids ranking() const;
	Ids top() const;
	u32 donee_of(u32 id) const;
	void join(u32 id, u32 token);
	void leave(u32 id);
	void admit(u32 id);
	void steal(u32 freed);
	void pair_up();
	void withdraw(u32 id);

	const gpusync_config &config_;
	const Cluster &cluster_;
	u32 max_queued_, max_length_;
	std::map<u32, Task> tasks_;
	std::vector<Ids> queues_;
};

#endif
