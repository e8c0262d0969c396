// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "random_run.h"

#include <algorithm>

#include "token_model.h"

namespace {

// What a host knows of a task if it acts only on results and on the changed set.
struct Belief {
	bool waits = false;
	u32 effective = none;
	u64 deadline = 0;

	bool operator==(const Belief &) const = default;
};

Belief truth(const Cluster &cluster, u32 id)
{
	u32 effective = gpusync_effective(cluster, id);

	if (gpusync_place_of(cluster, id) == GPUSYNC_ABSENT)
		return {};
	return { gpusync_waits(cluster, id), effective, gpusync_deadline(cluster, effective) };
}

std::string follow_effects(const Cluster &cluster, const Event &event, int result,
			   std::vector<Belief> &beliefs)
{
	if (event.verb == Verb::add || event.verb == Verb::remove)
		beliefs[event.id] = truth(cluster, event.id);
	if (event.verb == Verb::request || event.verb == Verb::lock ||
	    event.verb == Verb::lock_group)
		beliefs[event.id].waits = result == GPUSYNC_WAITING;
	if (result == GPUSYNC_OK && (event.verb == Verb::abort || event.verb == Verb::abort_lock))
		beliefs[event.id].waits = false;
	for (u32 id : cluster.changed()) {
		if (gpusync_place_of(cluster, id) == GPUSYNC_ABSENT)
			return "the changed set has an absent task";
		beliefs[id] = truth(cluster, id);
	}
	gpusync_changed_clear(cluster);
	for (u32 id = 0; id < beliefs.size(); id++) {
		if (beliefs[id] != truth(cluster, id))
			return "the changed set lacks task " + std::to_string(id);
	}
	return "";
}

void tell(TokenModel &model, const Event &event)
{
	if (event.verb == Verb::add)
		model.add(event.id, event.value, event.a);
	else if (event.verb == Verb::remove)
		model.remove(event.id);
	else if (event.verb == Verb::set_deadline)
		model.set_deadline(event.id, event.value);
	else if (event.verb == Verb::set_last_gpu)
		model.set_last_gpu(event.id, event.a);
	else if (event.verb == Verb::request)
		model.request(event.id);
	else if (event.verb == Verb::abort)
		model.abort(event.id);
	else if (event.verb == Verb::release)
		model.release(event.id);
}

void note_situation(const Cluster &cluster, const Event &event, Coverage &coverage)
{
	static const char *const places[] = { "absent", "idle", "PQ", "donor", "waiter", "holder" };
	const gpusync_params &params = cluster.params();

	if (event.id >= params.max_tasks)
		return;
	const gpusync_task &task = cluster.gs.tasks[event.id];
	std::string what = event.text();

	what = what.substr(0, what.find('(')) + " by ";
	if (task.claims[0].lock == none || task.claims[1].lock == none) {
		coverage[what + places[task.place]]++;
		return;
	}
	what += gpusync_waits(cluster, event.id) ? "waiting " : "";
	what += params.two_locks == GPUSYNC_TWO_LOCKS_GROUP ? "group" : "nest";
	what += params.engine_order == GPUSYNC_ORDER_FIFO ? ", FIFO" : ", ordered";
	coverage[what + (params.engine_depth > 1 ? ", deep" : "")]++;
}

} // namespace

std::string run_randomly(Generator &generator, const gpusync_config &config,
			 const RunOptions &options, Coverage &coverage)
{
	Cluster cluster(config);
	TokenModel model(config, cluster);
	std::vector<Belief> beliefs(config.params.max_tasks);

	auto make = [&](const Event &event) -> std::string {
		Image before = cluster.image();
		int result = event.send(cluster);

		if (result < 0)
			return cluster.matches(before) && !cluster.gs.log->count ?
				       "" :
				       "a refused event stored something";
		gpusync_undo_rollback(cluster.gs.log);
		if (!cluster.matches(before))
			return "the rollback did not restore the state";
		if (options.rehearse)
			options.rehearse(cluster, event);
		note_situation(cluster, event, coverage);

		event.send(cluster);
		std::string fault = cluster.finish(event.id);
		if (fault.empty())
			fault = follow_effects(cluster, event, result, beliefs);
		if (!fault.empty() || !options.with_model)
			return fault;
		tell(model, event);
		return model.difference();
	};

	for (u32 i = 0; i < options.events; i++) {
		Event event = generator.event(cluster);
		std::string fault = make(event);

		if (!fault.empty())
			return fault + ", at event " + std::to_string(i) + ": " + event.text();
	}
	u64 &fullest = coverage["percent of the log used"];
	fullest = std::max<u64>(fullest, 100 * cluster.most_stores / cluster.gs.log->capacity);
	return "";
}
