/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* An event as a value, and a seeded source of configurations and events. */
#ifndef GPUSYNC_TESTS_EVENT_H
#define GPUSYNC_TESTS_EVENT_H

#include <random>

#include "cluster.h"

enum class Verb {
	add, // value: deadline; a: pinned GPU
	remove,
	set_deadline, // value
	set_last_gpu, // a
	request,
	abort,
	release, // value: sample
	lock, // a
	lock_group, // a, b
	abort_lock,
	unlock, // a
	unlock_all,
	count,
};

struct Event {
	Verb verb;
	u32 id;
	u64 value = 0;
	u32 a = none, b = none;

	int send(const gpusync *gs) const;
	std::string text() const;
};

class Generator {
public:
	explicit Generator(u64 seed) : random_(seed) {}

	// A small cluster, with every option drawn at random.
	gpusync_config config();
	// Mostly an event that fits the state of its task; now and then any event at all.
	Event event(const Cluster &cluster);

private:
	u32 below(u32 limit) { return random_() % limit; }
	bool percent(u32 chance) { return below(100) < chance; }
	u64 deadline(const Cluster &cluster);
	Event anything(const Cluster &cluster);
	Event of_holder(const Cluster &cluster, u32 id);
	Event of_task(const Cluster &cluster, u32 id);

	std::mt19937_64 random_; // its output, unlike a distribution's, is the same everywhere
	u32 pinned_percent_ = 0;
	bool crowded_ = false; // many holders that migrate, so that copy locks are fought over
};

#endif
