// SPDX-License-Identifier: MIT
#include "plan.hpp"

#include <algorithm>

#include "dataflow.hpp"
#include "errors.hpp"
#include "geometry.hpp"

namespace ptask::detail {
namespace {

constexpr size_t most_members = 32; // at a few microseconds each, they fit the default hold

Node *maker_of(const Socket &input)
{
	const Socket *from = input.pipes[0]->from;

	return from ? from->node : nullptr;
}

Socket *find_iteration_space(Node &node)
{
	const auto has_points = [](const Socket *socket) {
		return socket->role != Socket::Role::size && socket->binding == Binding::global &&
		       socket->shape.kind <= Template::Kind::stream;
	};

	for (Socket *input : node.inputs)
		if (input->role == Socket::Role::meta)
			return input;
	for (const std::vector<Socket *> *sockets : { &node.outputs, &node.inputs })
		if (const auto found = std::ranges::find_if(*sockets, has_points);
		    found != sockets->end())
			return *found;
	return nullptr;
}

void *pointer_to(Argument &argument)
{
	if (argument.kind == Argument::Kind::constant)
		return argument.value.data();
	return argument.kind == Argument::Kind::count ?
		       static_cast<void *>(&argument.socket->count) :
		       static_cast<void *>(&argument.socket->address);
}

// The ptask on a GPU from which it gets its first input that is not sticky.
const Node *leader_of(const Node &node)
{
	for (const Socket *input : node.inputs)
		if (const Node *maker = maker_of(*input);
		    maker && maker->on_gpu && input->role != Socket::Role::sticky)
			return maker;
	return nullptr;
}

// Ptasks that follow no other are dealt to the GPUs in runs, since neighbours in the order meet
// soonest. Each graph begins at the next GPU, so that small ones spread out too.
void plan_homes(Flow &flow, std::span<Node *const> order)
{
	const std::vector<int> &gpus = flow.core->params.gpus;
	const auto is_free = [](const Node *node) {
		return node->on_gpu && node->pin == nowhere && !leader_of(*node);
	};
	const auto free = static_cast<size_t>(std::ranges::count_if(order, is_free));
	const size_t used = std::min(gpus.size(), free);
	size_t dealt = 0;

	for (Node *node : order) {
		const Node *leader = leader_of(*node);

		if (!node->on_gpu || node->pin != nowhere)
			node->home = node->pin;
		else if (leader)
			node->home = leader->home;
		else
			node->home =
				gpus[(flow.core->next_home + dealt++ * used / free) % gpus.size()];
	}
	flow.core->next_home += used;
}

int destination_of(const Pipe &pipe)
{
	const Socket *reader = pipe.to;

	if (!reader)
		return pipe.params.delivery == Delivery::host ? host : nowhere;
	if (reader->reads_on_host())
		return host;
	if (pipe.from && pipe.from->node->on_gpu)
		return nowhere;
	return reader->node->pin != nowhere || pipe.flow->core->scheduler.keeps_to_homes() ?
		       reader->node->home :
		       nowhere;
}

bool can_be_fused(const Node &node)
{
	return node.on_gpu && node.is_steady && !node.kernel.launcher &&
	       std::ranges::none_of(node.outputs, &Socket::is_in_out);
}

// Within a CUDA graph, a block can only pass from kernel to kernel as it is.
bool can_follow(const Node &node, std::span<Node *const> run)
{
	return node.home == run[0]->home &&
	       std::ranges::none_of(node.inputs, [&](const Socket *input) {
		       return (input->reads_on_host() || input->role == Socket::Role::sticky) &&
			      std::ranges::count(run, maker_of(*input));
	       });
}

void cut_into_segments(Flow &flow, std::span<Node *const> run)
{
	const size_t parts = (run.size() + most_members - 1) / most_members;

	for (size_t part = 0; part < parts && run.size() > 1; part++) {
		Segment &segment = flow.segments.emplace_back();

		segment.members.assign(run.begin() + part * run.size() / parts,
				       run.begin() + (part + 1) * run.size() / parts);
		segment.gpu = run[0]->home;
		for (Node *member : segment.members) {
			member->segment = &segment;
			member->is_follower =
				std::ranges::any_of(member->inputs, [&](const Socket *input) {
					return maker_of(*input) &&
					       maker_of(*input)->segment == &segment;
				});
		}
	}
}

void plan_segments(Flow &flow, std::span<Node *const> order)
{
	while (!order.empty()) {
		size_t length = 1;

		while (length < order.size() && can_be_fused(*order[0]) &&
		       can_be_fused(*order[length]) &&
		       can_follow(*order[length], order.first(length)))
			length++;
		cut_into_segments(flow, order.first(length));
		order = order.subspan(length);
	}
}

// Its fullest channel, the port, and a block for each reader that keeps one. One that only reads
// holds a block briefly, so that one is enough for them all.
void size_output_pool(Pool &pool, const Socket &output)
{
	unsigned int capacity = 0, kept = 0;
	bool is_read = false;

	for (const Pipe *pipe : output.pipes) {
		capacity = std::max(capacity, pipe->params.capacity);
		kept += pipe->to ? pipe->to->role == Socket::Role::sticky : pipe->params.held;
		is_read |= pipe->to != nullptr;
		pool.has_device |= !pipe->to || !pipe->to->reads_on_host();
		if (!pipe->to)
			pool.kind = Pool::Kind::output;
	}
	pool.size = capacity + 1 + kept + is_read;
	pool.has_device = output.node->flow->gpus && (pool.has_device || output.node->on_gpu);
	pool.has_host =
		!output.node->on_gpu || pool.kind == Pool::Kind::output || is_read_on_host(output);
}

} // namespace

void plan_call(Node &node)
{
	constexpr uint32_t most_rows = 65535;

	node.space = find_iteration_space(node);
	node.call.extent = node.space ? node.space->shape.extent : Extent{};
	node.call.geometry = node.geometry.value_or(infer_geometry(node.call.extent));
	if (node.on_gpu &&
	    std::max(node.call.geometry.grid.y, node.call.geometry.grid.z) > most_rows)
		refuse(node.describe() +
		       " needs more than 65535 blocks in y or z: set its geometry");
	node.argument_pointers.clear();
	for (Argument &argument : node.arguments)
		node.argument_pointers.push_back(pointer_to(argument));
	node.views.resize(node.sockets.size());
	node.call.arguments = node.argument_pointers.data();
	node.call.ports = node.views;
	node.is_steady = !node.kernel.synthetic_ns &&
			 std::ranges::none_of(node.sockets, &Template::is_variable, &Socket::shape);
	node.unoccupied = node.inputs.size();
	node.is_source = std::ranges::all_of(node.inputs, [](const Socket *input) {
		return input->role == Socket::Role::sticky;
	});
}

std::vector<uint64_t> plan_deadlines(const Flow &flow, std::span<Node *const> order)
{
	std::vector<uint64_t> before(order.size()), after(order.size()), deadlines_ns;

	for (const Node *node : order)
		for (const Socket *input : node->inputs)
			if (const Node *maker = maker_of(*input))
				before[node->index] =
					std::max(before[node->index], before[maker->index] + 1);
	for (auto node = order.rbegin(); node != order.rend(); ++node)
		for (const Socket *input : (*node)->inputs)
			if (const Node *maker = maker_of(*input))
				after[maker->index] =
					std::max(after[maker->index], after[(*node)->index] + 1);
	for (size_t i = 0; i < order.size(); i++)
		deadlines_ns.push_back(std::max<uint64_t>(
			flow.params.deadline_ns / (before[i] + 1 + after[i]), 1));
	return deadlines_ns;
}

void plan_places(Flow &flow, std::span<Node *const> order)
{
	plan_homes(flow, order);
	for (Pipe &pipe : flow.pipes)
		pipe.destination = destination_of(pipe);
	if (flow.core->params.fuse && flow.core->scheduler.keeps_to_homes())
		plan_segments(flow, order);
}

std::list<Pool> plan_pools(Flow &flow)
{
	std::list<Pool> pools;

	for (Pipe &pipe : flow.pipes) {
		if (pipe.from && pipe.from->pool) {
			pipe.pool = pipe.from->pool;
			continue;
		}
		Pool &pool = *(pipe.pool = &pools.emplace_back());

		pool.shape = pipe.shape();
		if (pipe.from) {
			pipe.from->pool = &pool;
			pool.maker = pipe.from->node;
			size_output_pool(pool, *pipe.from);
			continue;
		}
		pool.kind = Pool::Kind::input;
		pool.freed = &pipe.changed;
		pool.size = pipe.params.capacity + pipe.params.held + 1;
		pool.has_host = true;
		pool.has_device = flow.gpus;
	}
	return pools;
}

} // namespace ptask::detail
