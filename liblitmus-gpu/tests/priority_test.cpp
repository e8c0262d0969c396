// SPDX-License-Identifier: MIT
// The priorities are read back from the kernel.
#include <list>

#include <sys/resource.h>

#include "support.h"

namespace {

class Priorities : public testing::Test {
protected:
	void SetUp() override
	{
		if (!Domain(free_running()).info().cpu_priorities_enforced)
			GTEST_SKIP() << "SCHED_FIFO is refused here";
	}
};

TEST_F(Priorities, FollowDeadlinesInWhateverOrderJobsCome)
{
	const Domain domain(free_running());
	std::map<int, Actor> by_deadline;

	for (const int hours : { 50, 10, 90, 30, 20, 25, 24, 23, 22, 5, 95, 21 }) {
		int64_t above = INT64_MAX;

		by_deadline.try_emplace(hours, domain, due_in(hours));
		for (const auto &[deadline, actor] : by_deadline) {
			EXPECT_LT(actor.rank(), above) << deadline << " after " << hours;
			above = actor.rank();
		}
		EXPECT_GT(above, 0);
	}
}

TEST_F(Priorities, OnOneCpuJobsReleasedTogetherRunEarliestDeadlineFirst)
{
	const Domain domain({ .device = LGPU_DEVICE_EMULATED, .cpu_count = 1 });
	std::vector<std::future<void>> running;
	std::vector<int> finished;
	std::mutex mutex;

	for (const int hours : { 3, 1, 4, 2 }) {
		running.push_back(std::async(std::launch::async, [&, hours] {
			const Task task(domain.name(), due_in(hours));

			check(lgpu_job_wait(task));
			// Every timer has fired by then, so all four jobs are known.
			for (const uint64_t end_ns = lgpu_now_ns() + 20 * ms;
			     lgpu_now_ns() < end_ns;)
				;
			const std::lock_guard guard(mutex);
			finished.push_back(hours);
		}));
	}
	for (int id = 0; id < 4; id++)
		ASSERT_TRUE(
			eventually([&] { return status_of(domain, id).state == LGPU_TASK_READY; }));
	ASSERT_OK(lgpu_domain_release(domain, lgpu_now_ns() + 50 * ms, LGPU_FOREVER));
	running.clear();
	EXPECT_EQ(finished, (std::vector{ 1, 2, 3, 4 }));
}

TEST_F(Priorities, ADonationReachesAnEngineOwnerAndIsTakenBack)
{
	const Domain domain(free_running({ .cpu_count = 1, .tokens_per_gpu = 2 }));
	Actor owner(domain, due_in(50)), donee(domain, due_in(60)), donor(domain, due_in(10));
	const int64_t own_rank = owner.rank(), donee_rank = donee.rank();

	ASSERT_OK(owner.run(lgpu_token_acquire));
	ASSERT_OK(donee.run(lgpu_token_acquire));
	ASSERT_OK(owner.run(lock_execute));
	auto engine = donee.block_in(lock_execute);

	EXPECT_EQ(owner.rank(), own_rank);
	auto token = donor.block_in(lgpu_token_acquire);

	EXPECT_GT(donor.rank(), own_rank);
	EXPECT_EQ(owner.rank(), donor.rank());
	ASSERT_OK(owner.run(unlock_execute));
	ASSERT_OK(engine.get());
	EXPECT_EQ(owner.rank(), own_rank);
	EXPECT_EQ(donee.rank(), donor.rank());
	ASSERT_OK(donee.run(unlock_execute));
	ASSERT_OK(donee.run(lgpu_token_release));
	EXPECT_OK(token.get());
	EXPECT_EQ(donee.rank(), donee_rank);
}

TEST_F(Priorities, AnHeirFollowsWhenItsSourceIsRenumbered)
{
	const Domain domain(free_running({ .tokens_per_gpu = 1 }));
	Actor holder(domain, due_in(100)), waiter(domain, due_in(50));
	std::list<Actor> others;

	ASSERT_OK(holder.run(lgpu_token_acquire));
	auto token = waiter.block_in(lgpu_token_acquire);
	const int64_t first_rank = waiter.rank();

	for (int hours = 49; hours > 20; hours--) {
		others.emplace_back(domain, due_in(hours));
		EXPECT_EQ(holder.rank(), waiter.rank());
	}
	EXPECT_EQ(waiter.rank() == first_rank, on_litmus()); // which has no numbers to run out of
	ASSERT_OK(holder.run(lgpu_token_release));
	EXPECT_OK(token.get());
}

TEST_F(Priorities, ABestEffortHolderAndItsEngineAreRealTimeOnlyWhileTheyInherit)
{
	const Domain domain(free_running({ .tokens_per_gpu = 1 }));
	Actor batch(domain, { .release = LGPU_BEST_EFFORT, .nice = 5 }), urgent(domain, due_in(1));
	const int helper = batch.inspect().helper_tid;

	ASSERT_OK(batch.run(lgpu_token_acquire));
	EXPECT_EQ(batch.rank() + rank_of_thread(helper), 0);
	auto token = urgent.block_in(lgpu_token_acquire);

	EXPECT_EQ(batch.rank(), urgent.rank());
	if (on_litmus()) // there it has its task's priority, for as long as that sleeps
		EXPECT_TRUE(eventually([&] { return rank_of_thread(helper) == urgent.rank(); }));
	else
		EXPECT_GT(rank_of_thread(helper), urgent.rank());
	ASSERT_OK(batch.run(lgpu_token_release));
	EXPECT_OK(token.get());
	EXPECT_EQ(batch.rank() + rank_of_thread(helper), 0);
	EXPECT_EQ(getpriority(PRIO_PROCESS, status_of(domain, batch.id).tid), 5);
}

TEST_F(Priorities, ATaskBetweenJobsOutranksAllOnPosixAndItsThreadsAreNotRealTime)
{
	const Domain domain(free_running());
	Actor early(domain, due_in(1)), late(domain, due_in(2));

	ASSERT_OK(late.run(lgpu_job_finish));
	EXPECT_EQ(late.rank() > early.rank(), !on_litmus());
	EXPECT_EQ(early.run([](lgpu_task *) {
		return std::async(std::launch::async, rank_of_thread, 0).get() != 0;
	}),
		  0);
}

TEST_F(Priorities, TheThreadIsItsOldSelfOnceTheRunIsOver)
{
	const Domain domain(free_running({ .cpu_count = 1 }));
	const unsigned int cpus = usable_cpus();
	{
		const Task task(domain.name(), due_in(1));

		ASSERT_OK(lgpu_job_wait(task));
		EXPECT_GT(rank_of_thread(0), 0);
		EXPECT_EQ(usable_cpus(), 1U);
		lgpu_domain_stop(domain);
		EXPECT_EQ(lgpu_job_wait(task), LGPU_STOP);
		EXPECT_EQ(rank_of_thread(0), 0);
	}
	EXPECT_EQ(usable_cpus(), cpus);
}

TEST(Unenforced, WithoutTheRightTheDomainSaysWhyAndStrictRefuses)
{
	Child child([] {
		const rlimit none = { 0, 0 };
		const std::string name = unique_name();
		const lgpu_domain_params strict =
			free_running({ .name = name.c_str(), .flags = LGPU_DOMAIN_STRICT });
		lgpu_domain *refused = nullptr;

		unsetenv("LGPU_BACKEND"); // the default falls back to posix
		ASSERT_EQ(setrlimit(RLIMIT_RTPRIO, &none), 0);
		ASSERT_TRUE(geteuid() || !seteuid(65534));
		EXPECT_EQ(lgpu_domain_create(&refused, &strict), -EPERM);
		const Domain domain(free_running());
		const Task task(domain.name(), due_in(1));

		EXPECT_PRED_FORMAT2(testing::IsSubstring, "ulimit -r",
				    domain.info().why_unenforced);
		task.enter();
		EXPECT_FALSE(task.info().cpu_priorities_enforced);
		EXPECT_EQ(rank_of_thread(0), 0);
	});

	EXPECT_EQ(child.wait(), 0);
}

TEST(Ranks, AFewJobsSeldomMoveEachOther)
{
	const double moved = inspect_rank_churn(12, 1, false);

	EXPECT_GE(moved, 0);
	EXPECT_LT(moved, 2);
}

TEST(Ranks, WithMoreJobsThanRanksTheEarliestKeepTheirOwn)
{
	for (const unsigned int tasks : { 40, 90, 150 })
		for (const bool with_waits : { false, true })
			EXPECT_GE(inspect_rank_churn(tasks, tasks, with_waits), 0);
}

} // namespace
