// SPDX-License-Identifier: MIT
// Pipelining, overtaking and lookahead, on the emulated device.
#include <algorithm>

#include "transfer_checks.h"

namespace {

constexpr uint32_t all_modes = LGPU_DOMAIN_PIPELINE | LGPU_DOMAIN_OVERTAKE | LGPU_DOMAIN_LOOKAHEAD;

// A task that copies a buffer in from pinned memory when it is told to.
class Copier : public Actor {
public:
	Copier(const Domain &joined, const lgpu_task_params &params, size_t bytes)
		: Copier(joined, params, bytes, std::make_shared<Memory>())
	{
	}

	const Step copy;

private:
	struct Memory {
		lgpu_buffer *buffer;
		void *host;
	};

	Copier(const Domain &joined, const lgpu_task_params &params, size_t bytes,
	       const std::shared_ptr<Memory> &memory)
		: Actor(joined, params,
			[=](lgpu_task *task) {
				check(lgpu_buffer_create(task, &memory->buffer, bytes, 0));
				return lgpu_host_alloc(task, &memory->host, bytes);
			}),
		  copy([=](lgpu_task *task) {
			  return lgpu_copy_in(task, memory->buffer, memory->host, bytes);
		  })
	{
		EXPECT_OK(run(lgpu_token_acquire));
	}
};

int lock_copy_in(lgpu_task *task)
{
	return lgpu_engine_lock(task, LGPU_ENGINE_COPY_IN);
}

int unlock_copy_in(lgpu_task *task)
{
	return lgpu_engine_unlock(task, LGPU_ENGINE_COPY_IN);
}

// Two tasks wait with a copy of three chunks each, the first to come being @first. Returns who
// submitted each chunk: A for that one, B for the other.
std::string turns_taken(uint32_t order, const lgpu_task_params &first,
			const lgpu_task_params &other)
{
	const Domain domain(free_running(
		{ .flags = LGPU_DOMAIN_PIPELINE, .engine_order = order, .chunk_bytes = KiB }));
	Recording recording(domain);
	Copier gate(domain, due_in(9), 1), a(domain, first, 3 * KiB), b(domain, other, 3 * KiB);
	std::string turns;

	EXPECT_OK(gate.run(lock_copy_in));
	std::future<int> copies[] = { a.block_in(a.copy), b.block_in(b.copy) };

	EXPECT_OK(gate.run(unlock_copy_in));
	for (std::future<int> &copy : copies)
		EXPECT_OK(copy.get());
	for (const lgpu_trace_event &event : in_order(recording.finish()))
		if (event.type == LGPU_EVENT_SUBMIT)
			turns += event.task == a.id ? 'A' : 'B';
	return turns;
}

class Pipeline : public testing::Test {
protected:
	void SetUp() override
	{
		if (on_litmus())
			GTEST_SKIP() << "the kernel's locks are not kept from chunk to chunk";
	}
};

TEST_F(Pipeline, ACopyThatNobodyWaitsForTakesTheLockOnce)
{
	const Domain domain(free_running({ .flags = LGPU_DOMAIN_PIPELINE, .chunk_bytes = KiB }));
	Recording recording(domain);
	Copier copier(domain, due_in(1), 2 * KiB + 5);

	ASSERT_OK(copier.run(copier.copy));
	const Trace trace = recording.finish();

	EXPECT_EQ(submitted_sizes(trace, LGPU_WORK_COPY_IN), (std::vector<size_t>{ KiB, KiB, 5 }));
	EXPECT_EQ(
		std::ranges::count(trace.events, LGPU_EVENT_ENGINE_GRANT, &lgpu_trace_event::type),
		1);
}

TEST_F(Pipeline, InPriorityOrderALessUrgentWaiterDoesNotInterrupt)
{
	EXPECT_EQ(turns_taken(LGPU_ORDER_PRIORITY, due_in(2), due_in(1)), "BBBAAA");
}

TEST(PipelinedLocks, InFifoOrderAnyWaiterComesAfterOneChunk)
{
	EXPECT_EQ(turns_taken(LGPU_ORDER_FIFO, due_in(1), due_in(2)).substr(0, 2), "AB");
}

TEST_F(Pipeline, AnOwnerStartsOneChunkAtMostOnceAMoreUrgentTaskWaits)
{
	for (const uint64_t spin_ns : { 20 * ms, LGPU_SPIN_OFF }) {
		const Domain domain(free_running({ .flags = LGPU_DOMAIN_PIPELINE,
						   .engine_order = LGPU_ORDER_PRIORITY,
						   .chunk_bytes = KiB,
						   .spin_ns = spin_ns,
						   .copy_bytes_per_s = 1000 * KiB }));
		Recording recording(domain);
		Copier batch(domain, due_in(2), 50 * KiB), urgent(domain, due_in(1), 1);
		std::atomic<bool> enough = false;
		int waits = 0, started = -1;
		std::future<int> load = batch.begin([&](lgpu_task *task) {
			while (!enough)
				check(batch.copy(task));
			return 0;
		});

		for (int arrival = 0; arrival < 20; arrival++) {
			EXPECT_TRUE(eventually([&] { return batch.inspect().owns[0] >= 0; }));
			EXPECT_OK(urgent.run(urgent.copy));
		}
		enough = true;
		load.get();
		for (const lgpu_trace_event &event : in_order(recording.finish())) {
			if (event.task == urgent.id && event.type == LGPU_EVENT_ENGINE_WAIT) {
				started = 0;
				waits++;
			} else if (event.task == urgent.id &&
				   event.type == LGPU_EVENT_ENGINE_GRANT) {
				started = -1;
			} else if (started >= 0 && event.type == LGPU_EVENT_SUBMIT) {
				EXPECT_LE(++started, 1);
			}
		}
		EXPECT_GT(waits, 0);
	}
}

TEST(PipelinedLocks, AFormerOwnerThatNeverReportsItsTailHoldsNobodyUp)
{
	const Domain domain(free_running(
		{ .flags = LGPU_DOMAIN_PIPELINE, .chunk_bytes = KiB, .spin_ns = 100 * ms }));
	const unsigned int engine = lgpu_domain_get_gpu(domain, 0)->engines[LGPU_ENGINE_COPY_IN];
	Copier copier(domain, due_in(1), 4 * KiB);

	inspect_swap_tail(domain, engine, 40);
	ASSERT_OK(copier.run(copier.copy));
	EXPECT_EQ(inspect_swap_tail(domain, engine, 0), 0U);
}

TEST(PipelinedLocks, AWaitThatTimesOutLeavesTheTaskWithoutTheEngine)
{
	const Domain domain(free_running({ .flags = LGPU_DOMAIN_PIPELINE }));
	Copier holder(domain, due_in(2), 1), copier(domain, due_in(1), KiB);

	ASSERT_OK(holder.run(lock_copy_in));
	ASSERT_OK(copier.run([](lgpu_task *task) { return lgpu_task_set_timeout(task, 1 * ms); }));
	EXPECT_EQ(copier.run(copier.copy), -ETIMEDOUT);
	ASSERT_OK(holder.run(unlock_copy_in));
	EXPECT_OK(copier.run(copier.copy));
}

TEST(FastModes, RivalsGetTheirOwnBytesBack)
{
	for (const uint32_t order : { LGPU_ORDER_FIFO, LGPU_ORDER_PRIORITY })
		for (const uint32_t copy_engines : { 1, 2 })
			expect_rival_copies_intact({ .flags = all_modes,
						     .copy_engines = copy_engines,
						     .tokens_per_gpu = LGPU_TOKENS_UNLIMITED,
						     .engine_order = order,
						     .chunk_bytes = 4 * KiB,
						     .spin_ns = 50 * us },
						   21 * KiB, 10);
}

TEST(FastModes, CombinationsThatMeanNothingAreRefusedAndTheBaselinesIgnoreThem)
{
	EXPECT_THROW(Domain(free_running({ .flags = LGPU_DOMAIN_PIPELINE, .engine_depth = 2 })),
		     std::runtime_error);
	EXPECT_THROW(Domain(free_running({ .flags = LGPU_DOMAIN_LOOKAHEAD })), std::runtime_error);
	EXPECT_STREQ(lgpu_last_error(), "lookahead needs pipeline");
	EXPECT_FALSE(Domain(free_running({ .flags = all_modes, .arbitration = LGPU_DRIVER }))
			     .info()
			     .flags &
		     all_modes);
}

// Whether the execution engine's lock can be had while a task of that kind has a kernel running.
bool can_lock_during_kernel(uint32_t modes, const lgpu_task_params &params)
{
	const Domain domain(free_running({ .flags = modes }));
	Copier running(domain, params, 1), urgent(domain, due_in(1), 1);
	struct Gate {
		std::promise<void> entered, open;
	} gate;
	std::future<int> kernel = running.begin([&](lgpu_task *task) {
		return lgpu_execute(
			task,
			[](const lgpu_launch *, void *arg) {
				static_cast<Gate *>(arg)->entered.set_value();
				static_cast<Gate *>(arg)->open.get_future().wait();
				return 0;
			},
			&gate);
	});
	const bool expected = modes && params.release == LGPU_BEST_EFFORT;

	gate.entered.get_future().wait();
	const int result = urgent.run([&](lgpu_task *task) {
		check(lgpu_task_set_timeout(task, expected ? 30 * second : 50 * ms));
		return lock_execute(task);
	});
	gate.open.set_value();
	EXPECT_OK(kernel.get());
	return result == 0;
}

TEST(Overtaking, OnlyABestEffortKernelRunsWithoutTheLock)
{
	EXPECT_TRUE(can_lock_during_kernel(LGPU_DOMAIN_OVERTAKE, best_effort));
	EXPECT_FALSE(can_lock_during_kernel(LGPU_DOMAIN_OVERTAKE, due_in(2)));
	EXPECT_FALSE(can_lock_during_kernel(0, best_effort));
}

TEST(Overtaking, AStreamOfTheTasksOwnIsRefused)
{
	const Domain domain(free_running({ .flags = LGPU_DOMAIN_OVERTAKE }));
	const Task task(domain.name(), { .period_ns = 1 * second, .gpu = LGPU_PIN(0) });

	EXPECT_EQ(lgpu_task_use_stream(task, nullptr), -ENOTSUP);
}

TEST(Lookahead, APeriodicTaskPostsItsNextJobsRequestsAndASporadicOneDoesNot)
{
	const Domain domain(free_running({ .flags = all_modes }));
	const lgpu_task_params hourly = { .period_ns = 3600 * second };
	Copier periodic(domain, hourly, KiB);
	Copier sporadic(domain, { .period_ns = hourly.period_ns, .release = LGPU_SPORADIC }, KiB);
	std::vector<std::future<int>> waits;

	for (Copier *task : { &sporadic, &periodic }) {
		ASSERT_OK(task->run(task->copy));
		ASSERT_OK(task->run(lgpu_token_release));
		sleep_for(1 * ms); // so that the job is not a brief one
		waits.push_back(task->begin(lgpu_job_wait));
	}
	EXPECT_TRUE(eventually([&] {
		return status_of(domain, sporadic.id).jobs &&
		       inspect_due_ns(domain, periodic.id, LGPU_ENGINE_COPY_IN) >
			       lgpu_now_ns() + 3000 * second;
	}));
	EXPECT_EQ(inspect_due_ns(domain, periodic.id, LGPU_ENGINE_EXECUTE), 0U);
	EXPECT_EQ(inspect_due_ns(domain, sporadic.id, LGPU_ENGINE_COPY_IN), 0U);
	lgpu_domain_stop(domain);
}

// Whether a periodic task that only ever locks one engine comes to post another as due.
bool posts_every_engine(uint64_t period_ns, uint64_t hold_ns, int jobs)
{
	const Domain domain(free_running({ .flags = all_modes }));
	const Task task(domain.name(), { .period_ns = period_ns });
	bool posted = false;

	for (int job = 0; job < jobs && !posted; job++) {
		check(lgpu_job_wait(task));
		check(lgpu_token_acquire(task));
		check(lock_copy_in(task));
		posted = inspect_due_ns(domain, task.info().id, LGPU_ENGINE_COPY_OUT) != 0;
		if (hold_ns)
			sleep_for(hold_ns);
		check(lgpu_engine_unlock(task, LGPU_ENGINE_COPY_IN));
		check(lgpu_token_release(task));
	}
	return posted;
}

TEST(Lookahead, OnlyABriefJobWithALongPeriodClearsTheWholeCard)
{
	EXPECT_TRUE(posts_every_engine(5 * ms, 0, 1000));
	EXPECT_FALSE(posts_every_engine(20 * ms, 1 * ms, 5));
	EXPECT_FALSE(posts_every_engine(200 * us, 50 * us, 5));
}

// Whether a task of that kind cuts a chunk short for a request that is due in the middle of it.
bool trims(const lgpu_task_params &params)
{
	const Domain domain(free_running(
		{ .flags = all_modes, .chunk_bytes = MiB, .copy_bytes_per_s = 25 * MiB }));
	Recording recording(domain);
	Copier poster(domain, due_in(1), 1), copier(domain, params, MiB);

	EXPECT_OK(copier.run(copier.copy)); // it learns that a chunk takes 40 ms
	inspect_post(domain, poster.id, LGPU_ENGINE_COPY_IN, lgpu_now_ns() + 25 * ms);
	EXPECT_OK(copier.run(copier.copy));
	return submitted_sizes(recording.finish(), LGPU_WORK_COPY_IN).at(1) < MiB;
}

TEST(Lookahead, OnlyABestEffortCopyEndsAChunkWhereARequestIsDue)
{
	EXPECT_TRUE(eventually([] { return trims(best_effort); }));
	EXPECT_FALSE(trims(due_in(2)));
}

TEST(Lookahead, ABestEffortKernelStartsAfterARequestThatItWouldBeInTheWayOfEvenIfNoneComes)
{
	const Domain domain(free_running({ .flags = all_modes }));
	Copier poster(domain, due_in(1), 1), batch(domain, best_effort, 1);
	uint64_t started_ns = 0;

	ASSERT_OK(
		batch.run([](lgpu_task *task) { return lgpu_execute_synthetic(task, 100 * ms); }));
	const uint64_t due_ns = lgpu_now_ns() + 50 * ms;

	inspect_post(domain, poster.id, LGPU_ENGINE_EXECUTE, due_ns);
	ASSERT_OK(batch.run([&](lgpu_task *task) {
		return lgpu_execute(
			task,
			[](const lgpu_launch *, void *time_ns) {
				*static_cast<uint64_t *>(time_ns) = lgpu_now_ns();
				return 0;
			},
			&started_ns);
	}));
	EXPECT_GE(started_ns, due_ns);
}

} // namespace
