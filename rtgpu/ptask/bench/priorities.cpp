// SPDX-License-Identifier: MIT
// The paper's figure 13: four busy graphs of different priorities on one GPU.
#include <thread>

#include "contest.hpp"
#include "micro/dataflow.hpp"
#include "policies.hpp"

using namespace bench;

namespace {

constexpr int priorities[] = { 2, 4, 6, 8 };
constexpr uint64_t warm_up_ns = 300 * ms, measured_ns = second;

// A graph, and a thread that keeps it full.
class Contender {
public:
	Contender(const micro::Stage &stage, const ptask::Runtime &runtime, int priority)
		: graph(stage.workload, runtime, "priority-" + std::to_string(priority))
	{
		graph.load(stage.inputs);
		graph.set_priority(priority);
	}

	void start()
	{
		feeder = std::jthread([this](const std::stop_token &stop) {
			try {
				graph.run_while([&](unsigned int pushed) {
					return !pushed || !stop.stop_requested();
				});
			} catch (const std::exception &) {
				failure = std::current_exception();
			}
		});
	}

	void finish(const micro::Check &check)
	{
		feeder = {};
		if (failure)
			std::rethrow_exception(failure);
		check(graph.outputs());
		graph.audit();
	}

	double invocations() const { return static_cast<double>(graph.statistics().invocations); }

private:
	micro::Dataflow graph;
	std::exception_ptr failure;
	std::jthread feeder;
};

void measure_policy(const NamedPolicy &policy, Result &result)
{
	const ptask::Runtime runtime({ .policy = policy.policy, .gpus = { 0 } });
	// Sticky operands, or the graphs would contend for the bus and not for the execution
	// engine.
	const micro::Workload workload = micro::rectangle(
		micro::Op::gemm, runtime.is_emulated() ? 64 : 512, 6, 6, micro::Operands::sticky);
	const auto host = micro::emulated_device(); // only to hold the inputs
	const micro::Stage stage(workload, *host);
	const std::string prefix = policy.prefix;
	std::vector<std::unique_ptr<Contender>> contenders;
	Samples &counts = result.raw[prefix + "invocations"];
	double total = 0, total_priority = 0, error = 0;

	result.hardware = runtime.hardware();
	workload.generate(stage.inputs, 1);
	for (const int priority : priorities)
		contenders.push_back(std::make_unique<Contender>(stage, runtime, priority));
	for (const auto &contender : contenders)
		contender->start();
	sleep_for(warm_up_ns);
	for (const auto &contender : contenders)
		counts.push_back(contender->invocations());
	const double elapsed_ns = time_ns([] { sleep_for(measured_ns); });

	for (size_t i = 0; i < counts.size(); i++) {
		counts[i] = contenders[i]->invocations() - counts[i];
		total += counts[i];
		total_priority += priorities[i];
	}
	const micro::Check check = workload.reference(stage.inputs);

	for (const auto &contender : contenders)
		contender->finish(check);
	if (total == 0)
		throw std::runtime_error(std::string("no ptask ran under the policy ") +
					 policy.name);
	for (size_t i = 0; i < counts.size(); i++)
		error = std::max(error,
				 std::abs(counts[i] / total * total_priority / priorities[i] - 1));
	result.add(prefix + "share_error", error);
	for (size_t i = 0; i < counts.size(); i++)
		result.add(prefix + "share_of_" + std::to_string(priorities[i]), counts[i] / total);
	result.add(prefix + "invocations_per_s", total * second / elapsed_ns);
}

} // namespace

int main()
{
	return report([] {
		Result result{ "priorities" };

		for (const NamedPolicy &policy : policies)
			measure_policy(policy, result);
		result.notes.emplace_back(
			"Graphs of priority 2, 4, 6 and 8 are due shares of 0.1, 0.2, 0.3 and 0.4. "
			"The figures without a policy's name are data-aware's, the default.");
		if (result.hardware.starts_with("emulated"))
			result.notes.emplace_back(emulated_note);
		return result;
	});
}
