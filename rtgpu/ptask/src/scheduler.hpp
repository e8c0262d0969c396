// SPDX-License-Identifier: MIT
// Which queued ptask a free GPU or CPU takes: the four policies. The runtime's mutex is held.
#pragma once

#include <array>

#include "model.hpp"

namespace ptask::detail {

// A binary heap by Node::key, lowest first.
class RunQueue {
public:
	// With its key, so that sifting stays within the heap's own memory.
	struct Entry {
		double key;
		uint32_t index;
		Node *node;

		bool precedes(const Entry &other) const
		{
			return key != other.key ? key < other.key : index < other.index;
		}
	};

	Node *first() const { return heap.empty() ? nullptr : heap.front().node; }
	std::span<const Entry> all() const { return heap; }
	void reserve(size_t ptasks) { heap.reserve(ptasks); }
	void insert(Node &node);
	void remove(Node &node);

private:
	void sift(Entry entry, size_t place);

	std::vector<Entry> heap;
};

class Scheduler {
public:
	explicit Scheduler(const RuntimeParams &runtime);

	// Makes room in the queues for that many more ptasks, or fewer.
	void resize(ptrdiff_t change);
	// Whether a ptask's GPU is known before it runs, so that its inputs can be sent ahead.
	bool keeps_to_homes() const { return policy == Policy::data_aware || gpus.size() == 1; }
	bool has_priorities() const { return policy <= Policy::priority; }

	// Gives a ptask that has become ready its key, and queues it.
	void admit(Node &node);
	// Queues it again with the same key.
	void place(Node &node);
	// Takes it out of its queue, if it is in one, and charges it an invocation.
	void serve(Node &node);
	// Its key if it were ready again at once.
	double next_key(const Node &node) const;

	Node *first_for_cpu() const { return cpu_queue.first(); }
	Node *first_for(int gpu, bool or_shared) const;
	bool is_queued_for(const Node &node, int gpu) const;
	// Data-aware: the ptask that has waited longest for another GPU, and when @gpu may take it.
	std::pair<Node *, uint64_t> stray_for(int gpu) const;

	bool has_own_work(int gpu) const { return own_queues[gpu].first(); }
	bool has_shared_work() const { return shared_queue.first(); }
	bool lets_ptasks_stray() const { return policy == Policy::data_aware && gpus.size() > 1; }

private:
	int preferred_gpu(const Node &node) const;

	const Policy policy;
	const std::vector<int> gpus;
	const uint64_t migrate_after_ns;
	size_t ptasks = 0;
	RunQueue cpu_queue, shared_queue;
	std::array<RunQueue, LGPU_MAX_GPUS> own_queues;
	std::array<double, 2> clocks{}; // by Node::on_gpu: the highest key served
	std::array<uint32_t, 2> cursors{}; // first-available: where its scan has got to
	double arrivals = 0;
};

double weight_of(const Node &node);

} // namespace ptask::detail
