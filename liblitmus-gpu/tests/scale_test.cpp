// SPDX-License-Identifier: MIT
// More tasks than SCHED_FIFO has priorities, up to the limits of a domain.
#include <algorithm>
#include <latch>
#include <numeric>
#include <random>
#include <set>

#include "checkup.h"
#include "support.h"

namespace {

constexpr size_t small_chunk = 4 * KiB; // a task's staging buffers are of this size

std::vector<int> shuffled(int count)
{
	std::vector<int> numbers(count);

	std::iota(numbers.begin(), numbers.end(), 1);
	std::ranges::shuffle(numbers, std::mt19937(count));
	return numbers;
}

class MoreJobsThanRanks : public testing::Test {
protected:
	void SetUp() override
	{
		if (!domain.info().cpu_priorities_enforced)
			GTEST_SKIP() << "SCHED_FIFO is refused here";
	}

	static constexpr int jobs = 120;
	const Domain domain{ free_running({ .backend = LGPU_BACKEND_POSIX,
					    .max_tasks = jobs + 1,
					    .cpu_count = 1,
					    .tokens_per_gpu = 1,
					    .chunk_bytes = small_chunk }) };
};

// A task above them all begins last, and once it sleeps only the kernel decides who runs.
TEST_F(MoreJobsThanRanks, OnOneCpuTheyStillRunEarliestDeadlineFirst)
{
	std::vector<std::future<void>> running;
	std::vector<int> ran(jobs);
	std::atomic<int> count = 0;
	std::latch begun(jobs), go(1);

	for (const int hours : shuffled(jobs)) {
		running.push_back(std::async(std::launch::async, [&, hours] {
			const Task task(domain.name(), due_in(hours));

			check(lgpu_job_wait(task));
			begun.count_down();
			go.wait();
			ran[count++] = hours;
			check(lgpu_job_finish(task));
		}));
	}
	begun.wait();
	const Task starter(domain.name(), { .period_ns = second });

	EXPECT_OK(lgpu_job_wait(starter));
	go.count_down();
	EXPECT_OK(lgpu_job_finish(starter));
	running.clear();
	EXPECT_TRUE(std::ranges::is_sorted(ran)) << testing::PrintToString(ran);
}

TEST_F(MoreJobsThanRanks, AHolderAmongTheLatestInheritsTheMostUrgentRank)
{
	std::map<int, Actor> actors;

	for (const int hours : shuffled(jobs))
		actors.try_emplace(hours, domain, due_in(hours));
	Actor &urgent = actors.at(1), &holder = actors.at(jobs);

	ASSERT_OK(holder.run(lgpu_token_acquire));
	EXPECT_EQ(holder.rank(), actors.at(jobs - 1).rank());
	auto token = urgent.block_in(lgpu_token_acquire);

	EXPECT_EQ(holder.rank(), urgent.rank());
	EXPECT_GT(holder.rank(), actors.at(2).rank());
	ASSERT_OK(holder.run(lgpu_token_release));
	EXPECT_OK(token.get());
	EXPECT_EQ(holder.rank(), actors.at(jobs - 1).rank());
}

// The 60 most urgent jobs wait for a token that the latest one holds.
class MoreWaitersThanRanks : public MoreJobsThanRanks {
protected:
	void SetUp() override
	{
		MoreJobsThanRanks::SetUp();
		if (IsSkipped())
			return;
		for (const int hours : shuffled(jobs))
			actors.try_emplace(hours, domain, due_in(hours));
		ASSERT_OK(actors.at(jobs).run(lgpu_token_acquire));
		for (const int hours : shuffled(waiters))
			turns.push_back(actors.at(hours).block_in([this, hours](lgpu_task *task) {
				check(lgpu_token_acquire(task));
				EXPECT_LT(rank_of_thread(0), top_rank) << hours;
				return lgpu_token_release(task);
			}));
	}

	void TearDown() override
	{
		if (IsSkipped())
			return;
		EXPECT_STREQ(checkup_state(domain), nullptr);
		EXPECT_OK(actors.at(jobs).run(lgpu_token_release));
		for (auto &turn : turns)
			EXPECT_OK(turn.get());
		EXPECT_STREQ(checkup_state(domain), nullptr);
		EXPECT_STREQ(inspect_invariants(domain), nullptr);
	}

	static constexpr int waiters = 60;
	const int top_rank = checkup_top_rank(domain);
	std::map<int, Actor> actors;
	std::vector<std::future<int>> turns;
};

TEST_F(MoreWaitersThanRanks, TheMostUrgentJobsThatCanRunHaveTheRanks)
{
	int64_t above = actors.at(jobs).rank();

	EXPECT_EQ(above, actors.at(1).rank());
	for (int hours = waiters + 1; hours <= waiters + 22; hours++) {
		EXPECT_LT(actors.at(hours).rank(), above) << hours;
		above = actors.at(hours).rank();
	}
	EXPECT_GT(above, actors.at(jobs - 1).rank());
}

TEST_F(MoreWaitersThanRanks, AWaiterThatTimesOutHasItsPlaceAgain)
{
	Actor &impatient = actors.at(waiters + 2);

	EXPECT_EQ(impatient.run([](lgpu_task *task) {
		lgpu_task_set_timeout(task, ms);
		return lgpu_token_acquire(task);
	}),
		  -ETIMEDOUT);
	EXPECT_LT(impatient.rank(), actors.at(waiters + 1).rank());
	EXPECT_GT(impatient.rank(), actors.at(waiters + 3).rank());
}

TEST_F(MoreWaitersThanRanks, OneThatGivesUpWithoutTheMutexDoesNotKeepTheTopRank)
{
	Actor &impatient = actors.at(waiters + 2);
	std::atomic<bool> is_stuck = false;
	auto token = impatient.block_in([&](lgpu_task *task) {
		lgpu_task_set_interrupt(
			task,
			[](void *flag) -> int { return *static_cast<std::atomic<bool> *>(flag); },
			&is_stuck);
		const int err = lgpu_token_acquire(task);

		lgpu_task_set_interrupt(task, nullptr, nullptr);
		return err;
	});

	EXPECT_TRUE(eventually([&] { return impatient.rank() == top_rank; }));
	const int tid = status_of(domain, impatient.id).tid;
	const int64_t lowest = actors.at(jobs - 1).rank();

	inspect_lock(domain);
	is_stuck = true;
	EXPECT_EQ(token.get(), -EINTR);
	EXPECT_EQ(rank_of_thread(tid), lowest);
	inspect_unlock(domain);
	EXPECT_FALSE(impatient.inspect().waits);
	EXPECT_GT(impatient.rank(), actors.at(waiters + 3).rank());
}

TEST(Scale, JobsPastTheRanksDoNotMoveThemAllAtEachEnd)
{
	constexpr unsigned int tasks = 200, one_cpu = 1;
	const double moved = inspect_rank_churn(tasks, one_cpu, false);

	EXPECT_GE(moved, 0);
	EXPECT_LT(moved, 4);
}

TEST(Scale, AThousandTasksShareSixtyFourGpus)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	GTEST_SKIP() << "a sanitizer needs gigabytes for 2,000 threads";
#endif
	constexpr int tasks = 1000, gpus = 64;
	const Domain domain(free_running({ .max_tasks = tasks,
					   .cards = gpus,
					   .tokens_per_gpu = 1,
					   .chunk_bytes = small_chunk }));
	std::vector<std::future<int>> running;
	std::atomic<int> holders[gpus] = {};
	std::latch go(1);
	std::set<int> used;

	for (const int hours : shuffled(tasks)) {
		running.push_back(std::async(std::launch::async, [&, hours] {
			const Task task(domain.name(), due_in(hours));
			lgpu_buffer *buffer = task.buffer(sizeof(hours));
			int echo = 0;

			task.enter();
			const int gpu = task.info().gpu;

			EXPECT_EQ(holders[gpu]++, 0);
			go.wait();
			EXPECT_OK(lgpu_copy_in(task, buffer, &hours, sizeof(hours)));
			EXPECT_OK(lgpu_copy_out(task, &echo, buffer, sizeof(echo)));
			EXPECT_EQ(echo, hours);
			holders[gpu]--;
			return gpu;
		}));
	}
	EXPECT_TRUE(eventually([&] {
		int waiting = 0;

		for (int id = 0; id < tasks; id++)
			waiting += inspect_task(domain, id).waits;
		return waiting == tasks - gpus;
	}));
	EXPECT_STREQ(inspect_invariants(domain), nullptr);
	go.count_down();
	for (auto &task : running)
		used.insert(task.get());
	EXPECT_EQ(used.size(), gpus);
	EXPECT_STREQ(inspect_invariants(domain), nullptr);
}

} // namespace
