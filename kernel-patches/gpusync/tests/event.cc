// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "event.h"

int Event::send(const gpusync *gs) const
{
	switch (verb) {
	case Verb::add:
		return gpusync_task_add(gs, id, value, a);
	case Verb::remove:
		return gpusync_task_remove(gs, id);
	case Verb::set_deadline:
		return gpusync_task_set_deadline(gs, id, value);
	case Verb::set_last_gpu:
		return gpusync_task_set_last_gpu(gs, id, a);
	case Verb::request:
		return gpusync_token_request(gs, id);
	case Verb::abort:
		return gpusync_token_abort(gs, id);
	case Verb::release:
		return gpusync_token_release(gs, id, value);
	case Verb::lock:
		return gpusync_engine_request(gs, id, a);
	case Verb::lock_group:
		return gpusync_engine_request_group(gs, id, a, b);
	case Verb::abort_lock:
		return gpusync_engine_abort(gs, id);
	case Verb::unlock:
		return gpusync_engine_release(gs, id, a);
	default:
		return gpusync_engine_release_all(gs, id);
	}
}

std::string Event::text() const
{
	static const char *const names[] = {
		"add",	   "remove", "set_deadline", "set_last_gpu", "request", "abort",
		"release", "lock",   "lock_group",   "abort_lock",   "unlock",	"unlock_all",
	};
	std::string words = names[static_cast<int>(verb)];

	words.append("(").append(std::to_string(id));
	for (u64 argument : { value ? value : none, u64{ a }, u64{ b } }) {
		if (argument != none)
			words.append(", ").append(std::to_string(argument));
	}
	return words + ")";
}

gpusync_config Generator::config()
{
	u32 tasks = 2 + below(percent(80) ? 20 : 70);
	u32 cpus = 1 + below(12);
	u32 gpus = 1 + below(5);
	u32 tokens_per_gpu = 1 + below(percent(80) ? 4 : 40);
	gpusync_config config;

	crowded_ = percent(35);
	if (crowded_) {
		tasks = 8 + below(20);
		gpus = 2 + below(3);
		tokens_per_gpu = 4 + below(4);
	}
	gpusync_config_init(&config, tasks, cpus, gpus, tokens_per_gpu, 1 + below(2));
	config.params.max_queued = crowded_ || percent(50) ? 0 : 1 + below(tasks);
	config.params.affinity = below(2);
	config.params.engine_order = below(2);
	config.params.two_locks = below(2);
	config.params.engine_depth = percent(60) ? 1 : 2 + below(2);
	config.params.predictor = below(2);
	pinned_percent_ = percent(50) ? 0 : below(100);
	if (percent(25)) { // two partitions to a card
		for (u32 gpu = 1; gpu < gpus; gpu += 2) {
			config.engines[gpu].inbound = config.engines[gpu - 1].inbound;
			config.engines[gpu].outbound = config.engines[gpu - 1].outbound;
		}
	}
	for (u32 from = 0; from < gpus; from++) {
		for (u32 to = 0; to < gpus; to++)
			config.distance[from][to] = from == to ? 0 : below(GPUSYNC_DISTANCES);
	}
	return config;
}

// Few enough values for ties, and the two extremes.
u64 Generator::deadline(const Cluster &cluster)
{
	return percent(3) ? ~0ULL : below(3 * cluster.params().max_tasks);
}

Event Generator::anything(const Cluster &cluster)
{
	u32 locks = cluster.gs.state->nr_locks;

	return { static_cast<Verb>(below(static_cast<u32>(Verb::count))),
		 below(cluster.params().max_tasks + 1), deadline(cluster),
		 percent(90) ? below(locks + 1) : none, percent(90) ? below(locks + 1) : none };
}

Event Generator::of_holder(const Cluster &cluster, u32 id)
{
	const gpusync_engines &own = *gpusync_gpu_engines(cluster, gpusync_gpu_of(cluster, id));
	u32 last = gpusync_last_gpu(cluster, id);
	u32 source = last == none ? own.outbound : gpusync_gpu_engines(cluster, last)->outbound;
	u32 held = gpusync_owned_lock(cluster, id, 0), inbound = own.inbound;
	bool nests = cluster.params().two_locks == GPUSYNC_TWO_LOCKS_NESTED;

	if (held == none)
		held = gpusync_owned_lock(cluster, id, 1);
	if (held != none && nests && (held == source || held == inbound) && percent(60))
		return { Verb::lock, id, 0, held == source ? inbound : source };
	if (held != none)
		return { percent(50) ? Verb::unlock : Verb::unlock_all, id, 0, held };
	if (percent(crowded_ && source != own.outbound ? 5 : 30))
		return { Verb::release, id, percent(10) ? GPUSYNC_NO_SAMPLE : below(40) };
	if (percent(crowded_ ? 20 : 50)) {
		const u32 locks[] = { own.execution, inbound, own.outbound, source };

		return { Verb::lock, id, 0, locks[below(4)] };
	}
	if (nests ? gpusync_lock_precedes(cluster, inbound, source) : percent(50))
		std::swap(source, inbound);
	return { nests ? Verb::lock : Verb::lock_group, id, 0, source, inbound };
}

Event Generator::of_task(const Cluster &cluster, u32 id)
{
	u32 gpu = below(cluster.params().gpus);

	if (gpusync_place_of(cluster, id) == GPUSYNC_ABSENT)
		return { Verb::add, id, deadline(cluster), percent(pinned_percent_) ? gpu : none };
	if (percent(gpusync_waits(cluster, id) ? 15 : 1))
		return { Verb::remove, id };
	if (percent(gpusync_waits(cluster, id) ? 30 : 8))
		return { Verb::set_deadline, id, deadline(cluster) };
	if (gpusync_waits(cluster, id))
		return { gpusync_holds_token(cluster, id) ? Verb::abort_lock : Verb::abort, id };
	if (gpusync_holds_token(cluster, id))
		return of_holder(cluster, id);
	return percent(crowded_ ? 60 : 30) ? Event{ Verb::set_last_gpu, id, 0, gpu } :
					     Event{ Verb::request, id };
}

Event Generator::event(const Cluster &cluster)
{
	u32 id = below(cluster.params().max_tasks);

	if (percent(5))
		return anything(cluster);
	// Most waiters are left to wait, or no queue would grow.
	while (gpusync_waits(cluster, id) && percent(85))
		id = below(cluster.params().max_tasks);
	return of_task(cluster, id);
}
