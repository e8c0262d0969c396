// SPDX-License-Identifier: MIT
#include <algorithm>
#include <list>
#include <optional>
#include <random>

#include "checkup.h"
#include "support.h"

namespace {

void await_ownership(const Domain &domain, int id)
{
	ASSERT_TRUE(eventually([&] {
		return status_of(domain, id).state == LGPU_TASK_READY &&
		       inspect_task(domain, id).owns[0] >= 0;
	}));
}

void own_engine_for_ever(const Domain &domain)
{
	const Task task(domain.name(), due_in(9));

	task.enter();
	check(lock_execute(task));
	pause();
}

TEST(Death, WaitersGetWhatAKilledTaskHeld)
{
	const Domain domain(free_running({ .cpu_count = 1, .tokens_per_gpu = 2 }));
	Child victim([&] { own_engine_for_ever(domain); });

	await_ownership(domain, 0);
	Actor for_engine(domain, due_in(2)), for_token(domain, due_in(1));

	ASSERT_OK(for_engine.run(lgpu_token_acquire));
	auto engine = for_engine.block_in(lock_execute);
	auto token = for_token.block_in(lgpu_token_acquire);

	victim.kill();
	EXPECT_OK(engine.get());
	EXPECT_OK(token.get());
	EXPECT_EQ(status_of(domain, 0).state, LGPU_TASK_DIED);
	EXPECT_STREQ(inspect_invariants(domain), nullptr);
}

// So many jobs take turns to be looked at.
class DeathInACrowd : public testing::Test {
protected:
	void SetUp() override
	{
		for (int id = 0; id <= waiters; id++) {
			victims.emplace_back([&] { own_engine_for_ever(domain); });
			ASSERT_TRUE(eventually(
				[&] { return checkup_role_of(domain, id) != CHECKUP_BYSTANDER; }));
		}
		while (others.size() < crowd)
			others.emplace_back(domain, due_in(20));
	}

	int try_token()
	{
		return others.front().run([](lgpu_task *task) {
			lgpu_task_set_timeout(task, 0);
			return lgpu_token_acquire(task);
		});
	}

	static constexpr int waiters = 6, crowd = 130;
	const Domain domain{ free_running({ .backend = LGPU_BACKEND_POSIX,
					    .max_tasks = 1 + waiters + crowd,
					    .tokens_per_gpu = 1,
					    .chunk_bytes = 4 * KiB }) };
	std::list<Child> victims; // the holder first
	std::list<Actor> others;
};

TEST_F(DeathInACrowd, AWaiterIsNoticedInItsTurn)
{
	victims.pop_back();
	EXPECT_TRUE(eventually(
		[&] { return try_token() == -ETIMEDOUT && !inspect_task(domain, waiters).waits; }));
}

TEST_F(DeathInACrowd, AHolderIsNoticedAtOnceAndSoAreThoseNextInLine)
{
	while (!victims.empty())
		victims.pop_back();
	EXPECT_OK(try_token());
}

TEST(Death, EvenARequestThatWillNotWaitGetsADeadTasksToken)
{
	const Domain domain(free_running({ .tokens_per_gpu = 1 }));
	Child victim([&] { own_engine_for_ever(domain); });

	await_ownership(domain, 0);
	victim.kill();
	const Task task(domain.name(), due_in(1));

	ASSERT_OK(lgpu_task_set_timeout(task, 0));
	task.enter();
	EXPECT_OK(lock_execute(task));
}

TEST(Death, AThreadThatExitsWithoutStoppingItsTaskIsNoticed)
{
	Child child([] {
		const Domain domain(free_running({ .tokens_per_gpu = 1 }));
		std::optional<Task> abandoned;

		std::thread([&] { abandoned.emplace(domain.name(), due_in(9)).enter(); }).join();
		const Task task(domain.name(), due_in(1));

		task.enter();
		EXPECT_EQ(status_of(domain, 0).state, LGPU_TASK_DIED);
	});

	EXPECT_EQ(child.wait(), 0);
}

TEST(Death, ADeadWaitersPriorityIsTakenBack)
{
	const Domain domain(free_running({ .tokens_per_gpu = 1 }));
	Child victim([&] {
		await_ownership(domain, 0);
		Task(domain.name(), due_in(1)).enter();
	});
	Actor holder(domain, due_in(9));

	ASSERT_OK(holder.run(lgpu_token_acquire));
	ASSERT_OK(holder.run(lock_execute));
	ASSERT_TRUE(eventually([&] { return holder.inspect().effective == 1; }));
	victim.kill();
	EXPECT_EQ(status_of(domain, 1).state, LGPU_TASK_DIED);
	EXPECT_EQ(holder.inspect().effective, holder.id);
}

// The victim dies inside the state mutex, half way through releasing its token. Only the posix
// backend has steps that a death can cut short.
void die_in_a_step(bool after_the_commit)
{
	const Domain domain(free_running({ .backend = LGPU_BACKEND_POSIX, .tokens_per_gpu = 1 }));
	Child victim([&] {
		const Task task(domain.name(), due_in(9));

		task.enter();
		check(lock_execute(task));
		eventually([&] {
			return status_of(domain, 1).state == LGPU_TASK_READY &&
			       inspect_task(domain, 1).waits;
		});
		check(unlock_execute(task));
		inspect_lock(domain);
		inspect_begin_release(domain, 0, after_the_commit);
		raise(SIGKILL);
	});

	await_ownership(domain, 0);
	const Task task(domain.name(), due_in(1));

	task.enter();
	EXPECT_EQ(victim.wait(), 128 + SIGKILL);
	EXPECT_OK(lock_execute(task));
	EXPECT_STREQ(inspect_invariants(domain), nullptr);
}

TEST(Death, AnUncommittedStepIsRolledBack)
{
	die_in_a_step(false);
}

TEST(Death, ACommittedStepsEffectsAreCarriedOutByASurvivor)
{
	die_in_a_step(true);
}

void hammer_locks(const Domain &domain)
{
	const Task task(domain.name(), best_effort);

	while (check(lgpu_job_wait(task)) == 0) {
		check(lgpu_token_acquire(task));
		for (const lgpu_engine engine : { LGPU_ENGINE_COPY_IN, LGPU_ENGINE_EXECUTE }) {
			check(lgpu_engine_lock(task, engine));
			check(lgpu_engine_unlock(task, engine));
		}
		check(lgpu_token_release(task));
	}
}

uint64_t jobs_of_the_living(const Domain &domain, unsigned int count)
{
	uint64_t least = UINT64_MAX;

	for (unsigned int id = 0; id < domain.info().max_tasks; id++) {
		if (const auto status = status_of(domain, static_cast<int>(id));
		    status.state == LGPU_TASK_READY) {
			least = std::min(least, status.jobs);
			count--;
		}
	}
	return count ? 0 : least;
}

TEST(Death, RandomKillsNeverStopTheOthersOrBreakAnInvariant)
{
	const Domain domain(free_running({ .max_tasks = 8, .tokens_per_gpu = 2 }));
	std::list<Child> children;
	std::minstd_rand random(7);

	for (int kill = 0; kill < 100; kill++) {
		while (children.size() < 4)
			children.emplace_back([&] { hammer_locks(domain); });
		ASSERT_TRUE(eventually([&] { return jobs_of_the_living(domain, 4) > 10; })) << kill;
		children.erase(std::next(children.begin(), static_cast<long>(random() % 4)));
		ASSERT_STREQ(inspect_invariants(domain), nullptr);
	}
	lgpu_domain_stop(domain);
	for (Child &child : children)
		EXPECT_EQ(child.wait(), 0);
}

TEST(Fork, TheChildOfATaskHasNoneOfItsLocks)
{
	const Domain domain(free_running());
	const Task task(domain.name(), due_in(1));

	task.enter();
	ASSERT_OK(lock_execute(task));
	EXPECT_EQ(Child([&] { EXPECT_EQ(unlock_execute(task), -LGPU_ETHREAD); }).wait(), 0);
	EXPECT_EQ(status_of(domain, 0).state, LGPU_TASK_READY);
	EXPECT_OK(unlock_execute(task));
}

} // namespace
