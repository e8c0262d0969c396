// SPDX-License-Identifier: MIT
#include <algorithm>
#include <csignal>
#include <cstring>
#include <list>

#include <gmock/gmock.h>
#include <sys/socket.h>

#include "gpu_kernels.h"
#include "transfer_checks.h"

namespace {

using Kernel = std::function<int(const lgpu_launch *)>;

int execute(lgpu_task *task, Kernel kernel)
{
	return lgpu_execute(
		task,
		[](const lgpu_launch *on, void *arg) { return (*static_cast<Kernel *>(arg))(on); },
		&kernel);
}

class Gpu : public testing::Test {
protected:
	void SetUp() override
	{
		lgpu_probe_host(host.get());
		if (!host->cards)
			GTEST_SKIP() << host->why_no_cuda;
	}

	static lgpu_domain_params cuda(lgpu_domain_params params = {})
	{
		params.device = LGPU_DEVICE_CUDA;
		return free_running(params);
	}

	// Copies in, adds one to each byte with a kernel, and copies out.
	static void round_trip(lgpu_task *task, lgpu_buffer *buffer, unsigned char *memory,
			       size_t size)
	{
		std::vector<unsigned char> expected = random_bytes(size, size);

		std::ranges::copy(expected, memory);
		ASSERT_OK(lgpu_copy_in(task, buffer, memory, size));
		ASSERT_OK(execute(task, [&](const lgpu_launch *on) {
			return launch_increment(on, lgpu_buffer_address(buffer, on->gpu), size);
		}));
		ASSERT_OK(lgpu_copy_out(task, memory, buffer, size));
		for (unsigned char &byte : expected)
			byte++;
		EXPECT_EQ(std::memcmp(memory, expected.data(), size), 0) << size << " bytes";
	}

	void others_pass_a_running_kernel(const lgpu_domain_params &params, bool with_kernels);

	std::unique_ptr<lgpu_host_info> host = std::make_unique<lgpu_host_info>();
};

class Partitions : public Gpu {
protected:
	void SetUp() override
	{
		Gpu::SetUp();
		if (!IsSkipped() && host->card[0].max_partitions < 4)
			GTEST_SKIP() << "the card cannot be cut in four";
	}
};

class Mapped : public Gpu {
protected:
	void SetUp() override
	{
		Gpu::SetUp();
		if (IsSkipped())
			return;
		const Domain domain(cuda());
		const Task task(domain.name(), due_in(1));
		lgpu_buffer *buffer = nullptr;

		if (lgpu_buffer_create(task, &buffer, 1, LGPU_BUFFER_MAPPED) == -LGPU_ENOMAPPING)
			GTEST_SKIP() << lgpu_last_error();
	}
};

const std::vector<size_t> odd_sizes = { 1,    2,     3,	    15,	   64,		191,
					4096, 24575, 24577, 65537, 4 * MiB + 77 };

TEST_F(Gpu, BytesOfEverySizeSurviveARoundTripFromPinnedAndPageableMemory)
{
	constexpr size_t most = 7 * MiB + 3;

	for (const uint64_t spin_ns : { 1 * ms, LGPU_SPIN_OFF }) {
		const Domain domain(cuda({ .spin_ns = spin_ns }));
		const Task task(domain.name(), due_in(1));
		lgpu_buffer *buffer = task.buffer(most);
		std::vector<unsigned char> pageable(most + 1);
		void *own_pinned = nullptr;

		ASSERT_EQ(allocate_pinned(&own_pinned, most + 1), 0);
		unsigned char *const memories[] = { task.pinned(most + 1), pageable.data(),
						    static_cast<unsigned char *>(own_pinned) };

		task.enter();
		for (unsigned char *memory : memories)
			for (const size_t size : { size_t{ 1 }, 4 * KiB + 1, 2 * MiB, most })
				round_trip(task, buffer, memory + 1, size);
	}
}

TEST_F(Gpu, CopyEnginesAndThreadBlocksCarryEverySizeAndAlignment)
{
	expect_copies_intact(cuda(), 0, odd_sizes);
	expect_copies_intact(cuda({ .flags = LGPU_DOMAIN_PIPELINE, .chunk_bytes = MiB }), 0,
			     odd_sizes);
	expect_copies_intact(cuda(), LGPU_BUFFER_HPIN, odd_sizes);
	expect_another_process_to_share(cuda(), LGPU_BUFFER_HPIN);
}

TEST_F(Mapped, EveryMethodCarriesEverySizeAndAlignment)
{
	expect_copies_intact(cuda({ .chunk_bytes = LGPU_CHUNK_OFF }), LGPU_BUFFER_MAPPED,
			     odd_sizes);
	expect_copies_intact(cuda({ .partitions = std::min(host->card[0].max_partitions, 2U) }),
			     LGPU_BUFFER_MAPPED, { 1, 70001 });
	expect_another_process_to_share(cuda(), LGPU_BUFFER_DMAPH);
}

TEST_F(Mapped, AKernelSeesWhatTheCpuWroteAndTheCpuWhatAKernelWrote)
{
	const Domain domain(cuda());
	const Task task(domain.name(), due_in(1));
	lgpu_buffer *buffers[] = { task.buffer(4 * KiB, LGPU_BUFFER_HPIN),
				   task.buffer(4 * KiB, LGPU_BUFFER_DMAP),
				   task.buffer(4 * KiB, LGPU_BUFFER_DMAPH) };
	std::vector<unsigned char> memory(4 * KiB);

	task.enter();
	for (size_t size = 1; size <= memory.size(); size += 9)
		for (lgpu_buffer *buffer : buffers)
			round_trip(task, buffer, memory.data(), size);
}

TEST_F(Gpu, RivalsInTheFastModesGetTheirOwnBytesBack)
{
	for (const uint32_t order : { LGPU_ORDER_FIFO, LGPU_ORDER_PRIORITY })
		for (const uint64_t spin_ns : { 1 * ms, LGPU_SPIN_OFF })
			expect_rival_copies_intact(
				cuda({ .flags = LGPU_DOMAIN_PIPELINE | LGPU_DOMAIN_OVERTAKE |
						LGPU_DOMAIN_LOOKAHEAD,
				       .tokens_per_gpu = LGPU_TOKENS_UNLIMITED,
				       .engine_order = order,
				       .chunk_bytes = 512 * KiB,
				       .spin_ns = spin_ns }),
				5 * MiB + 1, 20);
}

TEST_F(Gpu, ARealTimeKernelOvertakesABestEffortOneThatBeganBeforeIt)
{
	const Domain domain(cuda({ .flags = LGPU_DOMAIN_OVERTAKE }));
	Recording recording(domain);
	Actor batch(domain, best_effort), urgent(domain, due_in(1));
	std::future<int> long_kernel = batch.begin([](lgpu_task *task) {
		check(lgpu_token_acquire(task));
		return lgpu_execute_synthetic(task, 1 * second);
	});
	std::vector<int> submitted, completed;

	ASSERT_OK(urgent.run(lgpu_token_acquire));
	sleep_for(200 * ms);
	ASSERT_OK(urgent.run([](lgpu_task *task) { return lgpu_execute_synthetic(task, 1 * ms); }));
	ASSERT_OK(long_kernel.get());
	for (const lgpu_trace_event &event : in_order(recording.finish())) {
		if (event.type == LGPU_EVENT_SUBMIT)
			submitted.push_back(event.task);
		if (event.type == LGPU_EVENT_COMPLETE)
			completed.push_back(event.task);
	}
	EXPECT_EQ(submitted, (std::vector{ batch.id, urgent.id }));
	EXPECT_EQ(completed, (std::vector{ urgent.id, batch.id }));
}

TEST_F(Gpu, ASyntheticKernelHasNotFinishedBeforeItsTimeIsUp)
{
	const Domain domain(cuda());
	const Task task(domain.name(), due_in(1));

	task.enter();
	EXPECT_GE(time_ns([&] { check(lgpu_execute_synthetic(task, 20 * ms)); }), 19.5 * ms);
}

TEST_F(Gpu, APinnedTaskIsHandedItsOwnStream)
{
	const Domain domain(cuda());
	const Task task(domain.name(), due_in(1));
	lgpu_buffer *buffer = task.buffer(KiB);
	unsigned char memory[KiB];
	void *stream = nullptr;

	ASSERT_EQ(create_stream(&stream), 0);
	ASSERT_OK(lgpu_task_use_stream(task, stream));
	task.enter();
	EXPECT_OK(execute(task, [&](const lgpu_launch *on) { return on->stream != stream; }));
	round_trip(task, buffer, memory, KiB);
}

TEST_F(Gpu, UnlockingAnEngineWaitsForWhatWasQueuedOnItsStream)
{
	const Domain domain(cuda());
	const Task task(domain.name(), due_in(1));
	auto *gate = new (task.pinned(sizeof(Gate))) Gate{};
	lgpu_launch on;

	task.enter();
	ASSERT_OK(lock_execute(task));
	ASSERT_OK(lgpu_engine_get_launch(task, &on));
	ASSERT_EQ(launch_wait_at(&on, gate), 0);
	const std::jthread opener([gate] {
		sleep_for(50 * ms);
		gate->open = 1;
	});

	ASSERT_OK(unlock_execute(task));
	EXPECT_TRUE(gate->entered && gate->open && !gate->timed_out);
}

// Task 0 keeps a kernel running on GPU 0, until nineteen others have done their work. A shared
// hardware queue, or a module that is loaded only now, would make them wait for that kernel.
void Gpu::others_pass_a_running_kernel(const lgpu_domain_params &params, bool with_kernels)
{
	const Domain domain(cuda(params));
	std::vector<lgpu_buffer *> buffers(20);
	std::list<Actor> actors;
	Gate *gate = nullptr;

	for (unsigned int i = 0; i < buffers.size(); i++) {
		lgpu_task_params task_params = due_in(1);

		task_params.gpu = LGPU_PIN(i && params.partitions ? 1 + i % 3 : 0);
		actors.emplace_back(domain, task_params, [&](lgpu_task *task) {
			if (!gate)
				check(lgpu_host_alloc(task, reinterpret_cast<void **>(&gate),
						      sizeof(Gate)));
			return lgpu_buffer_create(task, &buffers[i], 64 * KiB, 0);
		});
		ASSERT_OK(actors.back().run(lgpu_token_acquire));
	}
	auto blocker = actors.front().begin([gate](lgpu_task *task) {
		return execute(task,
			       [gate](const lgpu_launch *on) { return launch_wait_at(on, gate); });
	});

	ASSERT_TRUE(eventually([gate] { return gate->entered; }));
	for (auto actor = std::next(actors.begin()); actor != actors.end(); ++actor) {
		EXPECT_OK(actor->run([&](lgpu_task *task) {
			std::vector<unsigned char> memory(64 * KiB);
			lgpu_buffer *buffer = buffers[actor->id];

			if (with_kernels)
				round_trip(task, buffer, memory.data(), memory.size());
			check(lgpu_copy_in(task, buffer, memory.data(), memory.size()));
			return lgpu_copy_out(task, memory.data(), buffer, memory.size());
		}));
	}
	gate->open = 1;
	EXPECT_OK(blocker.get());
	EXPECT_FALSE(gate->timed_out);
}

TEST_F(Gpu, NineteenTasksCopyWhileAnotherKernelRuns)
{
	others_pass_a_running_kernel({ .tokens_per_gpu = LGPU_TOKENS_UNLIMITED }, false);
}

TEST_F(Gpu, WithoutLocksNineteenTasksLaunchWhileAnotherKernelRuns)
{
	others_pass_a_running_kernel({ .arbitration = LGPU_DRIVER }, true);
}

TEST_F(Partitions, NineteenTasksLaunchWhileAnotherPartitionIsBusy)
{
	others_pass_a_running_kernel({ .partitions = 4, .tokens_per_gpu = LGPU_TOKENS_UNLIMITED },
				     true);
}

TEST_F(Partitions, AUsersKernelRunsOnItsPartitionsSmsAndNoOthers)
{
	const Domain domain(cuda({ .partitions = 4 }));
	std::vector<int> users(max_sms);

	for (unsigned int gpu = 0; gpu < 4; gpu++) {
		const Task task(domain.name(), { .period_ns = second, .gpu = LGPU_PIN(gpu) });
		unsigned char *used = task.pinned(max_sms);

		task.enter();
		ASSERT_OK(execute(
			task, [&](const lgpu_launch *on) { return launch_mark_sms(on, used); }));
		EXPECT_EQ(std::count(used, used + max_sms, 1),
			  lgpu_domain_get_gpu(domain, gpu)->sm_count);
		for (unsigned int sm = 0; sm < max_sms; sm++)
			users[sm] += used[sm];
	}
	EXPECT_EQ(std::ranges::max(users), 1);
}

TEST_F(Partitions, TwentyTasksKeepTheirStateByEveryMigrationMethod)
{
	const lgpu_domain_params methods[] = {
		{},
		{ .copy_engines = 1 },
		{ .engine_order = LGPU_ORDER_PRIORITY, .engine_depth = 2 },
		{ .migration = LGPU_MIGRATE_HOST },
		{ .two_locks = LGPU_LOCKS_NESTED },
		{ .arbitration = LGPU_DRIVER },
	};

	for (lgpu_domain_params params : methods) {
		params.device = LGPU_DEVICE_CUDA;
		params.partitions = 4;
		EXPECT_GT(count_migrations(count_in_migrating_state(params, 20, 25)), 20U);
	}
}

TEST_F(Gpu, PiecesOfSharedBuffersArrive)
{
	const Domain domain(cuda());

	for (const size_t size : { size_t{ 1 }, size_t{ 333 }, 16 * KiB, 100 * KiB })
		scatter_and_gather(domain, 40, size);
	hand_across(domain, 0, 0, 3 * MiB + 1);
}

TEST_F(Gpu, AnotherMemberMapsAnExportableBuffer)
{
	expect_another_member_to_share(cuda());
}

TEST_F(Partitions, APinnedTaskFetchesFromAnother)
{
	hand_across(Domain(cuda({ .partitions = 2 })), 0, 1, 3 * MiB + 1);
}

TEST_F(Gpu, AskingForMoreMemoryThanTheCardHasFailsAndLeavesTheTaskUsable)
{
	const Domain domain(cuda());
	const Task task(domain.name(), due_in(1));
	lgpu_buffer *buffer = nullptr;
	unsigned char memory[KiB];

	EXPECT_EQ(lgpu_buffer_create(task, &buffer, 2 * host->card[0].memory_bytes, 0), -ENOMEM);
	EXPECT_THAT(lgpu_last_error(), testing::HasSubstr("GPU 0 has no room for a buffer of"));
	EXPECT_THAT(lgpu_last_error(), testing::HasSubstr("(CUDA error 2)"));
	buffer = task.buffer(KiB);
	task.enter();
	round_trip(task, buffer, memory, KiB);
}

// gpu_victim.cpp, in a process of its own.
class Victim {
public:
	Victim(const Domain &domain, const char *fate)
	{
		int ends[2];

		if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
			throw std::runtime_error("cannot make a pair of sockets");
		process = std::make_unique<Child>([&] {
			dup2(ends[1], STDIN_FILENO);
			dup2(ends[1], STDOUT_FILENO);
			execl(GPU_VICTIM, GPU_VICTIM, domain.name(), fate, nullptr);
		});
		close(ends[1]);
		socket = ends[0];
	}

	~Victim() { close(socket); }

	std::string says() const
	{
		std::string line;

		for (char c; read(socket, &c, 1) == 1 && c != '\n';)
			line += c;
		return line;
	}

	void go_on() const { EXPECT_EQ(send(socket, "\n", 1, MSG_NOSIGNAL), 1); }
	void kill() { process->kill(); }

private:
	std::unique_ptr<Child> process;
	int socket;
};

class GpuFaults : public Gpu {
protected:
	// While the victim has a token and the execution engine, one task here waits for each.
	static void survive(const char *fate, const std::function<void(Victim &)> &strike,
			    lgpu_task_state state_afterwards)
	{
		const Domain domain(cuda({ .cards = 1, .tokens_per_gpu = 2 }));
		lgpu_buffer *buffer = nullptr;
		Actor for_engine(domain, due_in(3));
		Actor for_token(domain, due_in(2), [&](lgpu_task *task) {
			return lgpu_buffer_create(task, &buffer, KiB, 0);
		});
		Victim victim(domain, fate);

		ASSERT_EQ(victim.says(), "holding");
		ASSERT_OK(for_engine.run(lgpu_token_acquire));
		auto engine = for_engine.block_in(
			[](lgpu_task *task) { return lgpu_execute_synthetic(task, 1 * ms); });
		auto token = for_token.block_in(lgpu_token_acquire);

		strike(victim);
		EXPECT_OK(engine.get());
		EXPECT_OK(token.get());
		EXPECT_OK(for_token.run([&](lgpu_task *task) {
			unsigned char memory[KiB];

			round_trip(task, buffer, memory, KiB);
			return 0;
		}));
		EXPECT_EQ(status_of(domain, 2).state, state_afterwards);
		EXPECT_STREQ(inspect_invariants(domain), nullptr);
	}
};

TEST_F(GpuFaults, AKernelThatFaultsFailsItsTaskWithTheCauseAndAnotherProcessGoesOn)
{
	const auto fault = [](Victim &victim) {
		victim.go_on();
		EXPECT_THAT(victim.says(), testing::AllOf(testing::StartsWith("LGPU_EDEVICE: "),
							  testing::HasSubstr("illegal memory"),
							  testing::EndsWith("(CUDA error 700)")));
	};

	survive("fault", fault, LGPU_TASK_STOPPED);
}

TEST_F(GpuFaults, WaitersGetWhatAProcessHeldThatWasKilledDuringItsKernel)
{
	survive("hold", &Victim::kill, LGPU_TASK_DIED);
}

TEST_F(GpuFaults, AKernelThatOutlastsTheHoldBudgetIsNoticed)
{
	static std::atomic<int> signals;
	const sighandler_t before = std::signal(SIGXCPU, [](int) { signals++; });
	const Domain domain(cuda());
	const Task task(domain.name(),
			{ .period_ns = 3600 * second,
			  .budget = { .hold_ns = 100 * ms, .on_overrun = LGPU_OVERRUN_SIGNAL } });

	signals = 0;
	task.enter();
	EXPECT_EQ(task.info().overruns, 0U);
	EXPECT_OK(lgpu_execute_synthetic(task, 120 * ms));
	EXPECT_EQ(task.info().overruns, LGPU_OVER_HOLD);
	EXPECT_EQ(lgpu_execute_synthetic(task, 1 * us), -LGPU_EOVERRUN);
	EXPECT_TRUE(eventually([] { return signals == 1; }));
	EXPECT_OK(lgpu_token_release(task));
	std::signal(SIGXCPU, before);
}

} // namespace
