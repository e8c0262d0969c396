// SPDX-License-Identifier: MIT
#include <algorithm>
#include <cstdio>
#include <future>
#include <map>
#include <random>

#include <ptask.hpp>

#include "common/app_main.h"
#include "common/burn.h"
#include "common/error.h"
#include "common/text.h"
#include "options.h"

namespace rtgpu::graphspin {
namespace {

using ptask::Template;

constexpr uint32_t least_datablock_bytes = 8; // the analysis takes the same
// The threads at the graph's edge are not real-time, so their channels have some more room.
constexpr unsigned int edge_slack = 2;

Template output_of(const PtaskOptions &own)
{
	return Template::opaque(own.output_bytes ? own.output_bytes : least_datablock_bytes);
}

ptask::RuntimeParams runtime_params(const Options &options)
{
	ptask::RuntimeParams params;

	for (const PtaskOptions &own : options.ptasks)
		if (own.kernel_ns && !std::ranges::count(params.gpus, own.gpu))
			params.gpus.push_back(own.gpu);
	return params;
}

class Spinner {
public:
	explicit Spinner(const Options &given)
		: options(given),
		  graph(ptask::Runtime(runtime_params(given)), { .name = given.name,
								 .period_ns = given.period_ns,
								 .deadline_ns = given.deadline_ns })
	{
		for (const PtaskOptions &own : options.ptasks)
			add(own);
		for (const PtaskOptions &own : options.ptasks)
			connect_inputs(own);
		for (const PtaskOptions &own : options.ptasks)
			connect_edges(own);
	}

	void run()
	{
		std::vector<std::future<void>> feeders, drains;
		// Destroyed before the futures, which wait for their threads.
		const std::unique_ptr<ptask::Graph, void (*)(ptask::Graph *)> running(
			&graph, [](ptask::Graph *ended) { ended->terminate(); });

		graph.run();
		for (const ptask::Channel &channel : inputs)
			feeders.push_back(std::async(std::launch::async, feed, channel));
		for (const ptask::Channel &channel : outputs)
			drains.push_back(
				std::async(std::launch::async, drain, channel, options.frames));
		for (std::future<void> &done : drains)
			done.get();
	}

private:
	struct Node {
		ptask::Ptask handle;
		ptask::Port output;
		Template shape;
		bool feeds_another = false;
	};

	// Until the graph ends. If that is a failure, the pulls report it.
	static void feed(ptask::Channel channel)
	{
		for (;;)
			channel.push(channel.allocate());
	}

	static void drain(ptask::Channel channel, uint64_t frames)
	{
		for (uint64_t frame = 0; (!frames || frame < frames) && channel.pull(); frame++)
			;
	}

	ptask::Ptask make(const PtaskOptions &own)
	{
		const std::minstd_rand seeded(options.seed * options.ptasks.size() + nodes.size());

		if (own.kernel_ns)
			return graph.gpu_task(own.name, { .synthetic_ns = own.kernel_ns })
				.pin(own.gpu);
		return graph.cpu_task(own.name, [&own,
						 random = seeded](const ptask::Call &) mutable {
			const double share =
				1 - own.variation * std::uniform_real_distribution<>()(random);

			burn_cpu(static_cast<uint64_t>(static_cast<double>(own.cpu_ns) * share));
		});
	}

	void add(const PtaskOptions &own)
	{
		ptask::Ptask handle = make(own);
		const Template shape = output_of(own);

		nodes[own.name] = { handle, handle.output("output", shape), shape };
	}

	void connect_inputs(const PtaskOptions &own)
	{
		for (const std::string &name : own.after) {
			const auto producer = nodes.find(name);

			if (producer == nodes.end())
				throw BadInput("--after " + quote(name) + " names no --ptask");
			Node &from = producer->second;

			graph.connect(from.output,
				      nodes[own.name].handle.input("from " + name, from.shape),
				      { .capacity = options.capacity });
			from.feeds_another = true;
		}
	}

	void connect_edges(const PtaskOptions &own)
	{
		const ptask::ChannelParams params = { .capacity = options.capacity + edge_slack };
		Node &node = nodes[own.name];

		if (own.input_bytes)
			inputs.push_back(graph.input(
				node.handle.input("input", Template::opaque(own.input_bytes)),
				params));
		if (!node.feeds_another)
			outputs.push_back(graph.output(node.output, params));
	}

	const Options &options;
	ptask::Graph graph;
	std::map<std::string, Node> nodes;
	std::vector<ptask::Channel> inputs, outputs;
};

int complain(const std::exception &error, ExitStatus status)
{
	std::fprintf(stderr, "graphspin: %s\n", printable(error.what()).c_str());
	return status;
}

} // namespace
} // namespace rtgpu::graphspin

int rtgpu::graphspin_main(int argc, char **argv)
{
	using namespace graphspin;

	try {
		const Options options = parse_options({ argv + 1, argv + argc });

		if (options.help)
			std::fputs(usage, stdout);
		else
			Spinner(options).run();
		return exit_done;
	} catch (const BadInput &error) {
		return complain(error, exit_bad_input);
	} catch (const ptask::Error &error) {
		return complain(error, error.code() == EINVAL ? exit_bad_input : exit_failed);
	} catch (const std::exception &error) {
		return complain(error, exit_failed);
	}
}
