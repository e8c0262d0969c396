// SPDX-License-Identifier: MIT
// A GPU's worker for kernels. It takes ptasks in the scheduler's order, as many as fit one hold of
// the execution engine, and launches them back to back. As they share a stream, a ptask is ready as
// soon as those that make its inputs are in the hold.
#include <algorithm>
#include <cmath>

#include "dataflow.hpp"

namespace ptask::detail {
namespace {

double expected_cost_ns(const Node &node)
{
	return node.is_steady && node.estimate.cost_ns > 0 ? node.estimate.cost_ns : HUGE_VAL;
}

double cost_of(const Segment &segment)
{
	double cost_ns = 0;

	for (const Node *member : segment.members)
		cost_ns += expected_cost_ns(*member);
	return cost_ns;
}

class Executor : public Worker {
public:
	Executor(Core &runtime, int own_gpu)
		: Worker(runtime), gpu(own_gpu), limit_ns(static_cast<double>(core.params.hold_ns))
	{
	}

private:
	static constexpr size_t most_kernels = 256;

	void step(Lock &lock) override;
	std::span<Node *const> taken() const { return { nodes.data(), size }; }
	bool has_idle_peer() const;
	bool has_room_for(const Node &node, double cost_ns, size_t kernels) const;
	void take(Node &node);
	bool survey(Segment &segment, const Node &first) const;
	Node *idle(Lock &lock);
	void gather(Node *first);
	void run();
	void learn();

	const int gpu;
	const double limit_ns;
	Estimator estimator{ limit_ns };

	// The hold that is being gathered, or run.
	uint64_t hold = 0;
	std::array<Node *, most_kernels> nodes;
	std::array<Estimate *, most_kernels> estimates; // theirs
	size_t size = 0;
	double expected_ns = 0;
	const Node *keenest = nullptr; // of its ptasks, the one that would be served again first
	double keenest_key = 0;
};

bool Executor::has_idle_peer() const
{
	return std::ranges::any_of(core.params.gpus, [&](int other) {
		return core.lanes[other].execute->wake.is_awaited();
	});
}

// A ptask is in a hold once at most. So a hold that went on past the turn of a ptask that it has
// already would give every graph the same share, whatever its priority.
bool Executor::has_room_for(const Node &node, double cost_ns, size_t kernels) const
{
	if (!size)
		return true;
	if (core.scheduler.has_priorities() && node.key > keenest_key &&
	    (node.flow != keenest->flow || weight_of(node) != weight_of(*keenest)))
		return false;
	return expected_ns + cost_ns <= limit_ns && size + kernels <= most_kernels;
}

void Executor::take(Node &node)
{
	fire(node, gpu, true);
	if (const double key = core.scheduler.next_key(node); !size || key < keenest_key) {
		keenest = &node;
		keenest_key = key;
	}
	estimates[size] = &node.estimate;
	nodes[size++] = &node;
	expected_ns += expected_cost_ns(node);
}

// Returns whether a segment can go whole, for which its inner channels must be empty. To empty
// them, a hold leaves out the members that would fill them, but only while a follower can run.
bool Executor::survey(Segment &segment, const Node &first) const
{
	const auto is_alike = [&](const Node *member) {
		return member->priority == first.priority && member->proxy_nice == first.proxy_nice;
	};
	const auto can_drain = [&](const Node *member) {
		return member->is_follower && core.scheduler.is_queued_for(*member, gpu);
	};
	const auto can_join = [&](const Node *member) { return can_join_segment(*member, gpu); };
	const bool is_fusable =
		cost_of(segment) <= limit_ns && std::ranges::all_of(segment.members, is_alike);

	segment.hold = hold;
	segment.is_draining = is_fusable && std::ranges::any_of(segment.members, can_drain);
	return is_fusable && std::ranges::all_of(segment.members, can_join);
}

void Executor::gather(Node *first)
{
	std::array<Node *, most_kernels> passed_over;
	size_t passed = 0;

	hold = ++core.holds;
	size = 0;
	expected_ns = 0;
	for (Node *node = first; node;
	     node = core.scheduler.first_for(gpu, !size || !has_idle_peer())) {
		Segment *segment =
			node->segment && node->segment->gpu == gpu ? node->segment : nullptr;

		if (segment && segment->hold != hold && survey(*segment, *node)) {
			if (!has_room_for(*node, cost_of(*segment), segment->members.size()))
				break;
			for (Node *member : segment->members) {
				if (member->state != State::queued) {
					member->queued_ns = node->queued_ns;
					member->nice = node->nice;
				}
				take(*member);
			}
			segment->members[0]->leads = segment;
		} else if (segment && segment->is_draining && !node->is_follower &&
			   passed < passed_over.size()) {
			node->queue->remove(*node);
			passed_over[passed++] = node;
		} else if (has_room_for(*node, expected_cost_ns(*node), 1)) {
			take(*node);
		} else {
			break;
		}
		settle(core);
	}
	for (Node *node : std::span(passed_over.data(), passed))
		if (node->state == State::queued)
			core.scheduler.place(*node);
}

void Executor::run()
{
	int proxy = 19;

	for (const Node *node : taken())
		proxy = std::min(proxy, node->nice);
	core.lanes[gpu].proxy_nice.store(proxy, std::memory_order_relaxed);
	int result = begin_job_on(gpu);

	result = result ?: copy_inputs(taken(), gpu);
	result = result ?: execute(taken());
	blame(taken(), result);
	for (const Node *node : taken())
		trace(*node, gpu);
	end_job();
}

void Executor::learn()
{
	const std::span<Estimate *const> all(estimates.data(), size);

	estimator.learn(all, static_cast<double>(std::max<uint64_t>(finished_ns - started_ns, 1)),
			std::ranges::any_of(taken(), &Node::leads));
	for (size_t i = 0; i < size; i++) {
		if (const Segment *segment = nodes[i]->leads) {
			charge_alike(all.subspan(i, segment->members.size()));
			nodes[i]->flow->statistics.fused += segment->members.size();
		}
	}
}

// Gives a ptask that has waited too long for another GPU, or else sleeps.
Node *Executor::idle(Lock &lock)
{
	constexpr uint64_t watch_ns = 1'000'000;

	if (!core.scheduler.lets_ptasks_stray()) {
		sleep(lock);
		return nullptr;
	}
	const auto [stray, from_ns] = core.scheduler.stray_for(gpu);
	const uint64_t now_ns = lgpu_now_ns();
	bool &is_watching = core.lanes[gpu].is_watching;

	if (from_ns <= now_ns)
		return stray;
	// While holds go on elsewhere it looks again by itself, and need not be woken for each.
	is_watching = std::exchange(hold, core.holds) != core.holds || stray;
	sleep(lock, is_watching ? std::min(from_ns, now_ns + watch_ns) : LGPU_FOREVER);
	return nullptr;
}

void Executor::step(Lock &lock)
{
	Node *first = core.scheduler.first_for(gpu, true) ?: idle(lock);

	if (!first)
		return;
	gather(first);
	core.dispatch();
	{
		const Unlocked unlocked(lock);

		run();
	}
	if (std::ranges::none_of(taken(), &Node::is_skipped))
		learn();
	for (Node *node : taken()) {
		Statistics &statistics = node->flow->statistics;

		statistics.holds += std::exchange(node->flow->latest_hold, hold) != hold;
		if (!node->is_skipped)
			statistics.longest_hold_ns =
				std::max(statistics.longest_hold_ns, finished_ns - started_ns);
		complete(*node, gpu, true);
	}
	if (lgpu_domain_is_over(core.domain.get()))
		end_run(core);
	settle_and_dispatch(core);
}

} // namespace

std::unique_ptr<Worker> make_executor(Core &core, int gpu)
{
	return std::make_unique<Executor>(core, gpu);
}

} // namespace ptask::detail
