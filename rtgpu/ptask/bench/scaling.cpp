// SPDX-License-Identifier: MIT
#include <array>

#include "contest.hpp"
#include "figures.hpp"
#include "micro/dataflow.hpp"
#include "policies.hpp"

namespace bench {
namespace {

constexpr uint32_t partitions = 4, breadth = 8, most_depth = 6;
constexpr double turn_us = 24'000; // long beside the 0.5 ms in which a graph fills and drains

struct Tally {
	Samples speedups;
	uint64_t migrations = 0, gpu_inputs = 0;

	double migration_rate() const
	{
		return static_cast<double>(migrations) / static_cast<double>(gpu_inputs);
	}
};

// By policy.
using Tallies = std::array<Tally, std::size(policies)>;

// The first runtime has one partition, and each other one has all, and its own policy.
void measure_case(const micro::Workload &workload, const std::vector<ptask::Runtime> &runtimes,
		  Tallies &tallies, Result &result)
{
	const auto host = micro::emulated_device(); // only to hold the inputs
	const micro::Stage stage(workload, *host);
	std::vector<micro::Dataflow> graphs;
	std::vector<Entrant> entrants;

	workload.generate(stage.inputs, result.raw.size());
	graphs.reserve(runtimes.size());
	for (size_t i = 0; i < runtimes.size(); i++) {
		graphs.emplace_back(workload, runtimes[i]).load(stage.inputs);
		entrants.push_back({ i ? policies[i - 1].name : "one_partition", &graphs[i],
				     2 * micro::window });
	}
	warm_up(entrants, turn_us);
	take_turns(entrants, turn_us);

	const micro::Check check = workload.reference(stage.inputs);

	for (size_t i = 0; i < runtimes.size(); i++) {
		entrants[i].verify(workload, check);
		graphs[i].audit();
		result.raw["scaling/" + workload.name + "/" + entrants[i].name + "_us"] =
			entrants[i].instance_us;
	}
	for (size_t i = 0; i < tallies.size(); i++) {
		const ptask::Statistics statistics = graphs[i + 1].statistics();

		tallies[i].speedups.push_back(entrants[0].median_us() /
					      entrants[i + 1].median_us());
		tallies[i].migrations += statistics.migrations;
		tallies[i].gpu_inputs += statistics.gpu_inputs;
	}
}

} // namespace

void measure_scaling(Result &result)
{
	// The partitions take turns at one pair of copy engines, which would idle at each
	// hand-over.
	const Domain domain(
		{ .flags = LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_PRIVATE | LGPU_DOMAIN_PIPELINE,
		  .partitions = partitions,
		  .tokens_per_gpu = LGPU_TOKENS_UNLIMITED });
	const uint32_t n = domain.info().device == LGPU_DEVICE_EMULATED ? 64 : 512;
	std::vector<ptask::Runtime> runtimes;
	Tallies gemm, madd;

	result.hardware = domain.info().hardware;
	runtimes.emplace_back(ptask::RuntimeParams{ domain.name(), "one", {}, { 0 } });
	for (const NamedPolicy &each : policies)
		runtimes.emplace_back(
			ptask::RuntimeParams{ domain.name(), each.name, each.policy });
	for (uint32_t depth = 1; depth <= most_depth; depth++)
		for (const micro::Op op : { micro::Op::gemm, micro::Op::madd })
			measure_case(
				micro::rectangle(op, n, breadth, depth, micro::Operands::sticky),
				runtimes, op == micro::Op::gemm ? gemm : madd, result);
	for (size_t i = 0; i < gemm.size(); i++) {
		const std::string prefix = policies[i].prefix;

		result.add(prefix + "scaling", geometric_mean(gemm[i].speedups));
		result.add(prefix + "migration_rate", gemm[i].migration_rate());
		result.add(prefix + "madd_scaling", geometric_mean(madd[i].speedups));
		result.add(prefix + "madd_migration_rate", madd[i].migration_rate());
	}
	result.notes.push_back(
		"scaling is that of gemm, on matrices of " + std::to_string(n) + " by " +
		std::to_string(n) +
		". Each instance copies one matrix in and one out for each column; the other "
		"operands are sticky. The partitions share the card's copy engines.");
}

} // namespace bench
