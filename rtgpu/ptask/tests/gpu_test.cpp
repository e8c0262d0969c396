// SPDX-License-Identifier: MIT
// What only a card can show.
#include <set>

#include "gpu_kernels.hpp"
#include "support.hpp"

const Tested tested = Tested::card;

namespace {

using OnCard = WithRuntime;

Stage stage_of(Graph &graph, const char *name, Kernel kernel)
{
	Ptask ptask = graph.gpu_task(name, std::move(kernel));
	const Port in = ptask.input("from", row), out = ptask.output("to", row);

	return { ptask.count_of(out).set_geometry({ { width }, { 1024 } }), in, out };
}

TEST_F(OnCard, KernelsStayOnTheirPartitionWhetherFusedOrNot)
{
	const Runtime runtime = start({ .hold_ns = bench::second }, { .partitions = 2 });
	std::set<int> sms[2], both;

	for (const int gpu : runtime.gpus()) {
		for (const auto kernel : { sm_marking_kernel, sm_marking_launcher }) {
			Graph graph(runtime);
			Stage a = stage_of(graph, "a", kernel()),
			      b = stage_of(graph, "b", kernel());
			Ends ends = chain(graph, { a, b });

			a.ptask.pin(gpu);
			b.ptask.pin(gpu);
			graph.run();
			for (int i = 0; i < 10; i++) {
				ends.in.push_copy(Numbers(width, -1));
				for (const int sm : contents(ends.out.pull(patience)))
					sms[gpu].insert(sm);
			}
			EXPECT_EQ(graph.statistics().fused, kernel == sm_marking_kernel ? 14 : 0);
		}
		EXPECT_EQ(sms[gpu].erase(-1), 1);
		EXPECT_LE(sms[gpu].size(), lgpu_domain_get_gpu(*domain, gpu)->sm_count);
		both.insert(sms[gpu].begin(), sms[gpu].end());
	}
	EXPECT_EQ(both.size(), sms[0].size() + sms[1].size());
}

// In a new process, since it leaves one without a usable context.
TEST_F(OnCard, AKernelThatTrapsFailsThePullWithItsName)
{
	const auto trap = [this] {
		Graph graph(start());
		Ends ends = chain(graph, { stage_of(graph, "broken", faulting_kernel()) });

		graph.run();
		ends.in.push_copy(numbers_from(0));
		EXPECT_ERROR(ends.out.pull(patience), EIO,
			     "ptask broken of graph graph has failed");
	};

	GTEST_FLAG_SET(death_test_style, "threadsafe");
	EXPECT_EXIT((trap(), _exit(HasFailure())), testing::ExitedWithCode(0), "");
}

} // namespace
