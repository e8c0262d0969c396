// SPDX-License-Identifier: MIT
#include "dataflow.hpp"

#include <cstring>

namespace micro {
namespace {

using ptask::Template;

// A graph that stalls fails its benchmark, and does not hang it.
constexpr std::chrono::seconds patience{ 60 };

Template shape_of(const Value &value)
{
	if (value.most)
		return { Template::Kind::stream, value.stride, { value.most } };
	return { Template::Kind::array, value.stride, { value.count } };
}

} // namespace

Dataflow::Dataflow(const Workload &workload, const ptask::Runtime &runtime, const std::string &name)
	: graph(runtime, { .name = name }), results(workload.outputs.size())
{
#define MICRO_NAME(kernel) #kernel "-",
	static constexpr const char *names[] = { MICRO_KERNELS(MICRO_NAME) };
	std::vector<ptask::Port> sources(workload.values.size());
	std::vector<std::vector<ptask::Port>> readers(workload.values.size());
	std::vector<std::pair<ptask::Port, uint64_t>> size_ports;

	for (const Step &step : workload.steps) {
		ptask::Ptask task = graph.gpu_task(names[static_cast<size_t>(step.op)] +
							   std::to_string(ptasks.size()),
						   { .compiled = compiled_kernel(step.op),
						     .emulated = emulated_kernel(step.op) });

		for (const uint32_t id : step.inputs) {
			const Value &value = workload.values[id];
			const std::string port = std::to_string(id);

			readers[id].push_back(value.is_sticky ? task.sticky(port, shape_of(value)) :
								task.input(port, shape_of(value)));
			if (value.writer >= 0)
				graph.connect(sources[id], readers[id].back());
		}
		for (const uint32_t id : step.outputs) {
			const Value &value = workload.values[id];
			const std::string port = std::to_string(id);

			if (value.most)
				size_ports.emplace_back(task.size(port + "-size"), value.count);
			sources[id] = value.most ? task.output(port, shape_of(value),
							       size_ports.back().first) :
						   task.output(port, shape_of(value));
		}
		for (const uint32_t constant : step.constants)
			task.constant(constant);
		ptasks.push_back(task.set_geometry({ { step.blocks }, { threads } }));
	}
	// The channels whose pools are used come first, so that their datablocks are adjacent.
	for (const uint32_t id : workload.inputs) {
		const bool is_sticky = workload.values[id].is_sticky;

		feeds.push_back(
			{ { graph.input(readers[id][0], { .capacity = is_sticky ? 1U : 0 }) },
			  is_sticky });
	}
	for (size_t i = 0; i < feeds.size(); i++)
		for (const ptask::Port port : std::span(readers[workload.inputs[i]]).subspan(1))
			feeds[i].channels.push_back(graph.input(port));
	for (const auto &[port, count] : size_ports)
		sizes.emplace_back(graph.input(port), count);
	for (const uint32_t id : workload.outputs)
		drains.push_back(graph.output(sources[id]));
	graph.run();
}

void Dataflow::Feed::push(ptask::Block block)
{
	for (ptask::Channel &channel : std::span(channels).first(channels.size() - 1))
		channel.push(block, patience);
	channels.back().push(std::move(block), patience);
}

void Dataflow::load(const Inputs &inputs)
{
	for (size_t i = 0; i < feeds.size(); i++) {
		Feed &feed = feeds[i];
		std::vector<ptask::Block> pool(feed.is_sticky ? 1 : feed.channels[0].pool_size());

		for (ptask::Block &block : pool) {
			block = feed.channels[0].allocate(patience);
			std::memcpy(block.write().data(), inputs[i].data(), inputs[i].size());
		}
		if (feed.is_sticky)
			feed.push(std::move(pool[0]));
	}
}

void Dataflow::set_priority(int priority)
{
	for (ptask::Ptask &task : ptasks)
		task.set_priority(priority);
}

void Dataflow::push()
{
	for (auto &[channel, count] : sizes)
		channel.push_copy(std::span(&count, 1), patience);
	for (Feed &feed : feeds) {
		if (feed.is_sticky)
			continue;
		ptask::Block block = feed.channels[0].allocate(patience);

		block.write(); // as a producer would, so no GPU's buffer counts as up to date
		feed.push(std::move(block));
	}
}

void Dataflow::pull()
{
	for (size_t i = 0; i < drains.size(); i++) {
		results[i] = {};
		results[i] = drains[i].pull(patience);
		if (!results[i])
			throw std::runtime_error("the graph ended before its last instance");
		results[i].read();
	}
	pulled++;
}

// The input and the output channels hold two instances each, so no push waits for a pull.
void Dataflow::run_while(const std::function<bool(unsigned int)> &wants_more)
{
	unsigned int pushed = 0;

	for (; wants_more(pushed); pushed++) {
		if (pushed >= window)
			pull();
		push();
	}
	for (unsigned int left = std::min(pushed, window); left; left--)
		pull();
}

void Dataflow::run(unsigned int instances)
{
	run_while([=](unsigned int pushed) { return pushed < instances; });
}

Outputs Dataflow::outputs() const
{
	Outputs all;

	for (const ptask::Block &block : results)
		all.push_back(block.read());
	return all;
}

void Dataflow::audit() const
{
	const ptask::Statistics counted = statistics();
	uint64_t pushed = 0;

	for (const Feed &feed : feeds)
		pushed += feed.is_sticky ? 0 : pulled;
	if (counted.copies_in < pushed || counted.copies_out < pulled * drains.size() ||
	    counted.invocations < pulled * ptasks.size())
		throw std::runtime_error(
			"PTask made fewer copies or invocations than its instances need");
}

} // namespace micro
