// SPDX-License-Identifier: MIT
#include <cstdio>

#include "support.h"

namespace {

// Each ptask is named by its place, and has a channel from the @fan_in before it.
struct Outline {
	Outline(uint32_t count, uint32_t fan_in) : ptasks(count)
	{
		for (uint32_t to = 0; to < count; to++) {
			snprintf(ptasks[to].name, LGPU_NAME_SIZE, "%u", to);
			for (uint32_t from = to - std::min(to, fan_in); from < to; from++)
				channels.push_back({ from, to });
		}
		graph.ptasks = count;
		graph.channels = static_cast<uint32_t>(channels.size());
	}

	int trace(lgpu_domain *domain)
	{
		return lgpu_domain_trace_graph(domain, &graph, ptasks.data(), channels.data());
	}

	lgpu_trace_graph graph{};
	std::vector<lgpu_trace_ptask> ptasks;
	std::vector<lgpu_trace_channel> channels;
};

TEST(GraphTracing, OutlinesArriveWholeAsTheirRingWrapsAround)
{
	const Domain domain(free_running());
	Outline outline(1200, 4);
	uint32_t graphs = 0;

	// 200 kB each. A recording's end empties the ring.
	for (int round = 0; round < 2; round++) {
		Recording recording(domain);

		for (int i = 0; i < 25; i++)
			ASSERT_OK(outline.trace(domain));
		const Trace trace = recording.finish();

		ASSERT_EQ(trace.graphs.size(), 25U);
		ASSERT_EQ(trace.ptasks.size(), 25 * outline.ptasks.size());
		ASSERT_EQ(trace.channels.size(), 25 * outline.channels.size());
		for (const lgpu_trace_graph &graph : trace.graphs)
			EXPECT_EQ(graph.first_label, 1200 * graphs++);
		for (size_t i = 0; i < trace.ptasks.size(); i++)
			ASSERT_STREQ(trace.ptasks[i].name, outline.ptasks[i % 1200].name);
		for (size_t i = 0; i < trace.channels.size(); i++)
			ASSERT_EQ(trace.channels[i].from,
				  outline.channels[i % outline.channels.size()].from);
	}
}

TEST(GraphTracing, AnOutlineWithoutRoomIsLostAndOneWithALooseEndIsRefused)
{
	const Domain domain(free_running());
	Outline huge(70'000, 0), loose(2, 1), unseen(3, 1);

	ASSERT_OK(unseen.trace(domain));
	Recording recording(domain);

	loose.channels[0].to = 2;
	EXPECT_EQ(loose.trace(domain), -EINVAL);
	EXPECT_OK(huge.trace(domain));
	const Trace trace = recording.finish();

	EXPECT_TRUE(trace.graphs.empty());
	EXPECT_EQ(trace.run.events_lost, 1U);
}

TEST(GraphTracing, EveryInvocationIsWrittenInOrderOrCountedAsLost)
{
	constexpr uint64_t count = 20'000;
	const Domain domain(free_running());
	Recording recording(domain);
	{
		const Actor first(domain, due_in(1));
		const Task task(domain.name(), best_effort);

		ASSERT_OK(lgpu_job_wait(task));
		for (uint64_t number = 0; number < count; number++) {
			const lgpu_trace_invocation invocation = { .label = 7, .number = number };

			lgpu_task_trace_invocation(task, &invocation);
		}
	}
	const Trace trace = recording.finish();

	ASSERT_GT(trace.invocations.size(), 1000U);
	EXPECT_EQ(trace.invocations.size() + trace.run.events_lost, count);
	for (size_t i = 1; i < trace.invocations.size(); i++) {
		ASSERT_GT(trace.invocations[i].number, trace.invocations[i - 1].number);
		ASSERT_EQ(trace.invocations[i].label, 7U);
		ASSERT_EQ(trace.invocations[i].task, 1);
	}
}

} // namespace
