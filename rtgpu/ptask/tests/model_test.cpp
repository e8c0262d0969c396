// SPDX-License-Identifier: MIT
// What a graph refuses, its channels and states, irregular data, failures and its end.
#include <thread>

#include "geometry.hpp"
#include "support.hpp"

const Tested tested = Tested::emulated;

namespace {

using Model = WithRuntime;

void nothing(const Call &) {}

TEST_F(Model, AChannelRefusesTemplatesThatDiffer)
{
	Graph graph(start());
	const Stage stage = scale(graph, "camera", 1);
	const Port narrow =
		graph.cpu_task("sink", nothing).input("image", Template::array<int>(20, 15));

	EXPECT_ERROR(graph.connect(stage.out, narrow), EINVAL,
		     "camera.to has 300 elements of 4 bytes, and sink.image has 20x15 elements");
	EXPECT_ERROR(graph.input(narrow, { .shape = row }), EINVAL, "the channel has 300 elements");
	Channel wide = graph.input(stage.in), other = graph.input(narrow);

	graph.output(stage.out);
	graph.run();
	EXPECT_ERROR(other.push(wide.allocate()), EINVAL, "takes 20x15 elements");
	EXPECT_ERROR(wide.push_copy(Numbers(3)), EINVAL, "not 12 bytes");
}

TEST_F(Model, ACycleIsRefusedWithItsPtasks)
{
	Graph graph(start());
	const Stage a = scale(graph, "a", 1), b = scale(graph, "b", 1), c = scale(graph, "c", 1);
	const Stage after = scale(graph, "after", 1);

	graph.connect(a.out, b.in);
	graph.connect(b.out, c.in);
	graph.connect(c.out, a.in);
	graph.connect(c.out, after.in);
	graph.output(after.out);
	EXPECT_ERROR(graph.run(), EINVAL, "has a cycle: c -> a -> b -> c");
}

TEST_F(Model, UnboundPortsAreNamedAndCanBeBoundThen)
{
	Graph graph(start());
	const Stage stage = scale(graph, "lone", 1);

	EXPECT_ERROR(graph.run(), EINVAL, "without a channel: lone.from, lone.to");
	Ends ends = chain(graph, { stage });

	EXPECT_ERROR(ends.out.pull(), EINVAL, "has not been run");
	graph.run();
	ends.in.push_copy(numbers_from(0));
	EXPECT_EQ(contents(ends.out.pull(patience)), numbers_from(1));
	EXPECT_ERROR(scale(graph, "late", 1), EINVAL, "cannot change");
	EXPECT_ERROR(graph.run(), EINVAL, "run already");
	EXPECT_ERROR(ends.in.pull(), EINVAL, "cannot be pulled");
	EXPECT_ERROR(ends.out.allocate(), EINVAL, "can only be pulled");
}

TEST_F(Model, MisuseIsRefusedWithItsCause)
{
	const Runtime runtime = start();
	Graph graph(runtime), other(runtime);
	Stage stage = scale(graph, "a", 1);

	graph.input(stage.in);
	EXPECT_ERROR(graph.input(stage.in), EINVAL, "a.from has a channel already");
	EXPECT_ERROR(graph.input(stage.out), EINVAL, "a.to is no input port");
	EXPECT_ERROR(other.output(stage.out), EINVAL, "needs ports of that graph");
	EXPECT_ERROR(scale(graph, "a", 1), EINVAL, "two ptasks called a");
	EXPECT_ERROR(scale(graph, "new\nline", 1), EINVAL, "control characters");
	EXPECT_ERROR(stage.ptask.input("from", row), EINVAL, "two ports called a.from");
	EXPECT_ERROR(stage.ptask.input("x", Template::array<int>(0)), EINVAL,
		     "a.x needs a template");
	EXPECT_ERROR(stage.ptask.input("x", Template::array<int>(1 << 30, 1 << 30, 16)), EINVAL,
		     "2^32");
	EXPECT_ERROR(stage.ptask.pin(3), EINVAL, "GPU 3");
	EXPECT_ERROR(stage.ptask.set_priority(0), EINVAL, "1 to 1000");
	EXPECT_ERROR(stage.ptask.set_geometry({ {}, { 64, 64 } }), EINVAL, "1024 threads");
	EXPECT_ERROR(graph.gpu_task("b", {}), EINVAL, "needs one kernel");
	EXPECT_ERROR(Graph(runtime, { .deadline_ns = 5 }).run(), EINVAL, "needs a period");
	EXPECT_ERROR(Runtime({ .domain = domain->name(), .gpus = { 1 } }).gpus(), EINVAL,
		     "domain has 1");
	EXPECT_ERROR(other.run(), EINVAL, "has no ptask");
	other.gpu_task("card", { .source = "...", .entry = "f" });
	EXPECT_ERROR(other.run(), EINVAL, "ptask card of graph graph cannot run on the emulated");
}

TEST(Geometry, CoversEveryPointWithLessThanABlockToSpare)
{
	const auto fits = [](uint64_t blocks, uint64_t threads, uint64_t size) {
		return blocks * threads >= size && (blocks - 1) * threads < size;
	};

	for (const uint32_t x : { 1U, 3U, 32U, 300U, UINT32_MAX })
		for (const uint32_t y : { 1U, 2U, 9U, 1000U })
			for (const uint32_t z : { 1U, 5U, 500U }) {
				const auto [grid, block, shared] =
					detail::infer_geometry({ x, y, z });

				EXPECT_TRUE(fits(grid.x, block.x, x) && fits(grid.y, block.y, y) &&
					    fits(grid.z, block.z, z) && block.points() <= 256 &&
					    block.z <= 64)
					<< x << " " << y << " " << z;
			}
	EXPECT_EQ(detail::infer_geometry({ 640, 480 }), (Geometry{ { 20, 60 }, { 32, 8 } }));
}

TEST_F(Model, GeometryComesFromTheTemplateUnlessItIsSet)
{
	Graph graph(start());
	std::vector<Geometry> seen;
	const auto note = [&](const Call &call) { seen.push_back(call.geometry); };
	Stage inferred = relay(graph, "inferred", true, note),
	      set = relay(graph, "set", true, note);
	Ends ends = chain(graph, { inferred, set });

	set.ptask.set_geometry({ { 7 }, { 8, 2 }, 64 });
	graph.run();
	ends.in.push_copy(numbers_from(0));
	ends.out.pull(patience);
	EXPECT_THAT(seen, ElementsAre(Geometry{ { 2 }, { 256 } }, Geometry{ { 7 }, { 8, 2 }, 64 }));
}

TEST_F(Model, APtaskGoesThroughTheFourStates)
{
	Graph graph(start());
	Gate gate;
	const Stage slow = relay(graph, "slow", true, [&](const Call &) { gate.pass(); });
	const Stage other = relay(graph, "other", true);
	Ends a = chain(graph, { slow }, { .capacity = 1 }), b = chain(graph, { other });

	graph.run();
	EXPECT_EQ(slow.ptask.state(), State::waiting);
	a.in.push_copy(numbers_from(0));
	EXPECT_TRUE(eventually([&] { return slow.ptask.state() == State::executing; }));
	b.in.push_copy(numbers_from(0));
	EXPECT_TRUE(eventually([&] { return other.ptask.state() == State::queued; }));
	gate.open();
	a.in.push_copy(numbers_from(1));
	EXPECT_TRUE(eventually([&] { return slow.ptask.state() == State::completed; }));
	EXPECT_EQ(slow.ptask.invocations(), 2);
	a.out.pull(patience);
	EXPECT_EQ(slow.ptask.state(), State::waiting);
}

TEST_F(Model, FullAndEmptyChannelsTimeOutAndLoseNothing)
{
	Graph graph(start());
	Ends ends = chain(graph, { scale(graph, "a", 1) }, { .capacity = 2 });

	graph.run();
	EXPECT_ERROR(ends.out.pull(1ms), ETIMEDOUT, "the channel from a.to");
	for (int i = 0; i < 5; i++) // two in each channel, and one at the output port
		ends.in.push_copy(numbers_from(i), patience);
	Block extra = ends.in.allocate(patience);

	std::ranges::copy(numbers_from(5), extra.write<int>().begin());
	EXPECT_ERROR(ends.in.push(std::move(extra), 20ms), ETIMEDOUT, "the channel to a.from");
	EXPECT_EQ(contents(ends.out.pull(patience)), numbers_from(1));
	ends.in.push(extra, patience);
	EXPECT_ERROR(extra.write(), EINVAL, "other references");
	for (int i = 1; i < 6; i++)
		EXPECT_EQ(contents(ends.out.pull(patience)), numbers_from(i + 1));
}

TEST_F(Model, AProgramThatHoldsAWholePoolIsToldSo)
{
	Graph graph(start());
	Ends ends = chain(graph, { scale(graph, "a", 1) });
	std::vector<Block> held;

	graph.run();
	while (held.size() < ends.out.pool_size()) {
		ends.in.push_copy(numbers_from(0));
		held.push_back(ends.out.pull(patience));
	}
	ends.in.push_copy(numbers_from(8));
	EXPECT_ERROR(ends.out.pull(20ms), ETIMEDOUT, "its whole pool is in use");
	held.pop_back();
	EXPECT_EQ(contents(ends.out.pull(patience)), numbers_from(9));
}

// The paper's pattern: one kernel finds the output's size, and a second fills it.
struct Initials {
	static std::string of_long_words(const Call &call)
	{
		std::string found;

		EXPECT_EQ(call.extent.x, call.ports[1].count);
		for (const Record record : call.port<Record>(1))
			if (record.length > 2)
				found += call.port<char>(0)[record.offset];
		return found;
	}

	explicit Initials(Graph &graph)
	{
		const auto counting = [](const Call &call) {
			call.port<uint64_t>(2)[0] = of_long_words(call).size();
		};
		const auto filling = [](const Call &call) {
			std::ranges::copy(of_long_words(call), call.port<char>(3).begin());
		};
		Ptask count = graph.gpu_task("count", { .emulated = counting });
		Ptask fill = graph.gpu_task("fill", { .emulated = filling });

		for (Ptask *ptask : { &count, &fill }) {
			const Port words = ptask->input("words", Template::records(64));

			texts.push_back(graph.input(words));
			maps.push_back(graph.input(ptask->meta("map", words, 8)));
		}
		const Port size = fill.size("size");

		graph.connect(count.output("found", Template::array<uint64_t>()), size);
		out = graph.output(fill.output("initials", Template::stream<char>(3), size));
		graph.run();
	}

	std::string of(const std::string &text, const std::vector<Record> &records)
	{
		for (int i = 1; i >= 0; i--) {
			texts[i].push_copy(text);
			maps[i].push_copy(records);
		}
		const Block block = out.pull(patience);

		return { block.read<char>().data(), block.count() };
	}

	std::vector<Channel> texts, maps;
	Channel out;
};

TEST_F(Model, RecordsOfAnyLengthGiveOutputsOfAnySize)
{
	Graph graph(start());
	Initials initials(graph);

	EXPECT_EQ(initials.of("real time on gpus", { { 0, 4 }, { 5, 4 }, { 10, 2 }, { 13, 4 } }),
		  "rtg");
	EXPECT_EQ(initials.of("an example", { { 0, 2 }, { 3, 7 } }), "e");
	EXPECT_EQ(initials.of("an", { { 0, 2 } }), "");
	EXPECT_ERROR(initials.of("abc", { { 0, 3 }, { 0, 3 }, { 0, 3 }, { 0, 3 } }), EIO,
		     "ptask fill of graph graph has failed: size asks for 4 elements");
}

TEST_F(Model, RecordsNeedMetaDataThatStaysWithinThem)
{
	const Runtime runtime = start();
	Graph graph(runtime), bare(runtime);

	EXPECT_ERROR(Initials(graph).of("abc", { { 2, 2 } }), EIO,
		     "record 0 of map ends past the 3 bytes");
	bare.input(bare.cpu_task("a", nothing).input("words", Template::records(8)));
	EXPECT_ERROR(bare.run(), EINVAL, "a.words takes records, so it needs a meta port");
}

TEST_F(Model, StickyRecordsAreCheckedToo)
{
	Graph graph(start());
	Ptask reader = graph.cpu_task("reader", nothing);
	const Port words = reader.sticky("words", Template::records(8));
	Channel text = graph.input(words), map = graph.input(reader.meta("map", words, 1));
	Channel out = graph.output(reader.output("to", row));

	graph.run();
	text.push_copy(std::string("abc"));
	map.push_copy(std::vector<Record>{ { 0, 4 } });
	EXPECT_ERROR(out.pull(patience), EIO, "ends past the 3 bytes");
}

TEST_F(Model, AFunctionShortensItsOutput)
{
	Graph graph(start());
	Ptask odd = graph.cpu_task("odd", [](const Call &call) {
		const std::span<int> to = call.port<int>(1);
		const auto is_odd = [](int x) { return x % 2; };

		call.resize(1, std::ranges::copy_if(call.port<int>(0), to.begin(), is_odd).out -
				       to.begin());
	});
	const Port from = odd.input("from", Template::stream<int>(9));
	Channel in = graph.input(from),
		out = graph.output(odd.output("to", Template::stream<int>(9), from));

	graph.run();
	in.push_copy(Numbers{ 1, 2, 3, 4, 7 });
	EXPECT_THAT(contents(out.pull(patience)), ElementsAre(1, 3, 7));
}

TEST_F(Model, AFailingPtaskFailsThePullAfterEarlierResultsAndNoOtherGraph)
{
	const Runtime runtime = start({ .hold_ns = 60 * bench::second });

	for (const auto &[on_gpu, period_ns] :
	     { std::pair(true, 0U), { false, 0 }, { true, 1'000'000 } }) {
		Graph graph(runtime, { "vision", period_ns }), other(runtime);
		int calls = 0, later_calls = 0;
		const Stage flaky = relay(graph, "flaky", on_gpu, [&](const Call &) {
			if (++calls == 4)
				throw std::runtime_error("the lens has fallen off");
		});
		Ends ends = chain(graph, { scale(graph, "before", 1), flaky,
					   relay(graph, "after", true,
						 [&](const Call &) { later_calls++; }) });
		Ends beside = chain(graph, { scale(graph, "beside", 1) });
		Ends healthy = chain(other, { scale(other, "a", 1) });
		const char *cause =
			"ptask flaky of graph vision has failed: the lens has fallen off";

		graph.run();
		other.run();
		for (int i = 0; i < 4; i++)
			ends.in.push_copy(numbers_from(i), patience);
		for (int i = 0; i < 3; i++)
			EXPECT_EQ(contents(ends.out.pull(patience)), numbers_from(i + 1));
		EXPECT_ERROR(ends.out.pull(patience), EIO, cause);
		EXPECT_ERROR(beside.out.pull(patience), EIO, cause);
		EXPECT_ERROR(ends.in.push_copy(numbers_from(0)), EIO, cause);
		EXPECT_EQ(later_calls, 3);
		healthy.in.push_copy(numbers_from(0));
		EXPECT_EQ(contents(healthy.out.pull(patience)), numbers_from(1));
	}
}

TEST_F(Model, ClosingOneInputEndsItsReaderAndAllThatFedOnlyThat)
{
	Graph graph(start());
	Ptask source = graph.cpu_task(
		"source", [](const Call &call) { std::ranges::fill(call.port<int>(0), 1); });
	Ptask sum = graph.gpu_task("sum", add_kernel());
	Channel in = graph.input(sum.input("a", row));

	const Stage middle = relay(graph, "middle", true);

	graph.connect(source.output("ones", row), middle.in);
	graph.connect(middle.out, sum.input("b", row));
	Channel out = graph.output(sum.output("to", row));

	sum.constant(width);
	graph.run();
	in.push_copy(numbers_from(0));
	in.close();
	EXPECT_ERROR(in.push_copy(numbers_from(0)), EPIPE, "has been closed");
	EXPECT_EQ(contents(out.pull(patience)), numbers_from(1));
	EXPECT_FALSE(out.pull(patience));
	EXPECT_TRUE(eventually([&] { return source.state() == State::waiting; }));
	EXPECT_LE(source.invocations(), 8);
}

TEST_F(Model, TerminatingWakesEveryoneAndWaitsForWhatRuns)
{
	Graph graph(start());
	Gate gate;
	const Stage slow = relay(graph, "slow", true, [&](const Call &) { gate.pass(); });
	Ends ends = chain(graph, { slow });
	const auto flood = [&] {
		for (;;)
			ends.in.push_copy(numbers_from(0));
	};

	graph.run();
	std::jthread puller([&] { EXPECT_ERROR(ends.out.pull(), ECANCELED, "terminated"); });
	std::jthread pusher([&] { EXPECT_ERROR(flood(), ECANCELED, "terminated"); });

	EXPECT_TRUE(eventually([&] { return slow.ptask.state() == State::executing; }));
	auto terminating = std::async(std::launch::async, [&] { graph.terminate(); });

	puller.join();
	pusher.join();
	EXPECT_EQ(terminating.wait_for(0s), std::future_status::timeout);
	gate.open();
	terminating.get();
	graph.terminate();
}

TEST_F(Model, APtaskCannotTerminateItsGraph)
{
	Graph graph(start());
	Ends ends = chain(graph,
			  { relay(graph, "a", false, [&](const Call &) { graph.terminate(); }) });

	graph.run();
	ends.in.push_copy(numbers_from(0));
	EXPECT_ERROR(ends.out.pull(patience), EIO, "cannot terminate");
}

TEST_F(Model, TheEndOfTheDomainsRunEndsItsGraphs)
{
	for (const uint64_t period_ns : { uint64_t{ 0 }, 3600 * bench::second }) {
		Graph graph(start(), { .period_ns = period_ns });
		Ends ends = chain(graph, { scale(graph, "a", 1) });

		graph.run();
		ends.in.push_copy(numbers_from(0));
		EXPECT_TRUE(ends.out.pull(patience));
		lgpu_domain_stop(*domain);
		EXPECT_FALSE(ends.out.pull(patience));
		EXPECT_ERROR(ends.in.push_copy(numbers_from(0)), EPIPE, "domain's run");
	}
}

TEST_F(Model, AGraphDrawsItselfWithNamesAsText)
{
	Graph graph(start(), { "demo" });
	Ptask odd = graph.cpu_task(R"(a"]; \N &lt;)", nothing);
	const Stage stage = scale(graph, "gpu", 1);

	graph.input(stage.in);
	graph.connect(stage.out, odd.sticky("kept", row));
	EXPECT_THAT(graph.dot(), HasSubstr(R"(p0 [label="a\"]; \\N &amp;lt;", shape=ellipse];)"));
	EXPECT_THAT(
		graph.dot(),
		HasSubstr(
			R"(p1 -> p0 [label="to → kept\n300 elements of 4 bytes", style=dashed];)"));
	EXPECT_THAT(graph.dot(), HasSubstr("c0 -> p1"));
}

} // namespace
