// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The search measures pi-blocking against an adversary, which may watch any request from the moment
 * that it is made. Time passes in ticks of Lmax, and only while the watched request is pi-blocked.
 * In a tick, a holder at or above the watched priority has a CPU (fewer than m jobs are higher, and
 * I5), so it is spent and must release before the next. Every other holder may be starved for ever.
 * Jobs without a request are left out, as they could only make the watched one less blocked.
 */
#include <algorithm>
#include <stdexcept>

#include "frontier.h"

namespace {

constexpr u32 tick_limit = 12; // with donor aborts nothing else would end the search

struct Watch {
	u32 id = none;
	u32 ticks = 0;
	u32 spent = 0; // a bit for each holder
};

gpusync_config configure(const TokenSearch &search)
{
	gpusync_config config =
		plain_config(search.requests, search.cpus, search.gpus, search.tokens_per_gpu);

	config.params.max_queued = search.max_queued;
	config.params.affinity = search.any_queue;
	for (u32 from = 0; from < search.gpus; from++) {
		for (u32 to = 0; to < search.gpus; to++)
			config.distance[from][to] = from != to;
	}
	return config;
}

class Searcher {
public:
	explicit Searcher(const TokenSearch &search)
		: search_(search), cluster_(configure(search)), frontier_(cluster_)
	{
	}

	SearchResult run()
	{
		for (offer({}); frontier_.advance();) {
			Ids requests = ranking();

			tick(requests);
			arrive(requests);
			for (u32 id : requests) {
				depart(id);
				if (search_.deadline_changes)
					change_deadline(id, requests);
			}
		}
		return frontier_.result;
	}

private:
	// A task exists only while it has a request.
	Ids ranking() const
	{
		Ids ids;

		for (u32 id = 0; id < search_.requests; id++) {
			if (gpusync_place_of(cluster_, id) != GPUSYNC_ABSENT)
				ids.push_back(id);
		}
		std::sort(ids.begin(), ids.end(),
			  [this](u32 a, u32 b) { return gpusync_outranks(cluster_, a, b); });
		return ids;
	}

	// The key names requests by rank, so states that differ only in ids and deadlines are one.
	void offer(Watch watch)
	{
		Ids ids = ranking();
		auto rank = [&](u32 id) {
			return std::find(ids.begin(), ids.end(), id) - ids.begin();
		};

		if (watch.id != none && !gpusync_waits(cluster_, watch.id))
			watch = {};
		std::string key = { char(rank(watch.id)), char(watch.ticks) };
		for (u32 id : ids) {
			const gpusync_task &task = cluster_.gs.tasks[id];
			u32 ahead = gpusync_node_task(task.links[GPUSYNC_CLAIMS].prev);

			key += { char(task.place),
				 char(rank(task.partner)),
				 char(task.last_gpu),
				 char(task.pinned_gpu),
				 char(watch.spent >> id & 1),
				 char(rank(ahead)),
				 char(gpusync_token_of(cluster_, id)) };
		}
		frontier_.offer(std::move(key), watch);
	}

	void tick(const Ids &requests)
	{
		Watch watch = frontier_.rewind();
		size_t higher =
			std::find(requests.begin(), requests.end(), watch.id) - requests.begin();

		if (watch.id == none || watch.spent || higher >= search_.cpus ||
		    watch.ticks == tick_limit)
			return;
		for (u32 id : requests) {
			if (gpusync_holds_token(cluster_, id) &&
			    !gpusync_outranks(cluster_, watch.id, gpusync_effective(cluster_, id)))
				watch.spent |= 1U << id;
		}
		u32 &worst = cluster_.gs.tasks[watch.id].pinned_gpu == none ?
				     frontier_.result.blocking :
				     frontier_.result.pinned_blocking;
		worst = std::max(worst, ++watch.ticks);
		offer(watch);
	}

	// One deadline in each gap that the present ones leave.
	std::vector<u64> gaps(const Ids &requests)
	{
		std::vector<u64> deadlines;
		u64 low = 0;

		frontier_.rewind();
		for (size_t i = 0; i <= requests.size(); i++) {
			u64 high = i < requests.size() ? gpusync_deadline(cluster_, requests[i]) :
							 ~0ULL;

			if (high - low < 2)
				throw std::runtime_error("the search has run out of deadlines");
			deadlines.push_back(low + (high - low) / 2);
			low = high;
		}
		return deadlines;
	}

	void request(u32 id, u64 deadline, u32 pinned_gpu, u32 last_gpu)
	{
		Watch watch = frontier_.rewind();

		frontier_.make({ Verb::add, id, deadline, pinned_gpu });
		if (last_gpu != none) {
			// Moving costs more than any queue, so H1 takes its last GPU if that has
			// room.
			frontier_.make({ Verb::set_last_gpu, id, 0, last_gpu });
			cluster_.gs.tasks[id].estimators[1].estimate_ns = 1000;
		}
		if (!frontier_.make({ Verb::request, id }))
			return;
		offer(watch);
		if (watch.id == none && !search_.deadline_changes)
			offer({ .id = id });
	}

	void arrive(const Ids &requests)
	{
		u32 id = 0;

		if (requests.size() == search_.requests)
			return;
		while (std::find(requests.begin(), requests.end(), id) != requests.end())
			id++;
		for (u64 deadline : gaps(requests)) {
			if (search_.pins)
				request(id, deadline, 0, none);
			for (u32 gpu = 0; gpu < (search_.any_queue ? search_.gpus : 1); gpu++)
				request(id, deadline, none, search_.any_queue ? gpu : none);
		}
	}

	void depart(u32 id)
	{
		Watch watch = frontier_.rewind();
		Verb verb = gpusync_holds_token(cluster_, id) ? Verb::release : Verb::abort;

		if (gpusync_place_of(cluster_, id) == GPUSYNC_DONOR && !search_.donor_aborts)
			return;
		watch.spent &= ~(1U << id);
		if (frontier_.make({ verb, id, GPUSYNC_NO_SAMPLE }) &&
		    frontier_.make({ Verb::remove, id }))
			offer(watch);
	}

	void change_deadline(u32 id, const Ids &requests)
	{
		for (u64 deadline : gaps(requests)) {
			frontier_.rewind();
			if (frontier_.make({ Verb::set_deadline, id, deadline }))
				offer({});
		}
	}

	const TokenSearch &search_;
	Cluster cluster_;
	Frontier<Watch> frontier_;
};

} // namespace

SearchResult search_tokens(const TokenSearch &search)
{
	return Searcher(search).run();
}
