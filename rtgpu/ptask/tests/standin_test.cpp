// SPDX-License-Identifier: MIT
// The cuda device without a card: loading kernels, CUDA graphs, and freeing everything.
#include "standin.h"
#include "standin_kernels.hpp"
#include "support.hpp"

const Tested tested = Tested::stand_in;

namespace {

class StandIn : public testing::Environment {
	void SetUp() override
	{
		setenv("LGPU_CUDA_DRIVER", STANDIN, 1);
		standin::define_kernel("add", { 8, 8, 8, 4 }, add_kernel().emulated);
		standin::define_kernel("scale", { 8, 4, 8, 4 }, scale_kernel().emulated);
		standin::define_kernel("increment", { 8, 4 }, increment_kernel().emulated);
		standin::define_kernel("_Z9incrementPij", { 8, 4 }, increment_kernel().emulated);
	}

	void TearDown() override
	{
		const standin::Log log = standin::take_log();

		EXPECT_THAT(log.complaints, ElementsAre());
		EXPECT_EQ(log.live_objects, 0);
		EXPECT_EQ(standin::take_counts().live_objects, 0);
	}
};

const auto *const environment = testing::AddGlobalTestEnvironment(new StandIn);

using Cuda = WithRuntime;

void run_alone(const Runtime &runtime, Kernel kernel, const std::function<void(Ptask &)> &finish)
{
	Graph graph(runtime);
	Ptask ptask = graph.gpu_task("lone", std::move(kernel));
	const Port data = ptask.input("data", row);
	Channel in = graph.input(data), out = graph.output(ptask.in_out("changed", data));

	finish(ptask);
	graph.run();
	in.push_copy(numbers_from(0));
	EXPECT_EQ(contents(out.pull(patience)), numbers_from(1));
}

void with_width(Ptask &ptask)
{
	ptask.constant(width);
}

TEST_F(Cuda, AKernelThatDoesNotFitItsPtaskIsRefused)
{
	const Runtime runtime = start();
	const auto wide = [](Ptask &ptask) { ptask.constant(uint64_t{ width }); };
	const auto greedy = [](Ptask &ptask) {
		ptask.constant(width).set_geometry({ {}, {}, 1 << 20 });
	};

	run_alone(runtime, increment_kernel(), with_width);
	EXPECT_ERROR(run_alone(runtime, increment_kernel(), [](Ptask &) {}), EINVAL,
		     "ptask lone of graph graph: its kernel takes 2 arguments, but is given 1");
	EXPECT_ERROR(run_alone(runtime, increment_kernel(), wide), EINVAL,
		     "argument 2 has 4 bytes, but is given 8");
	EXPECT_ERROR(run_alone(runtime, increment_kernel(), greedy), EIO, "shared memory");
	EXPECT_ERROR(run_alone(runtime, { .image = "...", .entry = "absent" }, with_width), EINVAL,
		     "no kernel called absent");
	EXPECT_ERROR(run_alone(runtime, { .emulated = increment_kernel().emulated }, with_width),
		     EINVAL, "emulated device alone");
}

TEST_F(Cuda, SourceIsCompiledByNvrtcOrRefusedWithItsLog)
{
	const Runtime runtime = start();
	Kernel kernel = { .source = increment_kernel().image, .entry = "increment" };

	if (throws([&] { run_alone(runtime, kernel, with_width); }, ENOTSUP, "needs NVRTC"))
		GTEST_SKIP() << "there is no NVRTC here";
	EXPECT_THAT(standin::latest_image(), testing::StartsWith("\177ELF"));
	kernel.source += "UNKNOWN;";
	EXPECT_ERROR(run_alone(runtime, kernel, with_width), EINVAL, "lone(15): error");
	kernel.options = { "-DUNKNOWN=" };
	run_alone(runtime, kernel, with_width);
}

TEST_F(Cuda, ALauncherGetsTheLibrarysStream)
{
	const auto launcher = [](const Call &call) {
		EXPECT_NE(call.stream, nullptr);
		increment_kernel().emulated(call);
	};

	run_alone(start(), { .launcher = launcher }, with_width);
}

// Two branches that meet: 2x + 1 and 3x + 1, summed.
struct Diamond {
	explicit Diamond(const Runtime &runtime) : graph(runtime)
	{
		const Stage top = scale(graph, "top", 1), left = scale(graph, "left", 2),
			    right = scale(graph, "right", 3);
		Ptask sum = graph.gpu_task("sum", add_kernel());

		graph.connect(top.out, left.in);
		graph.connect(top.out, right.in);
		graph.connect(left.out, sum.input("a", row));
		graph.connect(right.out, sum.input("b", row));
		ends = { graph.input(top.in), graph.output(sum.output("to", row)) };
		sum.constant(width);
		graph.run();
	}

	void run(int instances)
	{
		for (int i = 0; i < instances; i++) {
			ends.in.push_copy(Numbers(width, i));
			EXPECT_EQ(contents(ends.out.pull(patience)),
				  Numbers(width, 5 * (i + 1) + 2));
		}
	}

	Graph graph;
	Ends ends;
};

TEST_F(Cuda, ASteadyGraphIsOneLaunchThatNeedsNoNewArguments)
{
	standin::take_counts();
	Diamond diamond(start({ .hold_ns = 60 * bench::second }));

	EXPECT_EQ(standin::take_counts().images, 2);
	diamond.run(7);
	standin::take_counts();
	diamond.run(20);
	const standin::Counts counts = standin::take_counts();

	EXPECT_EQ(counts.graph_launches, 20);
	EXPECT_EQ(counts.kernel_launches + counts.argument_updates, 0);
}

TEST_F(Cuda, KernelsGoOneByOneIfTheDriverRefusesTheirGraph)
{
	Diamond diamond(start({ .hold_ns = 60 * bench::second }));

	standin::refuse_launches(0, 1);
	diamond.run(5);
	EXPECT_EQ(diamond.graph.statistics().fused, 0);
	standin::refuse_launches(701, 1);
	EXPECT_ERROR(diamond.run(1), EIO,
		     "ptask top of graph graph has failed: its kernel cannot be launched");
	standin::refuse_launches(0, 0);
}

TEST_F(Cuda, AFaultOnTheCardFailsThePull)
{
	Diamond diamond(start());

	diamond.run(1);
	standin::set_faulty(true);
	EXPECT_ERROR(diamond.run(1), EIO, "the channel to top.from: a copy has failed");
	standin::set_faulty(false);
}

TEST_F(Cuda, TerminatingFreesAllButTheDatablocksThatAreHeld)
{
	const Runtime runtime = start();

	Diamond(runtime).run(1); // so that the workers are there
	const int idle = standin::take_log().live_objects;
	Diamond diamond(runtime);
	Block held = diamond.ends.in.allocate();

	diamond.run(2);
	diamond.graph.terminate();
	EXPECT_EQ(standin::take_counts().live_objects, 0);
	EXPECT_GT(standin::take_log().live_objects, idle);
	held = {};
	EXPECT_EQ(standin::take_log().live_objects, idle);
}

} // namespace
