// SPDX-License-Identifier: MIT
#include "fusion.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace ptask::detail {
namespace {

// Brings @last up to date, and moves it past the member's arguments.
bool has_changed(const Node &member, std::byte *&last)
{
	void *const *pointer = member.argument_pointers.data();
	bool changed = false;

	for (const Argument &argument : member.arguments) {
		const void *value = *pointer++;

		if (argument.kind == Argument::Kind::constant)
			continue;
		if (std::memcmp(last, value, argument.bytes()) != 0) {
			std::memcpy(last, value, argument.bytes());
			changed = true;
		}
		last += argument.bytes();
	}
	return changed;
}

// After how many launches the segment meets the same blocks again.
size_t turns_of(const Segment &segment)
{
	constexpr size_t most = 20;
	size_t turns = 2; // a block between two segments may still be read while the next is made

	for (const Node *member : segment.members) {
		for (const Socket &socket : member->sockets) {
			const Pool &pool = *socket.pipes[0]->pool;

			if (pool.kind != Pool::Kind::interior &&
			    socket.role != Socket::Role::sticky &&
			    std::lcm(turns, pool.size) <= most)
				turns = std::lcm(turns, pool.size);
		}
	}
	return turns;
}

} // namespace

// With the context named, a partition's kernels stay on its SMs.
abi::KernelNode Fusion::describe(const Node &member, void **arguments) const
{
	const auto &[grid, block, shared_bytes] = member.call.geometry;

	return { .grid = { grid.x, grid.y, grid.z },
		 .block = { block.x, block.y, block.z },
		 .shared_bytes = shared_bytes,
		 .arguments = arguments,
		 .kernel = member.handle,
		 .context = context };
}

// Its arguments are zero, as Copy::arguments has them, but for the constants.
void Fusion::add(const Node &member)
{
	std::vector<std::vector<std::byte>> values;
	std::vector<void *> pointers, after;

	for (const Argument &argument : member.arguments) {
		values.push_back(argument.value);
		values.back().resize(argument.bytes());
		pointers.push_back(values.back().data());
		for (Copy &copy : copies)
			if (argument.kind != Argument::Kind::constant)
				copy.arguments.resize(copy.arguments.size() + argument.bytes());
	}
	for (size_t i = 0; i < kernel_nodes.size(); i++)
		if (std::ranges::any_of(member.inputs, [&](const Socket *input) {
			    const Socket *from = input->pipes[0]->from;

			    return from && from->node == segment.members[i];
		    }))
			after.push_back(kernel_nodes[i]);
	const abi::KernelNode params = describe(member, pointers.data());

	check_cuda(driver().cuGraphAddKernelNode_v2(&kernel_nodes.emplace_back(), graph.get(),
						    after.data(), after.size(), &params),
		   member.describe() + ": its kernel cannot be launched");
}

Fusion::Fusion(const Segment &fused, void *in)
	: segment(fused), context(in), copies(turns_of(fused))
{
	const std::string failure = "cannot make a CUDA graph; RuntimeParams::fuse turns them off";
	const InContext entered(context);
	void *handle = nullptr;

	check_cuda(driver().cuStreamCreateWithPriority(&handle, abi::non_blocking, 0), failure);
	const Handle stream(handle, driver().cuStreamDestroy_v2);

	check_cuda(driver().cuGraphCreate(&handle, 0), failure);
	graph = { handle, driver().cuGraphDestroy };
	for (const Node *member : segment.members)
		add(*member);
	for (Copy &copy : copies) {
		check_cuda(driver().cuGraphInstantiateWithFlags(&handle, graph.get(), 0), failure);
		copy.executable = { handle, driver().cuGraphExecDestroy };
		check_cuda(driver().cuGraphUpload(handle, stream.get()), failure);
	}
	check_cuda(driver().cuStreamSynchronize(stream.get()), failure);
}

bool Fusion::launch(void *stream)
{
	Copy &copy = copies[segment.members[0]->fired % copies.size()];
	std::byte *last = copy.arguments.data();

	for (size_t i = 0; i < kernel_nodes.size() && !is_refused; i++) {
		const Node &member = *segment.members[i];

		if (!has_changed(member, last))
			continue;
		const abi::KernelNode params = describe(member, member.call.arguments);
		is_refused = driver().cuGraphExecKernelNodeSetParams_v2(copy.executable.get(),
									kernel_nodes[i], &params);
	}
	is_refused = is_refused || driver().cuGraphLaunch(copy.executable.get(), stream);
	return !is_refused;
}

} // namespace ptask::detail
