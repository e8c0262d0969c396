// SPDX-License-Identifier: MIT
// The four policies, engine holds, and periodic graphs.
#include <thread>

#include <sys/resource.h>

#include "support.hpp"
#include "trace_file.h"

namespace {

class Scheduling : public WithRuntime {
protected:
	// The order in which ptasks run that were queued, in @arrival order, while the GPU was
	// busy.
	// @adjust may set their priorities, and @push feeds one.
	std::string order_of(Policy policy, const std::string &arrival,
			     const std::function<void(char, Ptask &)> &adjust = {},
			     const std::function<void(char, Channel &)> &push = {})
	{
		Graph graph(start({ .policy = policy, .fuse = false }),
			    { .proxy_from_push = !!push });
		Gate gate;
		std::string order;
		const Stage busy = relay(graph, "busy", true, [&](const Call &) { gate.pass(); });
		Ends blocker = chain(graph, { busy });
		std::map<char, std::pair<Stage, Ends>> all;

		for (char name = 'a'; arrival.find(name) != std::string::npos; name++) {
			Stage stage = relay(graph, { name }, true,
					    [&, name](const Call &) { order += name; });

			if (adjust)
				adjust(name, stage.ptask);
			all[name] = { stage, chain(graph, { stage }) };
		}
		graph.run();
		blocker.in.push_copy(numbers_from(0));
		EXPECT_TRUE(eventually([&] { return busy.ptask.state() == State::executing; }));
		for (const char name : arrival) {
			if (push)
				push(name, all[name].second.in);
			else
				all[name].second.in.push_copy(numbers_from(0));
			EXPECT_TRUE(eventually(
				[&] { return all[name].first.ptask.state() == State::queued; }));
		}
		gate.open();
		for (const char name : arrival)
			all[name].second.out.pull(patience);
		return order;
	}
};

void b_then_c_then_a(char name, Ptask &ptask)
{
	ptask.set_priority(name == 'a' ? 1 : name == 'b' ? 9 : 5);
}

TEST_F(Scheduling, EachPolicyHasItsOrder)
{
	EXPECT_EQ(order_of(Policy::fifo, "cab", b_then_c_then_a), "cab");
	EXPECT_EQ(order_of(Policy::first_available, "cab", b_then_c_then_a), "abc");
	EXPECT_EQ(order_of(Policy::priority, "cab", b_then_c_then_a), "bca");
	EXPECT_EQ(order_of(Policy::data_aware, "cab", b_then_c_then_a), "bca");
}

TEST_F(Scheduling, AProxyPriorityIsSetOrComesWithThePush)
{
	const auto raise_b = [](char name, Ptask &ptask) {
		ptask.set_priority(5, name == 'b' ? -10 : 0);
	};
	const auto push_a_nicely = [](char name, Channel &in) {
		std::jthread([&] {
			setpriority(PRIO_PROCESS, 0,
				    name == 'a' ? 19 : getpriority(PRIO_PROCESS, 0));
			in.push_copy(numbers_from(0));
		}).join();
	};

	EXPECT_EQ(order_of(Policy::priority, "ab", raise_b), "ba");
	if (getpriority(PRIO_PROCESS, 0) == 19)
		GTEST_SKIP() << "no thread can be nicer than this one";
	EXPECT_EQ(order_of(Policy::priority, "ab", {}, push_a_nicely), "ba");
}

TEST_F(Scheduling, ALowPriorityAgesPastAHighOneThatNeverPauses)
{
	const Runtime runtime = start({ .policy = Policy::priority });
	Graph high(runtime), low(runtime);
	Ptask greedy = high.gpu_task("greedy", { .synthetic_ns = 100'000 }).set_priority(40);
	Ptask modest = low.gpu_task("modest", { .synthetic_ns = 100'000 }).set_priority(2);

	high.run();
	low.run();
	EXPECT_TRUE(eventually([&] { return modest.invocations() >= 30; }));
	EXPECT_GT(greedy.invocations(), 5 * modest.invocations());
}

TEST_F(Scheduling, UnrelatedPtasksAreFusedThoughOneHasRunFarMoreOften)
{
	Graph graph(start({ .hold_ns = 60 * bench::second }));
	Ptask source = graph.gpu_task("source", { .emulated = [](const Call &) {} });
	const Stage fed = relay(graph, "fed", true);
	Ends ends = chain(graph, { fed }, { .capacity = 100 });

	graph.run();
	EXPECT_TRUE(eventually([&] { return source.invocations() > 200; }));
	for (int i = 0; i < 100; i++)
		ends.in.push_copy(numbers_from(i));
	for (int i = 0; i < 100; i++)
		ends.out.pull(patience);
	EXPECT_GT(graph.statistics().fused, 0);
}

TEST_F(Scheduling, KernelsThatWouldExceedTheLimitTogetherEachHaveAHold)
{
	Graph graph(start({ .hold_ns = 300'000 }));
	std::vector<Stage> stages;

	for (const char *name : { "a", "b", "c", "d" })
		stages.push_back(relay(graph, name, true,
				       [](const Call &) { std::this_thread::sleep_for(200us); }));
	Ends ends = chain(graph, stages);

	graph.run();
	for (int i = 0; i < 5; i++) {
		ends.in.push_copy(numbers_from(i));
		ends.out.pull(patience);
	}
	EXPECT_EQ(graph.statistics().holds, 20);
	EXPECT_EQ(graph.statistics().fused, 0);
}

TEST_F(Scheduling, DataAwareKeepsEachColumnOnItsOwnGpu)
{
	Graph graph(start({ .migrate_after_ns = UINT64_MAX }, { .cards = 4 }));
	std::array<unsigned int, 4> used{};
	std::mutex mutex;
	std::vector<Ends> columns;

	for (size_t column = 0; column < used.size(); column++) {
		std::vector<Stage> stages;

		for (const char *depth : { "a", "b", "c" })
			stages.push_back(relay(graph, depth + std::to_string(column), true,
					       [&, column](const Call &call) {
						       const std::lock_guard lock(mutex);

						       used[column] |= 1U << call.gpu;
					       }));
		columns.push_back(chain(graph, stages));
	}
	graph.run();
	for (int i = 0; i < 10; i++) {
		for (Ends &column : columns)
			column.in.push_copy(numbers_from(i));
		for (Ends &column : columns)
			column.out.pull(patience);
	}
	EXPECT_THAT(used, ElementsAre(1, 2, 4, 8));
	EXPECT_EQ(graph.statistics().migrations, 0);
}

TEST_F(Scheduling, APtaskThatWaitsTooLongTakesItsDataToAnIdleGpu)
{
	for (const Policy policy : { Policy::data_aware, Policy::fifo }) {
		Graph graph(start({ .policy = policy, .fuse = false }, { .cards = 2 }));
		Gate gate;
		int ran_on = -1;
		const auto noting = [&](const Call &call) {
			ran_on = call.gpu;
			add_kernel().emulated(call);
		};
		Stage maker = scale(graph, "maker", 1);
		Stage busy = relay(graph, "busy", true, [&](const Call &) { gate.pass(); });
		Ptask reader = graph.gpu_task("reader", { .emulated = noting });
		Ends blocker = chain(graph, { busy });
		Channel in = graph.input(maker.in);

		graph.connect(maker.out, reader.input("a", row));
		Channel late = graph.input(reader.input("b", row)),
			out = graph.output(reader.output("to", row));

		reader.constant(width);
		maker.ptask.pin(0);
		busy.ptask.pin(0);
		graph.run();
		in.push_copy(numbers_from(0));
		EXPECT_TRUE(eventually([&] { return maker.ptask.invocations() == 1; }));
		blocker.in.push_copy(numbers_from(0));
		EXPECT_TRUE(eventually([&] { return busy.ptask.state() == State::executing; }));
		late.push_copy(Numbers(width, 1));
		EXPECT_EQ(contents(out.pull(patience)), numbers_from(2));
		EXPECT_EQ(ran_on, 1);
		EXPECT_GE(graph.statistics().migrations, 1);
		gate.open();
		blocker.out.pull(patience);
	}
}

TEST_F(Scheduling, AGraphWaitsForAPeriodicTasksEngineLock)
{
	Graph graph(start());
	const Stage stage = scale(graph, "a", 1);
	Ends ends = chain(graph, { stage });

	graph.run();
	const bench::Task task(domain->name(), { .period_ns = bench::second });

	task.enter();
	ASSERT_EQ(lgpu_engine_lock(task, LGPU_ENGINE_EXECUTE), 0);
	ends.in.push_copy(numbers_from(0));
	EXPECT_TRUE(eventually([&] { return stage.ptask.state() == State::executing; }));
	EXPECT_ERROR(ends.out.pull(50ms), ETIMEDOUT, "timed out");
	ASSERT_EQ(lgpu_engine_unlock(task, LGPU_ENGINE_EXECUTE), 0);
	EXPECT_TRUE(ends.out.pull(patience));
}

TEST_F(Scheduling, APeriodicGraphsPtasksAreJobsWithSharesOfItsDeadline)
{
	constexpr uint64_t period_ns = 5 * bench::ms, deadline_ns = 12 * bench::ms;
	const Runtime runtime = start({}, { .cards = 2 });
	bench::Recording recording(*domain);
	{
		Graph graph(runtime, { "eye", period_ns, deadline_ns });
		Stage a = scale(graph, "a", 1), b = scale(graph, "b", 1),
		      side = scale(graph, "side", 1);
		Ends ends = chain(graph, { a, b, relay(graph, "c", false) }, { .capacity = 4 });
		Channel aside = graph.output(side.out, { .capacity = 4 });

		graph.connect(a.out, side.in);
		b.ptask.pin(1);
		graph.run();
		for (int i = 0; i < 4; i++)
			ends.in.push_copy(numbers_from(i));
		for (int i = 0; i < 4; i++)
			EXPECT_EQ(contents(ends.out.pull(patience)),
				  contents(aside.pull(patience)));
		EXPECT_EQ(graph.statistics().migrations, 4);
	}
	const bench::Trace trace = recording.finish();
	std::map<std::string, std::vector<lgpu_trace_job>> jobs;

	for (const lgpu_trace_job &job : trace.jobs)
		for (const lgpu_trace_task &task : trace.tasks)
			if (task.task == job.task)
				jobs[task.name].push_back(job);
	EXPECT_EQ(trace.invocations.size(), 16);
	for (const auto &[name, share] :
	     { std::pair("eye/a", 3), { "eye/b", 3 }, { "eye/c", 3 }, { "eye/side", 2 } }) {
		ASSERT_EQ(jobs[name].size(), 4) << name;
		for (size_t i = 0; i < 4; i++) {
			const lgpu_trace_job &job = jobs[name][i];

			EXPECT_EQ(job.deadline_ns - job.release_ns, deadline_ns / share) << name;
			EXPECT_TRUE(!i ||
				    job.release_ns >= jobs[name][i - 1].release_ns + period_ns);
		}
	}
	for (size_t i = 0; i < 4; i++)
		EXPECT_GE(jobs["eye/b"][i].release_ns,
			  jobs["eye/a"][i].start_ns + jobs["eye/a"][i].execute_ns);
}

TEST_F(Scheduling, APeriodicGraphIsTerminatedBetweenTwoReleases)
{
	Graph graph(start(), { .period_ns = 3600 * bench::second });
	const Stage stage = scale(graph, "a", 1);
	Ends ends = chain(graph, { stage });

	graph.run();
	ends.in.push_copy(numbers_from(0));
	ends.in.push_copy(numbers_from(1));
	ends.out.pull(patience);
	EXPECT_ERROR(ends.out.pull(20ms), ETIMEDOUT, "timed out");
	graph.terminate();
	EXPECT_EQ(stage.ptask.invocations(), 1);
}

} // namespace
