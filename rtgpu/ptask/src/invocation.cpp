// SPDX-License-Identifier: MIT
// What a worker does with the invocations that it has fired, without the runtime's mutex.
#include <algorithm>
#include <cstring>

#include "core.hpp"
#include "errors.hpp"
#include "fusion.hpp"
#include "geometry.hpp"
#include "tracing.hpp"

namespace ptask::detail {
namespace {

void set_fault(Node &node, const std::string &cause)
{
	node.fault = Error(EIO, node.describe() + " has failed: " + cause);
}

void spoil(Node &node)
{
	node.is_skipped = true;
	for (const Socket *output : node.outputs)
		output->block->is_spoiled = true;
}

// Only a meta-data block that the program has just pushed, or a CPU has made, is at hand for this.
void check_records(Node &node, const Socket &meta)
{
	const auto *records = reinterpret_cast<const Record *>(meta.block->host_address());
	const size_t bytes = meta.partner->block->bytes();

	for (size_t i = 0; i < meta.block->count && !node.fault; i++)
		if (uint64_t{ records[i].offset } + records[i].length > bytes)
			set_fault(node, "record " + std::to_string(i) + " of " + meta.name +
						" ends past the " + std::to_string(bytes) +
						" bytes of " + meta.partner->name);
}

// Fills Node::call and the arguments in. False if the invocation must not run.
bool prepare(Node &node, int gpu, void *stream)
{
	Call::View *view = node.views.data();
	void **pointer = node.argument_pointers.data();
	bool is_spoiled = node.is_skipped;

	for (Socket &socket : node.sockets) {
		*view++ = { socket.address, socket.block->count, socket.block->bytes() };
		socket.count = static_cast<uint32_t>(socket.block->count);
		is_spoiled |= socket.block->is_spoiled;
		if (socket.partner && !socket.is_output() && socket.is_on_host)
			check_records(node, socket);
	}
	for (const Argument &argument : node.arguments) {
		if (argument.kind == Argument::Kind::port &&
		    argument.socket->binding == Binding::parameter)
			*pointer = argument.socket->address;
		pointer++;
	}
	if (node.space && node.space->shape.is_variable()) {
		node.call.extent = { node.space->count };
		node.call.geometry = node.geometry.value_or(infer_geometry(node.call.extent));
	}
	node.call.gpu = gpu;
	node.call.stream = stream;
	if (is_spoiled || node.fault)
		spoil(node);
	return !node.is_skipped;
}

void call(Node &node, const Function &function)
{
	try {
		function(node.call);
	} catch (const std::exception &error) {
		set_fault(node, error.what());
	} catch (...) {
		set_fault(node, "it threw what is no std::exception");
	}
}

void launch(Node &node, const lgpu_launch &on)
{
	if (!prepare(node, on.gpu, on.stream) || !node.call.geometry.grid.points())
		return;
	if (on.device == LGPU_DEVICE_EMULATED)
		call(node, node.kernel.emulated);
	else if (node.kernel.launcher)
		call(node, node.kernel.launcher);
	else if (const int result = launch_kernel(node.handle, node.call))
		set_fault(node, "its kernel cannot be launched: " + describe_result(result));
	if (node.fault)
		spoil(node);
}

// False, with nothing launched, if the members must go one by one.
bool launch_whole(const Segment &segment, const lgpu_launch &on)
{
	const auto is_prepared = [&](Node *member) { return prepare(*member, on.gpu, on.stream); };

	if (on.device == LGPU_DEVICE_EMULATED || !std::ranges::all_of(segment.members, is_prepared))
		return false;
	return segment.fusion->launch(on.stream);
}

struct Hold {
	std::span<Node *const> nodes;
	uint64_t started_ns;
};

int launch_all(const lgpu_launch *on, void *argument)
{
	Hold &hold = *static_cast<Hold *>(argument);

	hold.started_ns = lgpu_now_ns();
	for (size_t i = 0; i < hold.nodes.size();) {
		Node &node = *hold.nodes[i];

		if (node.leads && launch_whole(*node.leads, *on)) {
			i += node.leads->members.size();
			continue;
		}
		if (on->device == LGPU_DEVICE_CUDA)
			node.leads = nullptr;
		launch(node, *on);
		i++;
	}
	return 0;
}

void take_counts(Node &node)
{
	const Call::View *view = node.views.data();

	for (const Socket &socket : node.sockets) {
		const size_t count = view++->count;

		if (count == socket.block->count)
			continue;
		if (socket.is_output() && socket.shape.is_variable() && count < socket.block->count)
			socket.block->count = count;
		else
			set_fault(node, "it has resized " + socket.name +
						", but can only shorten a variable output");
	}
}

} // namespace

int Batch::add(lgpu_task *task, lgpu_direction direction, const lgpu_piece &piece)
{
	if (piece.size)
		pieces[size++] = piece;
	return size == capacity ? flush(task, direction) : 0;
}

// In the order of their addresses neighbours join, and a block that is wanted twice goes once.
int Batch::flush(lgpu_task *task, lgpu_direction direction)
{
	const auto origin = [](const lgpu_piece &piece) {
		return std::pair(reinterpret_cast<uintptr_t>(piece.from), piece.from_offset);
	};
	const std::span<lgpu_piece> all(pieces.data(), std::exchange(size, 0));

	if (all.empty())
		return 0;
	std::ranges::sort(all, {}, origin);
	return lgpu_copy_pieces(task, direction, all.data(),
				all.size() - std::ranges::unique(all, {}, origin).size());
}

int Worker::copy_inputs(std::span<Node *const> nodes, int gpu)
{
	int result = 0;

	for (const Node *node : nodes) {
		for (const Socket *input : node->inputs) {
			if (input->source == nowhere || result)
				continue;
			const lgpu_piece piece = input->block->piece(gpu, input->source);
			result = input->source == host ?
					 batch.add(task, LGPU_IN, piece) :
					 lgpu_copy_across(task, &piece, input->source);
		}
	}
	result = batch.flush(task, LGPU_IN) ?: result;
	for (const Node *node : nodes) {
		for (const Socket *output : node->outputs) {
			if (output->source == nowhere || result)
				continue;
			lgpu_piece piece = output->partner->block->piece(gpu, gpu);
			piece.to = output->pool->store->on_device.get();
			piece.to_offset = output->offset;
			result = lgpu_copy_across(task, &piece, gpu);
		}
	}
	return result;
}

int Worker::execute(std::span<Node *const> nodes)
{
	Hold hold = { nodes, lgpu_now_ns() };
	const uint64_t synthetic_ns = nodes[0]->kernel.synthetic_ns;
	const int result = synthetic_ns ? lgpu_execute_synthetic(task, synthetic_ns) :
					  lgpu_execute(task, launch_all, &hold);

	finished_ns = lgpu_now_ns();
	started_ns = std::max(hold.started_ns, synthetic_ns ? finished_ns - synthetic_ns : 0);
	return result;
}

void Worker::run_on_cpu(Node &node)
{
	started_ns = lgpu_now_ns();
	for (const Socket *output : node.outputs)
		if (output->is_in_out)
			std::memcpy(output->address, output->partner->block->host_address(),
				    output->block->bytes());
	if (prepare(node, host, nullptr))
		call(node, node.function);
	if (!node.fault)
		take_counts(node);
	finished_ns = lgpu_now_ns();
}

void Worker::trace(const Node &node, int gpu) const
{
	if (!node.is_skipped && !node.fault)
		trace_invocation(task, { node.flow->first_label + node.index, gpu, node.fired - 1,
					 node.queued_ns, started_ns, finished_ns });
}

// The device cannot say which kernel of a hold has faulted, so each names the others.
void Worker::blame(std::span<Node *const> nodes, int result)
{
	constexpr size_t most_named = 8;

	if (!result)
		return;
	std::string cause = lgpu_last_error();

	for (size_t i = 1; i < std::min(nodes.size(), most_named); i++)
		cause += (i == 1 ? "; in the same hold were " + nodes[0]->name : "") + ", " +
			 nodes[i]->name;
	for (Node *node : nodes) {
		if (result < 0 && !node->fault)
			set_fault(*node, cause + (nodes.size() > most_named ? " and more" : ""));
		node->is_skipped = true;
	}
}

} // namespace ptask::detail
