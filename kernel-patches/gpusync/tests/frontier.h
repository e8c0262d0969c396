/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The bookkeeping of a breadth-first search. `Extra` is what it tracks beside the core's state. */
#ifndef GPUSYNC_TESTS_FRONTIER_H
#define GPUSYNC_TESTS_FRONTIER_H

#include <deque>
#include <unordered_set>

#include "event.h"
#include "search.h"

template <typename Extra>
class Frontier {
public:
	explicit Frontier(Cluster &cluster) : cluster_(cluster) {}

	// Keeps the cluster's present state for later, unless one with this key has been seen.
	void offer(std::string key, const Extra &extra)
	{
		if (!seen_.insert(std::move(key)).second)
			return;
		steps_.push_back({ current_.step, made_ });
		open_.push_back({ cluster_.image(), extra, steps_.size() - 1 });
		result.states++;
	}

	// Moves on to the next state. False when there is none, or a violation has been found.
	bool advance()
	{
		if (open_.empty() || !result.violation.empty())
			return false;
		current_ = std::move(open_.front());
		open_.pop_front();
		rewind();
		return true;
	}

	// Puts the cluster back in the state that is being expanded.
	const Extra &rewind()
	{
		cluster_.restore(current_.image);
		made_.clear();
		return current_.extra;
	}

	// False if the core refused the event, or broke a rule.
	bool make(const Event &event)
	{
		if (event.send(cluster_) < 0)
			return false;
		std::string violation = cluster_.finish(event.id);

		made_.push_back(event);
		if (!violation.empty() && result.violation.empty())
			result.violation = violation + ", after" + history();
		return violation.empty();
	}

	SearchResult result;

private:
	struct Step {
		size_t parent;
		std::vector<Event> events;
	};
	struct Node {
		Image image;
		Extra extra;
		size_t step;
	};

	std::string history() const
	{
		std::vector<Event> events = made_;
		std::string text;

		for (size_t at = current_.step; at; at = steps_[at].parent)
			events.insert(events.begin(), steps_[at].events.begin(),
				      steps_[at].events.end());
		for (const Event &event : events)
			text.append(" ").append(event.text());
		return text;
	}

	Cluster &cluster_;
	std::unordered_set<std::string> seen_;
	std::deque<Node> open_;
	std::vector<Step> steps_;
	std::vector<Event> made_;
	Node current_{};
};

#endif
