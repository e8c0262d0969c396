// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "cluster.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

gpusync_config plain_config(u32 tasks, u32 cpus, u32 gpus, u32 tokens_per_gpu)
{
	gpusync_config config;

	gpusync_config_init(&config, tasks, cpus, gpus, tokens_per_gpu, 1);
	config.params.affinity = 0;
	return config;
}

static int must(int result)
{
	if (result < 0)
		throw std::runtime_error(gpusync_strerror(result));
	return result;
}

Cluster::Cluster(const gpusync_config &config)
	: state_words_(gpusync_state_bytes(&config) / sizeof(u64)),
	  history_(nullptr, gpusync_history_destroy)
{
	u32 capacity = gpusync_undo_capacity(&config);

	memory_.resize(state_words_ + gpusync_undo_bytes(capacity) / sizeof(u64));
	auto *log = reinterpret_cast<gpusync_undo *>(&memory_[state_words_]);
	gpusync_undo_init(log, capacity);
	must(gpusync_init(memory_.data(), state_words_ * sizeof(u64), &config));
	must(gpusync_attach(&gs, memory_.data(), state_words_ * sizeof(u64), log));
	history_.reset(gpusync_history_create(&gs));
}

std::string Cluster::finish(u32 id)
{
	gpusync_violation violation;

	most_stores = std::max(most_stores, gs.log->count);
	gpusync_undo_commit(gs.log);
	if (gpusync_check(&gs, &violation))
		gpusync_check_event(history_.get(), &gs, id, &violation);
	return violation.text;
}

int Cluster::done(u32 id, int result)
{
	std::string violation = finish(id);

	if (!violation.empty())
		throw std::runtime_error(violation);
	return must(result);
}

void Cluster::add(u32 id, u64 deadline, u32 pinned_gpu)
{
	gpusync_changed_clear(&gs);
	done(id, gpusync_task_add(&gs, id, deadline, pinned_gpu));
}

int Cluster::request(u32 id)
{
	gpusync_changed_clear(&gs);
	return done(id, gpusync_token_request(&gs, id));
}

void Cluster::release(u32 id, u64 sample_ns)
{
	gpusync_changed_clear(&gs);
	done(id, gpusync_token_release(&gs, id, sample_ns));
}

void Cluster::move_state(u32 id, u32 gpu)
{
	gpusync_changed_clear(&gs);
	done(id, gpusync_task_set_last_gpu(&gs, id, gpu));
}

int Cluster::lock(u32 id, u32 number)
{
	gpusync_changed_clear(&gs);
	return done(id, gpusync_engine_request(&gs, id, number));
}

int Cluster::lock_group(u32 id, u32 a, u32 b)
{
	gpusync_changed_clear(&gs);
	return done(id, gpusync_engine_request_group(&gs, id, a, b));
}

void Cluster::unlock(u32 id)
{
	gpusync_changed_clear(&gs);
	done(id, gpusync_engine_release_all(&gs, id));
}

Ids Cluster::members(const gpusync_list &list) const
{
	Ids ids;

	for (u32 node = list.head; node != none;) {
		ids.push_back(gpusync_node_task(node));
		node = gs.tasks[ids.back()].links[gpusync_node_link(node)].next;
	}
	return ids;
}

Ids Cluster::queue(u32 token) const
{
	u32 gpu = token % params().gpus, slot = token / params().gpus;

	return members(gs.queues[gpu * params().tokens_per_gpu + slot].requests);
}

Ids Cluster::owners(u32 number) const
{
	return members(gs.locks[number].owners);
}

Ids Cluster::waiters(u32 number) const
{
	return members(gs.locks[number].waiters);
}

Ids Cluster::changed() const
{
	Ids ids;
	u32 id;

	gpusync_for_each_changed(&gs, id)
		ids.push_back(id);
	return ids;
}

Image Cluster::image() const
{
	return { memory_.data(), memory_.data() + state_words_ };
}

bool Cluster::matches(const Image &image) const
{
	return std::memcmp(image.data(), memory_.data(), state_words_ * sizeof(u64)) == 0;
}

void Cluster::restore(const Image &image)
{
	std::copy(image.begin(), image.end(), memory_.begin());
	gpusync_undo_commit(gs.log);
	history_.reset(gpusync_history_create(&gs));
}
