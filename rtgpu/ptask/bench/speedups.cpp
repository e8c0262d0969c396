// SPDX-License-Identifier: MIT
#include "contest.hpp"
#include "figures.hpp"
#include "micro/dataflow.hpp"

namespace bench {
namespace {

constexpr double turn_us = 5000;

// By baseline: its time over PTask's.
using Ratios = std::map<std::string, Samples>;

struct Tally {
	Ratios throughput, latency;
	uint64_t longest_hold_ns = 0, invocations = 0, fused = 0;
};

void measure_case(const micro::Workload &workload, micro::Device &device,
		  const ptask::Runtime &runtime, Tally &tally, Result &result)
{
	const micro::Stage stage(workload, device);
	micro::Dataflow dataflow(workload, runtime);
	std::vector<std::unique_ptr<micro::Variant>> others;
	std::vector<Entrant> entrants = { { "ptask", &dataflow, 2 * micro::window } };
	const auto key = [&](const Entrant &entrant, const char *what) {
		return workload.name + "/" + entrant.name + what;
	};

	workload.generate(stage.inputs,
			  result.raw.size()); // unlike what an earlier case left behind
	dataflow.load(stage.inputs);
	for (const micro::Baseline &baseline : micro::baselines())
		entrants.push_back({ baseline.name, others.emplace_back(baseline.make(stage)).get(),
				     baseline.least_instances });
	warm_up(entrants, turn_us);
	take_turns(entrants, turn_us);

	const micro::Check check = workload.reference(stage.inputs);

	for (const Entrant &entrant : entrants) {
		Samples &alone_us = result.raw[key(entrant, "_latency_us")];

		entrant.verify(workload, check);
		result.raw[key(entrant, "_us")] = entrant.instance_us;
		while (alone_us.size() < 3)
			alone_us.push_back(time_ns([&] { entrant.variant->run(1); }) / us);
		if (entrant.variant == &dataflow)
			continue;
		tally.throughput[entrant.name].push_back(entrant.median_us() /
							 entrants[0].median_us());
		tally.latency[entrant.name].push_back(
			percentile(alone_us, 50) /
			percentile(result.raw[key(entrants[0], "_latency_us")], 50));
	}
	dataflow.audit();

	const ptask::Statistics statistics = dataflow.statistics();

	tally.longest_hold_ns = std::max(tally.longest_hold_ns, statistics.longest_hold_ns);
	tally.invocations += statistics.invocations;
	tally.fused += statistics.fused;
}

} // namespace

void measure_speedups(std::span<const char *const> families, Result &result)
{
	const ptask::Runtime runtime({ .gpus = { 0 } });
	const bool is_emulated = runtime.is_emulated();
	const auto device = is_emulated ? micro::emulated_device() : micro::cuda_device();
	Ratios throughput, latency; // a mean for each family
	Tally tally;

	result.hardware = runtime.hardware();
	for (const char *family : families) {
		for (const micro::Workload &workload :
		     micro::cases(family, is_emulated ? micro::Sizes::small : micro::Sizes::paper))
			measure_case(workload, *device, runtime, tally, result);
		for (const auto &[name, ratios] : std::exchange(tally.throughput, {}))
			throughput[name].push_back(geometric_mean(ratios));
		for (const auto &[name, ratios] : std::exchange(tally.latency, {}))
			latency[name].push_back(geometric_mean(ratios));
	}
	for (const auto &[name, means] : throughput)
		result.add("vs_" + name, geometric_mean(means));
	for (const auto &[name, means] : latency)
		result.add("latency_vs_" + name, geometric_mean(means));
	result.add("longest_hold_us", static_cast<double>(tally.longest_hold_ns) / us);
	result.add("fused_share",
		   static_cast<double>(tally.fused) / static_cast<double>(tally.invocations));
	for (size_t i = 0; i < families.size(); i++)
		for (const auto &[name, means] : throughput)
			result.add(std::string(families[i]) + "_vs_" + name, means[i]);
	result.notes.emplace_back(
		"vs_NAME is that variant's time per instance of a stream over PTask's, and "
		"latency_vs_NAME the same for one instance alone. Every variant's results "
		"were checked.");
	result.notes.emplace_back(
		"handcoded uses one stream; handcoded_streams and cuda_graphs use four.");
}

} // namespace bench
