// SPDX-License-Identifier: MIT
//
// The paper's effective priority is a ptask's static priority with boosts for a long wait, a long
// average wait, a short run time and a high proxy priority, recomputed for all at every event. Here
// it is the virtual clock less the ptask's key (self-clocked fair queueing; Golestani, 1994):
//
//	key = max(service so far, clock - credit) + run time / weight
//
// The clock moves on while a ptask waits, so it ages, and the credit remembers earlier waits. The
// order of two waiters never changes, so a heap holds them; and shares are in proportion to weight.
#include "scheduler.hpp"

#include <algorithm>
#include <cmath>

namespace ptask::detail {
namespace {

constexpr double unknown_cost_ns = 10'000;
constexpr double credit = 20'000; // 100 us of run time at the default priority

double step_of(const Node &node)
{
	return (node.finished >= trial_invocations ? node.estimate.charge_ns : unknown_cost_ns) /
	       weight_of(node);
}

} // namespace

// A step of nice is a factor of 1.25, as it is to Linux.
double weight_of(const Node &node)
{
	return node.nice ? node.priority * std::pow(1.25, -node.nice) : node.priority;
}

// Fills the hole at @place, moving it up or down until @entry belongs there.
void RunQueue::sift(Entry entry, size_t place)
{
	const auto move_to = [&](size_t other) {
		(heap[place] = heap[other]).node->place = place;
		place = other;
	};

	while (place && entry.precedes(heap[(place - 1) / 2]))
		move_to((place - 1) / 2);
	for (size_t child = 2 * place + 1; child < heap.size(); child = 2 * place + 1) {
		child += child + 1 < heap.size() && heap[child + 1].precedes(heap[child]);
		if (!heap[child].precedes(entry))
			break;
		move_to(child);
	}
	(heap[place] = entry).node->place = place;
}

void RunQueue::insert(Node &node)
{
	heap.emplace_back();
	sift({ node.key, node.index, &node }, heap.size() - 1);
	node.queue = this;
}

void RunQueue::remove(Node &node)
{
	const Entry last = heap.back();

	heap.pop_back();
	if (last.node != &node)
		sift(last, node.place);
	node.queue = nullptr;
}

Scheduler::Scheduler(const RuntimeParams &runtime)
	: policy(runtime.policy), gpus(runtime.gpus), migrate_after_ns(runtime.migrate_after_ns)
{
}

void Scheduler::resize(ptrdiff_t change)
{
	cpu_queue.reserve(ptasks + change);
	shared_queue.reserve(ptasks + change);
	for (const int gpu : gpus)
		own_queues[gpu].reserve(ptasks + change);
	ptasks += change;
}

// Where most of the bytes that it consumes are. A sticky block ends up on every GPU that needs it.
int Scheduler::preferred_gpu(const Node &node) const
{
	const auto bytes_on = [&](int gpu) {
		size_t bytes = 0;

		for (const Socket *input : node.inputs) {
			if (input->role == Socket::Role::sticky || input->reads_on_host())
				continue;
			const Datablock &block = *input->pipes[0]->at(0).block;
			bytes += block.valid.has(gpu) ? block.bytes() : 0;
		}
		return bytes;
	};
	int best = node.home;
	size_t most = bytes_on(best);

	for (const int gpu : gpus)
		if (const size_t bytes = bytes_on(gpu); bytes > most)
			std::tie(best, most) = std::pair(gpu, bytes);
	return best;
}

void Scheduler::place(Node &node)
{
	if (!node.on_gpu)
		cpu_queue.insert(node);
	else if (node.bound_to != nowhere)
		own_queues[node.bound_to].insert(node);
	else if (node.pin != nowhere || gpus.size() == 1)
		own_queues[node.home].insert(node);
	else if (policy == Policy::data_aware)
		own_queues[preferred_gpu(node)].insert(node);
	else
		shared_queue.insert(node);
}

double Scheduler::next_key(const Node &node) const
{
	return std::max(node.service, clocks[node.on_gpu] - credit) + step_of(node);
}

// First-available keeps no order of arrival: a free GPU scans the ptasks in a circle.
void Scheduler::admit(Node &node)
{
	if (has_priorities())
		node.key = next_key(node);
	else if (policy == Policy::fifo)
		node.key = ++arrivals;
	else
		node.key = clocks[node.on_gpu] + (node.index < cursors[node.on_gpu]);
	place(node);
}

// A segment's members are served without having been queued. They do not move the clock.
void Scheduler::serve(Node &node)
{
	if (!node.queue) {
		node.service = next_key(node);
		return;
	}
	if (node.queue->first() == &node) {
		clocks[node.on_gpu] = std::max(clocks[node.on_gpu], node.key);
		cursors[node.on_gpu] = node.index + 1;
	}
	node.queue->remove(node);
	node.service = node.key;
}

Node *Scheduler::first_for(int gpu, bool or_shared) const
{
	Node *own = own_queues[gpu].first(), *shared = or_shared ? shared_queue.first() : nullptr;

	return own && (!shared || own->key <= shared->key) ? own : shared;
}

bool Scheduler::is_queued_for(const Node &node, int gpu) const
{
	return node.queue == &own_queues[gpu] || node.queue == &shared_queue;
}

// Only a GPU with nothing to do asks, so the scan takes no time from kernels.
std::pair<Node *, uint64_t> Scheduler::stray_for(int gpu) const
{
	Node *oldest = nullptr;

	for (const int other : gpus)
		for (const auto &[key, index, node] : own_queues[other].all())
			if (other != gpu && node->pin == nowhere && node->bound_to == nowhere &&
			    (!oldest || node->queued_ns < oldest->queued_ns))
				oldest = node;
	if (!oldest || migrate_after_ns > LGPU_FOREVER - oldest->queued_ns)
		return { nullptr, LGPU_FOREVER };
	return { oldest, oldest->queued_ns + migrate_after_ns };
}

} // namespace ptask::detail
