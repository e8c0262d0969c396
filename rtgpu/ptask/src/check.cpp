// SPDX-License-Identifier: MIT
// Whether a graph can run.
#include <algorithm>

#include "core.hpp"
#include "errors.hpp"
#include "plan.hpp"

namespace ptask::detail {
namespace {

void check_ports(const Flow &flow)
{
	constexpr size_t most_named = 20;
	std::string unbound;
	size_t count = 0;

	for (const Node &node : flow.nodes)
		for (const Socket &socket : node.sockets)
			if (socket.pipes.empty() && count++ < most_named)
				unbound += (unbound.empty() ? "" : ", ") + socket.describe();
	if (count)
		refuse("graph " + flow.params.name + " has ports without a channel: " + unbound +
		       (count > most_named ?
				" and " + std::to_string(count - most_named) + " more" :
				""));
}

void check_meta_ports(const Node &node)
{
	for (const Socket *input : node.inputs) {
		const auto describes_it = [&](const Socket *other) {
			return other->partner == input;
		};

		if (input->shape.kind == Template::Kind::records &&
		    std::ranges::none_of(node.inputs, describes_it))
			refuse(input->describe() + " takes records, so it needs a meta port");
	}
}

void check_code(const Node &node)
{
	constexpr size_t most_argument_bytes = 4096;
	const Kernel &code = node.kernel;
	size_t bytes = 0;

	if (!node.on_gpu || code.synthetic_ns)
		return;
	for (const Argument &argument : node.arguments)
		bytes += argument.bytes();
	if (bytes > most_argument_bytes)
		refuse(node.describe() + " has " + std::to_string(bytes) +
		       " bytes of arguments, and a kernel takes 4096");
	if (node.flow->core->is_emulated() && !code.emulated)
		refuse(node.describe() + " cannot run on the emulated device: it needs " +
		       "Kernel::emulated, or a host with a card");
	if (!node.flow->core->is_emulated() && !code.compiled && !code.launcher &&
	    code.image.empty() && code.source.empty())
		refuse(node.describe() + " has code for the emulated device alone: build it with " +
		       "nvcc, or set LGPU_DEVICE=emulated");
}

// A walk upstream, which keeps its own stack, as a chain may be longer than the thread's is deep.
class Sorter {
public:
	explicit Sorter(size_t ptasks) : marks(ptasks) {}

	void visit(Node &root)
	{
		enter(root);
		while (!path.empty()) {
			auto &[node, next] = path.back();

			if (next == node->inputs.size()) {
				marks[node->index] = Mark::sorted;
				order.push_back(node);
				path.pop_back();
			} else if (const Socket *from = node->inputs[next++]->pipes[0]->from) {
				enter(*from->node);
			}
		}
	}

	std::vector<Node *> order;

private:
	enum class Mark { unseen, on_path, sorted };

	void enter(Node &node)
	{
		if (marks[node.index] == Mark::on_path)
			refuse_cycle(node);
		if (marks[node.index] == Mark::sorted)
			return;
		marks[node.index] = Mark::on_path;
		path.emplace_back(&node, 0);
	}

	[[noreturn]] void refuse_cycle(const Node &first) const
	{
		std::string cycle = first.name;

		for (auto step = path.rbegin(); step->first != &first; ++step)
			cycle += " -> " + step->first->name;
		refuse("graph " + first.flow->params.name + " has a cycle: " + cycle + " -> " +
		       first.name);
	}

	std::vector<Mark> marks;
	std::vector<std::pair<Node *, size_t>> path; // with the next input to follow
};

bool is_sink(const Node &node)
{
	return std::ranges::all_of(node.outputs, [](const Socket *output) {
		return std::ranges::none_of(output->pipes, &Pipe::to);
	});
}

} // namespace

std::vector<Node *> check_and_sort(Flow &flow)
{
	Sorter sorter(flow.nodes.size());

	if (flow.nodes.empty())
		refuse("graph " + flow.params.name + " has no ptask");
	check_ports(flow);
	for (Node &node : flow.nodes) {
		check_meta_ports(node);
		check_code(node);
		if (is_sink(node))
			sorter.visit(node);
	}
	for (Node &node : flow.nodes) // only those on a cycle, or before one, are left
		sorter.visit(node);
	return std::move(sorter.order);
}

} // namespace ptask::detail
