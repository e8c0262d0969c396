// SPDX-License-Identifier: MIT
// What is asked of the variants on either device.
#pragma once

#include <gtest/gtest.h>

#include "handles.h"
#include "micro/dataflow.hpp"

namespace micro {

// Twice, so that what the first inputs left behind is wrong for the second.
inline void expect_right_results(const Workload &workload, Device &device,
				 const ptask::Runtime &runtime, unsigned int instances)
{
	SCOPED_TRACE(workload.name);
	const Stage stage(workload, device);
	Dataflow dataflow(workload, runtime);
	std::vector<std::unique_ptr<Variant>> others;

	for (const Baseline &baseline : baselines())
		others.push_back(baseline.make(stage));
	for (const unsigned int count : { instances, 1U }) {
		workload.generate(stage.inputs, count);
		const Check check = workload.reference(stage.inputs);

		dataflow.load(stage.inputs);
		dataflow.run(count);
		EXPECT_NO_THROW(check(dataflow.outputs())) << "ptask";
		for (size_t i = 0; i < others.size(); i++) {
			others[i]->run(count);
			EXPECT_NO_THROW(check(others[i]->outputs())) << baselines()[i].name;
		}
	}
	const ptask::Statistics statistics = dataflow.statistics();

	EXPECT_EQ(statistics.invocations, (instances + 1) * workload.steps.size());
	EXPECT_EQ(statistics.copies_in, (instances + 1) * workload.inputs.size());
	EXPECT_EQ(statistics.copies_out, (instances + 1) * workload.outputs.size());
}

inline bench::Domain domain_on(lgpu_device device, uint32_t partitions = 1, uint32_t modes = 0)
{
	return bench::Domain({ .flags = LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_PRIVATE | modes,
			       .device = device,
			       .partitions = partitions });
}

// With sticky operands, as the benchmarks of scaling and of priorities have them.
inline void expect_right_results_on_partitions(lgpu_device device, uint32_t modes)
{
	const bench::Domain domain = domain_on(device, 4, modes);
	const Workload workload = rectangle(Op::gemm, 128, 5, 2, Operands::sticky);
	const auto host = emulated_device();
	const Stage stage(workload, *host);

	workload.generate(stage.inputs, 1);
	for (const ptask::Policy policy : { ptask::Policy::data_aware, ptask::Policy::fifo }) {
		Dataflow dataflow(workload,
				  ptask::Runtime({ .domain = domain.name(), .policy = policy }));

		dataflow.load(stage.inputs);
		dataflow.run(2 * window);
		EXPECT_NO_THROW(workload.reference(stage.inputs)(dataflow.outputs()));
		EXPECT_NO_THROW(dataflow.audit());
	}
}

} // namespace micro
