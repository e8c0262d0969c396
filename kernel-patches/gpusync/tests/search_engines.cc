// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The core itself says which events are legal: every one is tried, and the refused ones are passed
 * over. The highest task can also drop below all others and come back, which moves it in the
 * queues.
 */
#include <algorithm>

#include "frontier.h"

namespace {

struct Nothing {};

constexpr u64 lowest_deadline = 100;

std::string key_of(const Cluster &cluster)
{
	std::string key(1, char(gpusync_deadline(cluster, 0)));

	for (u32 lock = 0; lock < cluster.gs.state->nr_locks; lock++) {
		Ids waiters = cluster.waiters(lock);

		if (cluster.params().engine_order == GPUSYNC_ORDER_PRIORITY)
			std::sort(waiters.begin(), waiters.end()); // arrival no longer matters
		for (const Ids &ids : { cluster.owners(lock), waiters }) {
			key.append(ids.begin(), ids.end());
			key += '|';
		}
	}
	return key;
}

std::vector<Event> candidates(const gpusync_config &config, const EngineSearch &search)
{
	std::vector<Event> events = { { Verb::set_deadline, 0, 0 },
				      { Verb::set_deadline, 0, lowest_deadline } };

	for (u32 id = 0; id < search.migrations.size(); id++) {
		u32 source = config.engines[search.migrations[id].first].outbound;
		u32 destination = config.engines[search.migrations[id].second].inbound;

		for (u32 lock : { source, destination }) {
			events.push_back({ Verb::lock, id, 0, lock });
			events.push_back({ Verb::unlock, id, 0, lock });
		}
		events.push_back({ Verb::lock_group, id, 0, source, destination });
		events.push_back({ Verb::abort_lock, id });
		events.push_back({ Verb::unlock_all, id });
	}
	return events;
}

} // namespace

SearchResult search_engines(const EngineSearch &search)
{
	u32 tasks = search.migrations.size();
	gpusync_config config;

	gpusync_config_init(&config, tasks, tasks, 3, tasks, search.copy_engines);
	config.params.engine_order = search.engine_order;
	config.params.two_locks = search.two_locks;
	config.params.engine_depth = search.depth;
	Cluster cluster(config);
	for (u32 id = 0; id < tasks; id++) {
		cluster.add(id, id, search.migrations[id].second);
		cluster.move_state(id, search.migrations[id].first);
		cluster.request(id);
	}

	std::vector<Event> events = candidates(config, search);
	Frontier<Nothing> frontier(cluster);
	for (frontier.offer(key_of(cluster), {}); frontier.advance();) {
		for (const Event &event : events) {
			if (!frontier.make(event))
				continue;
			frontier.offer(key_of(cluster), {});
			frontier.rewind();
		}
	}
	return frontier.result;
}
