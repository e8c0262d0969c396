// SPDX-License-Identifier: MIT
// Named channels. The peer is another runtime, and where that matters another process.
#include <csignal>
#include <thread>

#include <grp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "ptask.h"
#include "ptask/named_channel.hpp"
#include "standin.h"
#include "standin_kernels.hpp"
#include "support.hpp"

const Tested tested = getenv("PTASK_TEST_CARD")	    ? Tested::card :
		      getenv("PTASK_TEST_STAND_IN") ? Tested::stand_in :
						      Tested::emulated;

static std::atomic<long> allocations;

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
extern "C" void *__libc_malloc(size_t size);

extern "C" void *malloc(size_t size)
{
	allocations++;
	return __libc_malloc(size);
}
#endif

namespace {

constexpr Template word = Template::array<int>();

// The body begins once go() is called. Make it before the test starts any thread.
class Process {
public:
	explicit Process(const std::function<void()> &body)
	{
		char byte = 0;

		pid = pipe(gate) ? -1 : fork();
		if (pid < 0)
			throw std::runtime_error("cannot fork");
		if (pid)
			return;
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (read(gate[0], &byte, 1) != 1)
			_exit(1);
		EXPECT_NO_THROW(body());
		EXPECT_THAT(standin::take_log().complaints, ElementsAre());
		_exit(testing::Test::HasFailure());
	}

	~Process()
	{
		if (pid) {
			kill(pid, SIGKILL);
			wait();
		}
		close(gate[0]);
		close(gate[1]);
	}

	void go() const { ASSERT_EQ(write(gate[1], "", 1), 1); }

	int wait()
	{
		int status = -1;

		waitpid(std::exchange(pid, 0), &status, 0);
		return status;
	}

private:
	int gate[2] = {};
	pid_t pid = 0;
};

void expect_error(int code, const char *part, const std::function<void()> &action)
{
	EXPECT_TRUE(throws(action, code, part));
}

void add_one(const int *in, int *out)
{
	if (*in < 0)
		throw std::domain_error("a negative number");
	*out = *in + 1;
}

Kernel add_one_kernel()
{
	Kernel kernel = { .entry = "add_one", .emulated = on_host(add_one) };

	(tested == Tested::stand_in ? kernel.image : kernel.source) =
		"extern \"C\" __global__ void add_one(const int *in, int *out)"
		"{ if (!threadIdx.x && !blockIdx.x) *out = *in + 1; }";
	return kernel;
}

// A running graph of one ptask on the GPU, which adds 1.
struct Adder {
	Adder(const Runtime &runtime, const ChannelParams &in_params,
	      const ChannelParams &out_params, const GraphParams &params = {})
		: graph(runtime, params)
	{
		Ptask adder = graph.gpu_task("adder", add_one_kernel());

		in = graph.input(adder.input("in", word), in_params);
		out = graph.output(adder.output("out", word), out_params);
		graph.run();
	}

	Graph graph;
	Channel in, out;
};

void push(auto &channel, int value, Timeout timeout = forever)
{
	channel.push_copy(std::array{ value }, timeout);
}

int value_of(const Block &block)
{
	return block.read<int>()[0];
}

// The domain is made as late as it can be, since that loads CUDA.
class Named : public testing::Test {
protected:
	void SetUp() override
	{
		if (tested == Tested::stand_in) {
			setenv("LGPU_CUDA_DRIVER", STANDIN, 1);
			standin::define_kernel("add_one", { 8, 8 }, on_host(add_one));
		}
		if (tested != Tested::card)
			return;
		Process probe([] {
			const auto host = std::make_unique<lgpu_host_info>();

			lgpu_probe_host(host.get());
			_exit(!host->cards);
		});

		probe.go();
		if (probe.wait())
			GTEST_SKIP() << "there is no GPU";
	}

	void TearDown() override { EXPECT_THAT(standin::take_log().complaints, ElementsAre()); }

	Runtime join()
	{
		if (!domain && getpid() == parent)
			domain.emplace(lgpu_domain_params{
				.name = name.c_str(),
				.group = group,
				.flags = LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_NO_CPU_PRIORITIES,
				.device = tested == Tested::emulated ? LGPU_DEVICE_EMULATED :
								       LGPU_DEVICE_CUDA });
		return Runtime({ .domain = name, .cpu_workers = 1 });
	}

	const pid_t parent = getpid();
	const std::string name = bench::unique_name();
	const char *group = nullptr;
	std::optional<bench::Domain> domain;
};

TEST_F(Named, OneProgramFeedsAGraphAndAnotherDrainsIt)
{
	constexpr int count = 200;
	Process feeder([&] {
		NamedChannel in = NamedChannel::input(join(), "in", { forever, word, true });

		for (int i = 0; i < count; i++) {
			Block block = in.allocate();

			block.write<int>()[0] = i;
			in.push(std::move(block));
		}
	});
	Process drainer([&] {
		NamedChannel out = NamedChannel::output(join(), "../out", { forever, word, true });

		for (int i = 0; i < count; i++) {
			const Block block = out.pull();

			ASSERT_TRUE(block.is_on_host());
			ASSERT_EQ(value_of(block), i + 1);
		}
		EXPECT_FALSE(out.pull());
		EXPECT_EQ(standin::event_thread(), 0) << "a host-only peer has loaded the driver";
	});
	const Runtime runtime = join();

	feeder.go();
	drainer.go();
	{
		Adder adder(runtime, { .name = "in" },
			    { .delivery = Delivery::in_place, .name = "../out" });

		adder.out.await_end();
	}
	EXPECT_EQ(feeder.wait(), 0);
	EXPECT_EQ(drainer.wait(), 0);
}

TEST_F(Named, AChangeInPlaceReachesThePeerThoughItsInputIsStillBeingMade)
{
	const Runtime runtime = join();
	Graph graph(runtime);
	Ptask maker = graph.gpu_task("maker", add_one_kernel());
	Ptask doubler = graph.gpu_task(
		"doubler", { .emulated = [](const Call &call) { call.port<int>(0)[0] *= 2; } });
	Channel in = graph.input(maker.input("in", word));
	const Port data = doubler.input("data", word);

	graph.connect(maker.output("out", word), data);
	graph.output(doubler.in_out("doubled", data), { .name = "out" });
	graph.run();
	NamedChannel out = NamedChannel::output(join(), "out", { forever });

	for (int i = 0; i < 20; i++) {
		push(in, i);
		EXPECT_EQ(value_of(out.pull()), 2 * (i + 1));
	}
}

TEST_F(Named, DataOnTheGpuStaysThere)
{
	Process middle([&] {
		const Runtime runtime = join();
		NamedChannel from = NamedChannel::output(runtime, "first", { forever });
		NamedChannel to = NamedChannel::input(runtime, "last", { forever });
		Adder own(runtime, {}, { .delivery = Delivery::in_place });

		while (Block block = from.pull()) {
			EXPECT_FALSE(block.is_on_host());
			own.in.push(std::move(block));
			block = own.out.pull();
			to.push(block);
			EXPECT_FALSE(block.is_on_host());
		}
		EXPECT_EQ(own.graph.statistics().copies_in, 0U);
	});
	const Runtime runtime = join();
	Adder first(runtime, {}, { .delivery = Delivery::in_place, .name = "first" });
	Adder last(runtime, { .name = "last" }, {});

	middle.go();
	for (int i = 0; i < 20; i++) {
		push(first.in, 10 * i);
		ASSERT_EQ(value_of(last.out.pull()), 10 * i + 3);
	}
	first.in.close();
	EXPECT_FALSE(last.out.pull());
	EXPECT_EQ(middle.wait(), 0);
	EXPECT_EQ(first.graph.statistics().copies_out, 0U);
	EXPECT_EQ(last.graph.statistics().copies_in, 0U);
}

TEST_F(Named, AFeedersDeathFailsThePullAfterWhatItPushed)
{
	Process feeder([&] {
		NamedChannel in = NamedChannel::input(join(), "in", { forever, word, true });

		push(in, 1);
		push(in, 2);
		raise(SIGKILL);
	});
	Adder adder(join(), { .name = "in" }, {});

	feeder.go();
	feeder.wait();
	EXPECT_EQ(value_of(adder.out.pull()), 2);
	EXPECT_EQ(value_of(adder.out.pull()), 3);
	expect_error(ECONNRESET, "channel \"in\"", [&] { adder.out.pull(); });
}

TEST_F(Named, AChildThatInheritsTheSocketDoesNotHideADeath)
{
	int lifeline[2];

	if (close(static_cast<int>(syscall(SYS_pidfd_open, getpid(), 0))))
		GTEST_SKIP() << "this kernel has no pidfd";
	ASSERT_EQ(pipe(lifeline), 0);
	Process feeder([&] {
		const NamedChannel in = NamedChannel::input(join(), "in", { forever, word, true });
		char byte = 0;

		close(lifeline[1]);
		_exit(fork() ? 0 : static_cast<int>(read(lifeline[0], &byte, 1)));
	});
	Adder adder(join(), { .name = "in" }, {});

	feeder.go();
	expect_error(ECONNRESET, "channel \"in\"", [&] { adder.in.await_end(patience); });
	close(lifeline[0]);
	close(lifeline[1]);
}

TEST_F(Named, ADrainersDeathFailsThePush)
{
	Process drainer([&] {
		NamedChannel out = NamedChannel::output(join(), "out", { forever, word, true });
		const Block held = out.pull();

		raise(SIGKILL);
	});
	Adder adder(join(), {}, { .name = "out" });

	drainer.go();
	expect_error(ECONNRESET, "channel \"out\"", [&] {
		for (;;)
			push(adder.in, 1);
	});
	expect_error(ECONNRESET, "channel \"out\"", [&] { adder.out.await_end(); });
}

TEST_F(Named, TheOwnersDeathLeavesDeliveredBlocksReadable)
{
	std::optional<Process> owner([&] {
		const Adder adder(join(), { .name = "in" },
				  { .delivery = Delivery::in_place, .name = "out" });

		pause();
	});
	const Runtime runtime = join();

	owner->go();
	NamedChannel in = NamedChannel::input(runtime, "in", { forever });
	NamedChannel out = NamedChannel::output(runtime, "out", { forever });

	push(in, 41);
	const Block held = out.pull();

	owner.reset();
	expect_error(ECONNRESET, "channel \"out\"", [&] { out.pull(); });
	expect_error(ECONNRESET, "channel \"in\"", [&] {
		for (;;)
			push(in, 1);
	});
	EXPECT_EQ(value_of(held), 42);
	const Adder successor(runtime, { .name = "in" }, {}); // the name is free again
}

TEST_F(Named, AFailingPtaskReachesBothPeers)
{
	const Adder adder(join(), { .name = "in" }, { .name = "out" });
	NamedChannel in = NamedChannel::input(join(), "in");

	push(in, 1);
	push(in, -1);
	expect_error(EIO, "ptask adder", [&] {
		for (;;)
			push(in, 1);
	});
	NamedChannel out = NamedChannel::output(join(), "out");

	EXPECT_EQ(value_of(out.pull()), 2);
	expect_error(EIO, "a negative number", [&] { out.pull(); });
}

TEST_F(Named, ThePoolHoldsAFeederBackAndTerminatingWakesEveryone)
{
	Adder adder(join(), { .capacity = 1, .name = "in" }, { .capacity = 1 });
	Adder idle(join(), {}, { .name = "out" });
	NamedChannel in = NamedChannel::input(join(), "in");
	NamedChannel out = NamedChannel::output(join(), "out");

	// Two get through, to the output channel and its port.
	for (unsigned int i = 0; i < in.pool_size() + 2; i++)
		push(in, 1);
	expect_error(ETIMEDOUT, "channel \"in\"", [&] { push(in, 1, 10ms); });
	expect_error(ETIMEDOUT, "channel \"out\"", [&] { out.pull(0ms); });
	expect_error(ETIMEDOUT, "channel", [&] { idle.out.await_end(0ms); });

	const std::jthread pusher(
		[&] { expect_error(ECANCELED, "terminated", [&] { push(in, 1); }); });
	const std::jthread puller(
		[&] { expect_error(ECANCELED, "terminated", [&] { out.pull(); }); });

	adder.graph.terminate();
	idle.graph.terminate();
}

TEST_F(Named, WhatALeavingPeerHoldsIsNotWrittenAgain)
{
	Graph graph(join());
	Ptask adder = graph.cpu_task("adder", on_host(add_one));
	Channel in = graph.input(adder.input("in", word));
	const Port result = adder.output("out", word);
	Channel local = graph.output(result), named = graph.output(result, { .name = "out" });

	graph.run();
	push(in, 0);
	push(in, 1);
	Block held = NamedChannel::output(join(), "out").pull();

	named.await_end();
	for (int i = 0; i < 30; i++) {
		EXPECT_EQ(value_of(local.pull()), i + 1);
		push(in, i + 2);
	}
	EXPECT_EQ(value_of(held), 1);
	expect_error(EINVAL, "other references", [&] { held.write(); });
}

TEST_F(Named, AStreamKeepsItsLengthsAndABlockCanBePushedTwice)
{
	constexpr Template text = Template::stream<char>(8);
	Graph graph(join());
	Ptask echo = graph.cpu_task("echo", [](const Call &) {});
	const Port to = echo.input("in", text);

	graph.input(to, { .capacity = 4, .name = "in" });
	Channel out = graph.output(echo.in_out("out", to));

	graph.run();
	NamedChannel in = NamedChannel::input(join(), "in");
	Block block = in.allocate();

	block.resize(1);
	block.write<char>()[0] = 'x';
	in.push(block);
	in.push(block);
	in.push_copy(std::string_view());
	in.push_copy(std::string_view("eight by"));
	expect_error(EINVAL, "not 9 bytes", [&] { in.push_copy(std::string_view("nine byte")); });
	in.close();
	expect_error(EPIPE, "closed", [&] { in.push(block); });
	for (const std::string_view expected : { "x", "x", "", "eight by" }) {
		const Block pulled = out.pull();

		EXPECT_EQ(std::string_view(pulled.read<char>().data(), pulled.count()), expected);
	}
	EXPECT_FALSE(out.pull());
}

TEST_F(Named, NeitherEndAllocatesWhileTheGraphRuns)
{
	for (const uint64_t period_ns : { 0, 100'000 }) {
		const Adder adder(join(), { .name = "in" }, { .name = "out" },
				  { .period_ns = period_ns });
		NamedChannel in = NamedChannel::input(join(), "in");
		NamedChannel out = NamedChannel::output(join(), "out");
		long before = 0;

		for (int i = 0; i < 20; i++) {
			push(in, i);
			EXPECT_EQ(value_of(out.pull()), i + 1);
			if (i ==
			    static_cast<int>(in.pool_size())) // both senders have started by now
				before = allocations;
		}
		const long made = allocations - before;

		EXPECT_EQ(made, 0);
	}
	if (!allocations)
		GTEST_SKIP() << "under a sanitizer, allocations are not counted";
}

TEST_F(Named, MistakesAreRefusedAndLeaveTheChannelOpen)
{
	const Runtime runtime = join();
	Adder adder(runtime, { .name = "in" }, {});
	const auto open = [&](const char *called, const PeerParams &params = {}) {
		return NamedChannel::input(runtime, called, params);
	};

	expect_error(ETIMEDOUT, "channel \"typo\"", [&] { open("typo", { 10ms }); });
	expect_error(EINVAL, "needs a name", [&] { open(""); });
	expect_error(EINVAL, "is an input", [&] { NamedChannel::output(runtime, "in"); });
	expect_error(EINVAL, "not 2 elements",
		     [&] { open("in", { .shape = Template::array<int>(2) }); });
	expect_error(EEXIST, "channel \"in\"", [&] { Adder(runtime, {}, { .name = "in" }); });
	expect_error(EINVAL, "its peer", [&] { push(adder.in, 1); });
	expect_error(EINVAL, "no name", [&] { adder.out.await_end(); });
	{
		NamedChannel in = open("in");

		expect_error(EBUSY, "has a peer", [&] { open("in"); });
		expect_error(EINVAL, "cannot be pulled", [&] { in.pull(); });
		push(in, 1);
	}
	EXPECT_EQ(value_of(adder.out.pull()), 2);
	EXPECT_FALSE(adder.out.pull());
	expect_error(EPIPE, "come and gone", [&] { open("in"); });
}

TEST_F(Named, AnotherUserIsTurnedAway)
{
	if (geteuid())
		GTEST_SKIP() << "only root can be two users";
	Process stranger([&] {
		const Runtime runtime = join();

		ASSERT_EQ(seteuid(65534), 0);
		EXPECT_THROW(NamedChannel::input(runtime, "in"), Error);
		ASSERT_EQ(seteuid(0), 0);
		NamedChannel::input(runtime, "in");
	});
	const Adder adder(join(), { .name = "in" }, {});

	stranger.go();
	EXPECT_EQ(stranger.wait(), 0);
}

TEST_F(Named, AnotherUserComesInOnlyThroughTheDomainsGroup)
{
	constexpr gid_t shared = 65534;

	if (geteuid() || !getgrgid(shared))
		GTEST_SKIP() << "only root can be two users";
	Process stranger([&] {
		const Runtime runtime = join();

		ASSERT_EQ(setgroups(0, nullptr) + seteuid(65534), 0);
		EXPECT_THROW(NamedChannel::input(runtime, "../in"), Error);
		ASSERT_EQ(seteuid(0) + setgroups(1, &shared) + seteuid(65534), 0);
		NamedChannel in = NamedChannel::input(runtime, "../in");

		push(in, 41);
		ASSERT_EQ(seteuid(0), 0);
	});

	group = getgrgid(shared)->gr_name;
	Adder adder(join(), { .name = "../in" }, {}); // a name is no path

	stranger.go();
	EXPECT_EQ(stranger.wait(), 0);
	EXPECT_EQ(value_of(adder.out.pull(std::chrono::seconds(30))), 42);
}

TEST_F(Named, CProgramsJoinChannelsToo)
{
	Adder adder(join(), { .name = "in" }, { .name = "out" });
	const ptask_graph_params params = { .domain = name.c_str() };
	const ptask_peer_params feed = { .name = "in", .is_input = true },
				drain = { .name = "out" };
	ptask_channel *in = nullptr, *out = nullptr;
	ptask_graph *graph = nullptr;
	size_t bytes = sizeof(int);
	int value = 6;

	ASSERT_EQ(ptask_open_graph(&graph, &params), 0);
	ASSERT_EQ(ptask_open_named_channel(graph, &in, &feed, 0), 0) << ptask_last_error();
	ASSERT_EQ(ptask_open_named_channel(graph, &out, &drain, 0), 0);
	EXPECT_EQ(ptask_open_named_channel(graph, &out, &drain, 0), -EBUSY);
	EXPECT_EQ(ptask_push(in, &value, bytes, PTASK_FOREVER), 0);
	EXPECT_EQ(ptask_close_channel(in), 0);
	EXPECT_EQ(ptask_pull(out, &value, &bytes, PTASK_FOREVER), 0);
	EXPECT_EQ(value, 7);
	EXPECT_EQ(ptask_pull(out, &value, &bytes, PTASK_FOREVER), PTASK_END);
	ptask_close_graph(graph);
}

} // namespace
