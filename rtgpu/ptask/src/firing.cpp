// SPDX-License-Identifier: MIT
// The invocations' part of dataflow.hpp: binding blocks to a ptask's ports, and passing them on.
#include <algorithm>
#include <cstring>

#include "dataflow.hpp"
#include "errors.hpp"

namespace ptask::detail {
namespace {

void bind_input(Socket &input, int space)
{
	Datablock *block =
		input.role == Socket::Role::sticky ? input.kept : take_first(*input.pipes[0]);

	block->references += input.role == Socket::Role::sticky;
	input.block = block;
	input.source = nowhere;
	input.is_on_host = block->valid.on_host;
	if (input.reads_on_host()) {
		input.address = block->host_address();
		return;
	}
	if (block->making_on == nowhere && !block->valid.has(space))
		input.source = block->valid.source();
	input.address = block->address(space);
	input.node->flow->statistics.gpu_inputs++;
}

uint64_t wanted_count(const Socket &output)
{
	uint64_t count = 0;

	if (output.partner->role != Socket::Role::size)
		return output.partner->block->count;
	std::memcpy(&count, output.partner->address, sizeof(count));
	return count;
}

// The output takes the input's memory if nothing else will read it; the invocation that is still
// making it holds a reference too. Otherwise the worker copies it first.
void bind_in_out(Socket &output, int space)
{
	Socket &input = *output.partner;
	Datablock &from = *input.block, &to = *output.block;

	if (space != host && input.source == nowhere && can_trade_memory(*from.pool, *to.pool) &&
	    from.references == 1U + (from.making_on != nowhere))
		std::swap(from.device_offset, to.device_offset);
	else
		output.source = space;
	input.address = to.address(space);
}

void bind_output(Socket &output, int space)
{
	Node &node = *output.node;
	Datablock &block = *(output.block = output.pool->take());

	output.source = nowhere;
	block.nice = node.nice;
	if (output.partner) {
		const uint64_t count = wanted_count(output);

		if (count > block.count)
			node.fault = Error(EIO, node.describe() +
							" has failed: " + output.partner->name +
							" asks for " + std::to_string(count) +
							" elements, but " + output.name +
							" holds " + output.shape.describe());
		block.count = std::min(count, block.count);
	}
	if (output.partner && output.is_in_out)
		bind_in_out(output, space);
	output.offset = block.device_offset;
	output.address = block.address(space);
}

void pass_on(const Socket &output)
{
	for (Pipe *pipe : output.pipes) {
		output.block->references++;
		append(*pipe, output.block);
	}
}

void complete_output(Socket &output, Spaces valid, bool has_passed_on)
{
	Datablock &block = *output.block;

	block.making_on = nowhere;
	block.valid = valid;
	if (!has_passed_on && !output.node->is_skipped)
		pass_on(output);
	for (Pipe *pipe : output.pipes) {
		if (output.node->is_skipped)
			withdraw(*pipe, &block);
		else if (has_passed_on)
			advance(*pipe);
	}
}

void note_copy(const Socket &input, int space)
{
	Statistics &statistics = input.node->flow->statistics;

	if (input.source == nowhere || input.block->valid.has(space))
		return;
	(input.source == host ? statistics.copies_in : statistics.migrations)++;
	input.block->valid.add(space);
}

} // namespace

bool is_read_on_host(const Socket &output)
{
	return std::ranges::any_of(output.pipes, [](const Pipe *pipe) {
		return pipe->to ? pipe->to->reads_on_host() :
				  pipe->params.delivery == Delivery::host;
	});
}

void fire(Node &node, int space, bool passes_on)
{
	if (!node.worker)
		node.flow->core->scheduler.serve(node);
	node.state = State::executing;
	node.is_skipped = false;
	node.leads = nullptr;
	node.fired++;
	node.flow->busy++;
	for (Socket *input : node.inputs)
		bind_input(*input, space);
	for (Socket *output : node.outputs) {
		bind_output(*output, space);
		if (passes_on) {
			output->block->making_on = space;
			pass_on(*output);
		}
	}
}

void complete(Node &node, int space, bool has_passed_on, bool also_on_host)
{
	Flow &flow = *node.flow;

	node.is_skipped |= node.fault.has_value();
	for (Socket *output : node.outputs) {
		Spaces valid = Spaces::only(space);

		if (also_on_host && !node.is_skipped && is_read_on_host(*output)) {
			valid.add(host);
			flow.statistics.copies_out++;
		}
		complete_output(*output, valid, has_passed_on);
	}
	for (Socket &socket : node.sockets) {
		if (!socket.is_output() && !node.is_skipped)
			note_copy(socket, space);
		release(*flow.core, std::exchange(socket.block, nullptr));
	}
	if (node.fault)
		fail(flow, *node.fault, true);
	node.finished += !node.is_skipped;
	flow.statistics.invocations += !node.is_skipped;
	node.state = State::waiting;
	touch(node);
	leave(flow);
}

} // namespace ptask::detail
