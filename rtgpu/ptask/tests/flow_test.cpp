// SPDX-License-Identifier: MIT
// Data flowing through graphs. These run on the emulated device, the stand-in driver and a card.
#include <random>
#include <thread>

#include "support.hpp"

namespace {

using Flow = WithRuntime;

Numbers scaled(Numbers numbers, int factor)
{
	for (int &x : numbers)
		x = x * factor + 1;
	return numbers;
}

TEST_F(Flow, WhatPassesBetweenKernelsStaysOnTheGpu)
{
	Graph graph(start());
	auto [in, out] =
		chain(graph, { scale(graph, "a", 2), scale(graph, "b", 3), scale(graph, "c", 5) });

	graph.run();
	for (int i = 0; i < 10; i++) {
		in.push_copy(numbers_from(i));
		EXPECT_EQ(contents(out.pull(patience)),
			  scaled(scaled(scaled(numbers_from(i), 2), 3), 5));
	}
	const Statistics seen = graph.statistics();

	EXPECT_THAT(
		(std::vector{ seen.invocations, seen.copies_in, seen.copies_out, seen.migrations }),
		ElementsAre(30, 10, 10, 0));
}

TEST_F(Flow, AnOutputFansOutToKernelsFunctionsAndTheProgram)
{
	Graph graph(start());
	const Stage first = scale(graph, "first", 2), kernel = scale(graph, "kernel", 3);
	const Stage function = relay(graph, "function", false);
	Channel in = graph.input(first.in), direct = graph.output(first.out);
	Channel by_kernel = graph.output(kernel.out), by_function = graph.output(function.out);

	graph.connect(first.out, kernel.in);
	graph.connect(first.out, function.in);
	graph.run();
	in.push_copy(numbers_from(7));
	EXPECT_EQ(contents(direct.pull(patience)), scaled(numbers_from(7), 2));
	EXPECT_EQ(contents(by_function.pull(patience)), scaled(numbers_from(7), 2));
	EXPECT_EQ(contents(by_kernel.pull(patience)), scaled(scaled(numbers_from(7), 2), 3));
	EXPECT_EQ(graph.statistics().copies_out, 2);
}

TEST_F(Flow, AStickyPortKeepsItsValueUntilTheNextComes)
{
	Graph graph(start());
	Ptask sum = graph.gpu_task("sum", add_kernel()),
	      times = graph.gpu_task("times", scale_kernel());
	Channel in = graph.input(sum.input("a", row)), offset = graph.input(sum.sticky("b", row));
	const Port summed = sum.output("to", row), from = times.input("from", row);
	Channel factor =
		graph.input(times.sticky("factor", Template::array<int>(), Binding::parameter));
	Channel out = graph.output(times.output("to", row));

	sum.constant(width);
	times.constant(width);
	graph.connect(summed, from);
	graph.run();
	for (int round = 1; round < 20; round++) {
		offset.push_copy(Numbers(width, -1));
		offset.push_copy(Numbers(width, round));
		factor.push_copy(Numbers{ round });
		for (int i = 0; i < 2; i++) {
			in.push_copy(numbers_from(i));
			EXPECT_EQ(contents(out.pull(patience)),
				  scaled(numbers_from(i + round), round));
		}
	}
}

TEST_F(Flow, AChangeInPlaceIsNotSeenByOtherReaders)
{
	Graph graph(start());
	std::vector<Stage> stages;

	for (const char *name : { "a", "b", "c" }) {
		Ptask ptask = graph.gpu_task(name, increment_kernel());
		const Port data = ptask.input("data", row);

		stages.push_back({ ptask.count_of(data), data, ptask.in_out("changed", data) });
	}
	auto [in, out] = chain(graph, stages);
	Channel midway = graph.output(stages[1].out, { .delivery = Delivery::in_place });

	graph.run();
	for (int i = 0; i < 10; i++) {
		Block block = in.allocate(), kept;

		std::ranges::copy(numbers_from(i), block.write<int>().begin());
		if (i % 2)
			kept = block;
		in.push(std::move(block));
		EXPECT_EQ(contents(out.pull(patience)), numbers_from(i + 3));
		EXPECT_EQ(contents(midway.pull(patience)), numbers_from(i + 2));
		if (!kept)
			continue;
		in.push(kept); // it is still on the GPU, as it was
		EXPECT_EQ(contents(out.pull(patience)), numbers_from(i + 3));
		midway.pull(patience);
	}
}

TEST_F(Flow, ADatablockGoesFromGraphToGraphWithoutACopyAndOutlivesBoth)
{
	Block result;
	{
		const Runtime runtime = start();
		Graph first(runtime), second(runtime);
		Ends a = chain(first, { scale(first, "a", 2) }, { .delivery = Delivery::in_place });
		Ends b = chain(second, { scale(second, "b", 3) },
			       { .delivery = Delivery::in_place });

		first.run();
		second.run();
		a.in.push_copy(numbers_from(0));
		b.in.push(a.out.pull(patience));
		result = b.out.pull(patience);
		EXPECT_EQ(first.statistics().copies_out + second.statistics().copies_in, 0);
	}
	EXPECT_FALSE(result.is_on_host());
	EXPECT_EQ(contents(result), scaled(scaled(numbers_from(0), 2), 3));
	EXPECT_TRUE(result.is_on_host());
	EXPECT_EQ(result.gpus(), 1);
	result.write<int>()[0] = 0;
	EXPECT_EQ(result.gpus(), 0);
}

TEST_F(Flow, ADatablockOfAGraphWithoutKernelsReachesTheGpu)
{
	const Runtime runtime = start();
	Graph first(runtime), second(runtime);
	Ends a = chain(first, { relay(first, "a", false) }),
	     b = chain(second, { scale(second, "b", 3) });

	first.run();
	second.run();
	a.in.push_copy(numbers_from(0));
	b.in.push(a.out.pull(patience));
	EXPECT_EQ(contents(b.out.pull(patience)), scaled(numbers_from(0), 3));
}

TEST_F(Flow, ShortKernelsAreFusedAndGiveTheSameResults)
{
	Graph graph(start({ .hold_ns = 60 * bench::second }));
	std::vector<Stage> stages(40);
	int pulled = 0;

	for (size_t i = 0; i < stages.size(); i++)
		stages[i] = scale(graph, std::to_string(i), 1);
	Ends ends = chain(graph, stages);
	const auto pull = [&] {
		EXPECT_EQ(contents(ends.out.pull(patience)), numbers_from(40 + pulled++));
	};

	graph.run();
	// It runs far ahead of the pulls first, and must find back to firing whole.
	for (int i = 0; i < 30; i++)
		ends.in.push_copy(numbers_from(i), patience);
	while (pulled < 30)
		pull();
	const Statistics before = graph.statistics();

	for (int i = 30; i < 40; i++) {
		ends.in.push_copy(numbers_from(i));
		pull();
	}
	EXPECT_EQ(graph.statistics().fused - before.fused, 400);
	EXPECT_EQ(graph.statistics().holds - before.holds, 10);
}

TEST_F(Flow, FusingNeverMakesAPtaskWaitForAnothersInput)
{
	Graph graph(start({ .hold_ns = 60 * bench::second }));
	const Stage first = scale(graph, "first", 1);
	Ptask sum = graph.gpu_task("sum", add_kernel());
	Channel in = graph.input(first.in), midway = graph.output(first.out);

	graph.connect(first.out, sum.input("a", row));
	Channel late = graph.input(sum.input("b", row)), out = graph.output(sum.output("to", row));

	sum.constant(width);
	graph.run();
	for (int i = 0; i < 10; i++) {
		in.push_copy(Numbers(width, i));
		late.push(midway.pull(patience));
		EXPECT_EQ(contents(out.pull(patience)), Numbers(width, 2 * (i + 1)));
	}
}

TEST_F(Flow, AFusedPtaskSeesTheStickyValueThatCameBeforeItsData)
{
	Graph graph(start({ .hold_ns = 60 * bench::second }));
	const Stage first = scale(graph, "first", 1);
	Ptask sum = graph.gpu_task("sum", add_kernel());
	Channel in = graph.input(first.in);

	graph.connect(first.out, sum.input("a", row));
	Channel offset = graph.input(sum.sticky("b", row)),
		out = graph.output(sum.output("to", row));

	sum.constant(width);
	graph.run();
	const Block data = [&] {
		Block block = in.allocate();

		std::ranges::fill(block.write<int>(), 0);
		return block;
	}();

	for (int i = 0; i < 50; i++) {
		offset.push_copy(Numbers(width, i));
		in.push(data); // it is on the GPU already, so it arrives first
		EXPECT_EQ(contents(out.pull(patience)), Numbers(width, i + 1));
	}
}

// Each ptask sums two inputs or earlier outputs. Some run on the CPU, and some are pinned.
void check_random_graph(const Runtime &runtime, unsigned int seed, uint64_t period_ns)
{
	constexpr int ptasks = 12, instances = 25;
	std::mt19937 random(seed);
	Graph graph(runtime, { .period_ns = period_ns });
	std::vector<Port> made;
	std::vector<Channel> inputs;
	std::vector<std::pair<Channel, int>> outputs; // and how many inputs it sums
	std::vector<int> factors(ptasks), readers(ptasks);

	for (int i = 0; i < ptasks; i++) {
		const bool on_cpu = random() % 6 == 0;
		Ptask sum = on_cpu ? graph.cpu_task(std::to_string(i), add_kernel().emulated) :
				     graph.gpu_task(std::to_string(i), add_kernel());

		for (const char *port : { "a", "b" }) {
			const ChannelParams params = { 1 +
						       static_cast<unsigned int>(random() % 3) };

			if (const size_t from = random() % (i + 2); from < made.size()) {
				graph.connect(made[from], sum.input(port, row), params);
				factors[i] += factors[from];
				readers[from]++;
			} else {
				inputs.push_back(graph.input(sum.input(port, row), params));
				factors[i]++;
			}
		}
		if (!on_cpu && random() % 6 == 0)
			sum.pin(runtime.gpus()[random() % runtime.gpus().size()]);
		made.push_back(sum.output("to", row));
		sum.constant(width);
	}
	for (int i = 0; i < ptasks; i++)
		if (!readers[i] || random() % 4 == 0)
			outputs.emplace_back(
				graph.output(made[i], { .delivery = Delivery(random() % 2) }),
				factors[i]);
	graph.run();
	const std::jthread pusher([&] {
		for (int i = 0; i < instances; i++)
			for (Channel &in : inputs)
				in.push_copy(Numbers(width, i), patience);
		for (Channel &in : inputs)
			in.close();
	});

	for (int i = 0; i < instances; i++)
		for (auto &[out, factor] : outputs)
			EXPECT_EQ(contents(out.pull(patience)), Numbers(width, i * factor))
				<< "seed " << seed;
	for (auto &[out, factor] : outputs)
		EXPECT_FALSE(out.pull(patience));
}

TEST_F(Flow, RandomGraphsGiveTheirSumsUnderEveryPolicy)
{
	lgpu_domain_params platform = {};
	unsigned int seed = 0;

	(tested == Tested::card ? platform.partitions : platform.cards) = 3;
	for (const Policy policy :
	     { Policy::data_aware, Policy::priority, Policy::fifo, Policy::first_available }) {
		const Runtime runtime = start(
			{ .policy = policy, .hold_ns = 5 * bench::ms, .migrate_after_ns = 50'000 },
			platform);

		for (int i = 0; i < 3; i++)
			check_random_graph(runtime, seed++, 0);
	}
}

TEST_F(Flow, RandomGraphsGiveTheirSumsOnOneGpuWithOneToken)
{
	const Runtime runtime = start({ .hold_ns = 5 * bench::ms }, { .tokens_per_gpu = 1 });

	for (unsigned int seed = 100; seed < 108; seed++)
		check_random_graph(runtime, seed, 0);
}

TEST_F(Flow, RandomPeriodicGraphsGiveTheirSums)
{
	const Runtime runtime = start();

	for (unsigned int seed = 200; seed < 203; seed++)
		check_random_graph(runtime, seed, 2 * bench::ms);
}

} // namespace
