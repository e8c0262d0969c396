// SPDX-License-Identifier: MIT
// The ptasks' part of dataflow.hpp: when one is ready, and when it has ended.
#include <algorithm>

#include "dataflow.hpp"

namespace ptask::detail {
namespace {

bool is_sticky(const Socket &input)
{
	return input.role == Socket::Role::sticky;
}

bool has_room(const Node &node)
{
	return !node.overfull && std::ranges::all_of(node.outputs, [](const Socket *output) {
		return output->pool->first_free;
	});
}

bool will_stay_empty(const Socket *input)
{
	return !input->is_occupied && input->pipes[0]->has_ended && !input->pipes[0]->size;
}

// Once a named channel's peer has left, the graph goes on for as long as it is fed.
bool is_unread(const Socket *output)
{
	return std::ranges::all_of(output->pipes, [&](const Pipe *pipe) {
		return pipe->is_abandoned && (pipe->to || output->node->is_source);
	});
}

bool must_end(const Node &node)
{
	if (node.fault || (node.is_source && node.flow->failure))
		return true;
	return node.flow->has_ending &&
	       (std::ranges::any_of(node.inputs, will_stay_empty) ||
		(!node.outputs.empty() && std::ranges::all_of(node.outputs, is_unread)));
}

void unqueue(Node &node)
{
	if (node.queue)
		node.queue->remove(node);
	if (node.state == State::queued)
		node.state = State::waiting;
}

void finish(Node &node)
{
	node.has_ended = true;
	for (const Socket *output : node.outputs)
		for (Pipe *pipe : output->pipes)
			end(*pipe);
	for (const Socket *input : node.inputs)
		abandon(*input->pipes[0]);
}

// For a change in place. That copy comes before the hold, so the block cannot be made in the same.
bool must_be_copied(const Socket &input)
{
	const Pipe &pipe = *input.pipes[0];

	return input.changed_into && (pipe.from->pipes.size() > 1 ||
				      !can_trade_memory(*pipe.pool, *input.changed_into->pool));
}

// What the blocks at a ptask's input ports say about its next invocation.
struct Prospect {
	bool can_run = true;
	int bound_to = nowhere;
	int nice = 19;
	uint64_t stamp = 0;
};

// The channels from members of @inside must be empty, and count as about to be filled.
Prospect inspect(const Node &node, const Segment *inside = nullptr)
{
	uint64_t unstaged_sticky = LGPU_FOREVER;
	Prospect found;

	for (const Socket *input : node.inputs) {
		Pipe &pipe = *input->pipes[0];

		if (inside && pipe.from && pipe.from->node->segment == inside) {
			if (pipe.size)
				return { false };
			found.stamp = LGPU_FOREVER - 1; // its block is yet to come
			continue;
		}
		if (!input->is_occupied)
			return { false };
		if (is_sticky(*input)) {
			unstaged_sticky = std::min(unstaged_sticky,
						   pipe.size ? pipe.at(0).stamp : LGPU_FOREVER);
			continue;
		}
		const auto [block, stamp] = pipe.at(0);
		found.stamp = std::max(found.stamp, stamp);
		found.nice = std::min(found.nice, block->nice);
		if (block->making_on == nowhere)
			continue;
		if ((found.bound_to != nowhere && found.bound_to != block->making_on) ||
		    must_be_copied(*input))
			return { false };
		found.bound_to = block->making_on;
	}
	// A sticky value that came before the data is waited for.
	found.can_run =
		unstaged_sticky > found.stamp &&
		(node.pin == nowhere || found.bound_to == nowhere || found.bound_to == node.pin);
	return found;
}

// A periodic job is released when its inputs came, even if its predecessor still ran then.
void enqueue(Node &node, const Prospect &prospect)
{
	const bool was_held = std::exchange(node.was_held, false);

	node.state = State::queued;
	node.queued_ns =
		node.worker && !was_held ? std::max<uint64_t>(prospect.stamp, 1) : lgpu_now_ns();
	node.bound_to = prospect.bound_to;
	node.nice = node.proxy_nice;
	if (node.flow->params.proxy_from_push && !node.is_source)
		node.nice = prospect.nice;
	if (node.worker)
		node.worker->wake.notify();
	else
		node.flow->core->scheduler.admit(node);
}

// The hold that made its inputs may have ended since, and may have spoiled them.
void reconsider_queued(Node &node)
{
	if (node.unoccupied || (node.is_source && node.flow->failure)) {
		unqueue(node);
	} else if (node.bound_to != nowhere && node.queue) {
		const Prospect prospect = inspect(node);

		if (prospect.bound_to == node.bound_to)
			return;
		node.queue->remove(node);
		node.bound_to = nowhere;
		node.flow->core->scheduler.place(node);
	}
}

void reconsider(Node &node)
{
	if (node.state == State::queued)
		reconsider_queued(node);
	if (node.state == State::queued || node.state == State::executing)
		return;
	node.state = node.overfull ? State::completed : State::waiting;
	if (node.has_ended || node.flow->phase != Flow::Phase::running || node.flow->core->is_over)
		return;
	if (must_end(node))
		finish(node);
	else if (node.unoccupied)
		return;
	else if (!has_room(node))
		node.was_held = true;
	else if (const Prospect prospect = inspect(node); prospect.can_run)
		enqueue(node, prospect);
}

} // namespace

void touch(Node &node)
{
	Core &core = *node.flow->core;

	if (std::exchange(node.is_touched, true))
		return;
	node.next = nullptr;
	(core.first_touched ? core.last_touched->next : core.first_touched) = &node;
	core.last_touched = &node;
}

void settle(Core &core)
{
	while (Node *node = core.first_touched) {
		core.first_touched = node->next;
		node->is_touched = false;
		reconsider(*node);
	}
}

bool can_join_segment(const Node &node, int gpu)
{
	if (node.state == State::executing || node.has_ended || !has_room(node) ||
	    (node.is_source && node.flow->failure))
		return false;
	const Prospect prospect = inspect(node, node.segment);

	return prospect.can_run && (prospect.bound_to == nowhere || prospect.bound_to == gpu);
}

void fail(Flow &flow, const Error &cause, bool is_a_ptasks)
{
	if (flow.failure && (flow.failure_is_a_ptasks || !is_a_ptasks))
		return;
	flow.failure = cause;
	flow.failure_is_a_ptasks = is_a_ptasks;
	for (Pipe &pipe : flow.pipes)
		if (!pipe.from)
			end(pipe);
	for (Node &node : flow.nodes)
		touch(node);
}

void halt(Flow &flow)
{
	for (Node &node : flow.nodes)
		unqueue(node);
	for (Pipe &pipe : flow.pipes)
		pipe.changed.notify();
}

void empty(Flow &flow)
{
	for (Pipe &pipe : flow.pipes)
		abandon(pipe);
}

void end_run(Core &core)
{
	if (std::exchange(core.is_over, true))
		return;
	for (Flow *flow : core.flows)
		halt(*flow);
}

void leave(Flow &flow)
{
	if (!--flow.busy)
		flow.drained.notify();
}

} // namespace ptask::detail
