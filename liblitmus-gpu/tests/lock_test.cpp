// SPDX-License-Identifier: MIT
#include <list>

#include "support.h"

namespace {

Actor::Step within(uint64_t timeout_ns, const Actor::Step &step)
{
	return [=](lgpu_task *task) {
		lgpu_task_set_timeout(task, timeout_ns);
		const int result = step(task);

		lgpu_task_set_timeout(task, LGPU_FOREVER);
		return result;
	};
}

// Three wait for an engine, the least urgent first. Returns their deadlines in order of service.
std::vector<int> order_of_service(lgpu_engine_order order)
{
	const Domain domain(free_running({ .tokens_per_gpu = 4, .engine_order = order }));
	Actor owner(domain, due_in(9));
	std::vector<std::future<int>> results;
	std::vector<int> served;
	std::list<Actor> waiters;

	EXPECT_OK(owner.run(lgpu_token_acquire));
	EXPECT_OK(owner.run(lock_execute));
	for (const int hours : { 3, 1, 2 }) {
		EXPECT_OK(waiters.emplace_back(domain, due_in(hours)).run(lgpu_token_acquire));
		results.push_back(waiters.back().block_in([hours, &served](lgpu_task *task) {
			check(lock_execute(task));
			served.push_back(hours);
			return unlock_execute(task);
		}));
	}
	EXPECT_OK(owner.run(unlock_execute));
	for (auto &result : results)
		EXPECT_OK(result.get());
	return served;
}

TEST(Engines, FifoLocksServeInOrderOfArrival)
{
	EXPECT_EQ(order_of_service(LGPU_ORDER_FIFO), (std::vector{ 3, 1, 2 }));
}

TEST(Engines, PriorityLocksServeInOrderOfDeadline)
{
	EXPECT_EQ(order_of_service(LGPU_ORDER_PRIORITY), (std::vector{ 1, 2, 3 }));
}

TEST(Engines, ALockOfDepthTwoHasTwoOwnersAndNoMore)
{
	const Domain domain(free_running({ .engine_depth = 2 }));
	Actor a(domain, due_in(1)), b(domain, due_in(2)), c(domain, due_in(3));

	for (Actor *actor : { &a, &b, &c })
		ASSERT_OK(actor->run(lgpu_token_acquire));
	ASSERT_OK(a.run(lock_execute));
	ASSERT_OK(b.run(lock_execute));
	auto third = c.block_in(lock_execute);

	ASSERT_OK(a.run(unlock_execute));
	EXPECT_OK(third.get());
}

TEST(Engines, OneCopyEngineIsOneLockForBothDirections)
{
	for (const uint32_t copy_engines : { 1, 2 }) {
		const Domain domain(free_running({ .copy_engines = copy_engines }));
		Actor in(domain, due_in(1)), out(domain, due_in(2));

		ASSERT_OK(in.run(lgpu_token_acquire));
		ASSERT_OK(out.run(lgpu_token_acquire));
		ASSERT_OK(in.run([](lgpu_task *task) {
			return lgpu_engine_lock(task, LGPU_ENGINE_COPY_IN);
		}));
		EXPECT_EQ(out.run(within(0,
					 [](lgpu_task *task) {
						 return lgpu_engine_lock(task,
									 LGPU_ENGINE_COPY_OUT);
					 })),
			  copy_engines == 1 ? -ETIMEDOUT : 0);
	}
}

TEST(Arbitration, TheBaselinesLockNoEnginesAndTheDriverHasNoTokenLimit)
{
	for (const lgpu_arbitration arbitration : { LGPU_TOKENS_ONLY, LGPU_DRIVER }) {
		const Domain domain(
			free_running({ .arbitration = arbitration, .tokens_per_gpu = 2 }));
		Actor a(domain, due_in(1)), b(domain, due_in(2)), c(domain, due_in(3));

		for (Actor *actor : { &a, &b }) {
			ASSERT_OK(actor->run(lgpu_token_acquire));
			ASSERT_OK(actor->run(lock_execute));
		}
		EXPECT_EQ(c.run(within(0, lgpu_token_acquire)),
			  arbitration == LGPU_DRIVER ? 0 : -ETIMEDOUT);
	}
}

TEST(Tokens, TasksSpreadOverGpusAndAPinnedOneWaitsForItsOwn)
{
	const Domain domain(free_running({ .cards = 3, .tokens_per_gpu = 1 }));
	Actor a(domain, due_in(1)), b(domain, due_in(2));

	ASSERT_OK(a.run(lgpu_token_acquire));
	ASSERT_OK(b.run(lgpu_token_acquire));
	const int wanted = b.gpu();
	Actor pinned(domain, { .period_ns = second, .gpu = LGPU_PIN(wanted) });
	auto result = pinned.block_in(lgpu_token_acquire);

	EXPECT_NE(a.gpu(), wanted);
	ASSERT_OK(a.run(lgpu_token_release));
	EXPECT_TRUE(pinned.inspect().waits);
	ASSERT_OK(b.run(lgpu_token_release));
	EXPECT_OK(result.get());
	EXPECT_EQ(pinned.gpu(), wanted);
}

TEST(Tokens, StoppingATaskHandsOnAllThatItHolds)
{
	const Domain domain(free_running({ .tokens_per_gpu = 1 }));
	Actor waiter(domain, due_in(1));
	std::future<int> result;
	{
		Actor holder(domain, due_in(2));

		ASSERT_OK(holder.run(lgpu_token_acquire));
		ASSERT_OK(holder.run(lock_execute));
		result = waiter.block_in(lgpu_token_acquire);
	}
	EXPECT_OK(result.get());
	EXPECT_OK(waiter.run(lock_execute));
}

TEST(Timeouts, AWaitThatRunsOutLeavesNoRequestAndNoInheritance)
{
	const Domain domain(free_running({ .cpu_count = 1, .tokens_per_gpu = 2 }));
	Actor owner(domain, due_in(3)), waiter(domain, due_in(2)), outsider(domain, due_in(1));

	ASSERT_OK(owner.run(lgpu_token_acquire));
	ASSERT_OK(owner.run(lock_execute));
	ASSERT_OK(waiter.run(lgpu_token_acquire));
	EXPECT_EQ(waiter.run(within(5 * ms, lock_execute)), -ETIMEDOUT);
	EXPECT_EQ(waiter.run(within(
			  5 * ms, [](lgpu_task *task) { return lgpu_execute_synthetic(task, 1); })),
		  -ETIMEDOUT);
	EXPECT_EQ(outsider.run(within(5 * ms, lgpu_token_acquire)), -ETIMEDOUT);

	EXPECT_FALSE(waiter.inspect().waits || outsider.inspect().waits);
	EXPECT_EQ(owner.inspect().effective, owner.id);
	EXPECT_EQ(outsider.gpu(), -1);
	EXPECT_STREQ(inspect_invariants(domain), nullptr);
	ASSERT_OK(owner.run(unlock_execute));
	EXPECT_OK(waiter.run(lock_execute));
}

TEST(Interrupts, AWaiterKeepsItsPlaceUntilTheProgramEndsTheWait)
{
	struct Program {
		std::atomic<int> asked, answer;
	} program{};
	const Domain domain(free_running({ .tokens_per_gpu = 4 }));
	Actor owner(domain, due_in(1)), first(domain, due_in(2)), second(domain, due_in(3));
	const auto ask = [](void *arg) {
		static_cast<Program *>(arg)->asked++;
		return static_cast<Program *>(arg)->answer.load();
	};

	for (Actor *actor : { &owner, &first, &second })
		ASSERT_OK(actor->run(lgpu_token_acquire));
	first.run([&](lgpu_task *task) { return lgpu_task_set_interrupt(task, ask, &program); });
	ASSERT_OK(owner.run(lock_execute));
	auto ahead = first.block_in(lock_execute), behind = second.block_in(lock_execute);

	EXPECT_TRUE(eventually([&] { return program.asked > 1; }));
	ASSERT_OK(owner.run(unlock_execute));
	EXPECT_OK(ahead.get());
	ASSERT_OK(first.run(unlock_execute));
	EXPECT_OK(behind.get());

	program.answer = 1;
	EXPECT_EQ(first.run(lock_execute), -EINTR);
	EXPECT_FALSE(first.inspect().waits);
	EXPECT_EQ(second.inspect().effective, second.id);
	EXPECT_STREQ(inspect_invariants(domain), nullptr);
}

TEST(Interrupts, AGrantThatComesWhileTheProgramEndsTheWaitGoesBack)
{
	const Domain domain(free_running({ .tokens_per_gpu = 2 }));
	Actor owner(domain, due_in(1)), waiter(domain, due_in(2)), other(domain, due_in(3));
	std::function<int()> answer;
	const auto ask = [](void *arg) { return (*static_cast<std::function<int()> *>(arg))(); };

	waiter.run([&](lgpu_task *task) { return lgpu_task_set_interrupt(task, ask, &answer); });
	ASSERT_OK(owner.run(lgpu_token_acquire));
	ASSERT_OK(other.run(lgpu_token_acquire));
	answer = [] { return 0; };
	EXPECT_EQ(waiter.run(within(120 * ms, lgpu_token_acquire)), -ETIMEDOUT);
	waiter.run([](lgpu_task *task) { return lgpu_task_set_timeout(task, LGPU_FOREVER); });

	answer = [&] { return !owner.run(lgpu_token_release) && !other.run(lgpu_token_release); };
	EXPECT_EQ(waiter.run(lgpu_token_acquire), -EINTR);
	ASSERT_OK(owner.run(within(0, lgpu_token_acquire)));
	ASSERT_OK(waiter.run(lgpu_token_acquire));

	ASSERT_OK(owner.run(lock_execute));
	answer = [&] { return !owner.run(unlock_execute); };
	EXPECT_EQ(waiter.run(lock_execute), -EINTR);
	EXPECT_OK(owner.run(within(0, lock_execute)));
	EXPECT_STREQ(inspect_invariants(domain), nullptr);
}

TEST(Timeouts, TheyWorkWhileAStoppedTaskHoldsTheStateMutex)
{
	const Domain domain(free_running({ .tokens_per_gpu = 1 }));
	Actor holder(domain, due_in(2)), waiter(domain, due_in(1));

	ASSERT_OK(holder.run(lgpu_token_acquire));
	auto result = waiter.block_in(within(1 * second, lgpu_token_acquire));

	inspect_lock(domain);
	EXPECT_EQ(result.get(), -ETIMEDOUT);
	EXPECT_EQ(waiter.run(within(0, lgpu_token_acquire)), -ETIMEDOUT);
	inspect_unlock(domain);

	// The request that it had to leave behind is withdrawn by the next to come.
	EXPECT_FALSE(waiter.inspect().waits);
	ASSERT_OK(holder.run(lgpu_token_release));
	EXPECT_OK(holder.run(within(0, lgpu_token_acquire)));
	EXPECT_STREQ(inspect_invariants(domain), nullptr);
}

TEST(Timeouts, RacingWithGrantsTheyNeverLetTwoOwnAnEngine)
{
	const Domain domain(free_running({ .tokens_per_gpu = 3, .spin_ns = 20 * us }));
	std::vector<std::future<int>> results;
	std::atomic<int> timeouts = 0;
	std::list<Actor> actors;
	int entries = 0; // guarded by the engine lock alone

	const auto contend = [&](lgpu_task *task) {
		int own_entries = 0;

		for (int i = 0; i < 300; i++) {
			lgpu_task_set_timeout(task, i % 8 * 25 * us);
			if (lgpu_token_acquire(task) == -ETIMEDOUT)
				continue;
			if (lock_execute(task) == -ETIMEDOUT) {
				timeouts++;
			} else {
				const int before = entries;

				sleep_for(20 * us);
				entries = before + 1;
				own_entries++;
				check(unlock_execute(task));
			}
			check(lgpu_token_release(task));
		}
		return own_entries;
	};
	int expected = 0;

	for (int i = 0; i < 5; i++)
		actors.emplace_back(domain, due_in(1 + i));
	for (Actor &actor : actors)
		results.push_back(actor.begin(contend));
	for (auto &result : results)
		expected += result.get();
	EXPECT_EQ(entries, expected);
	EXPECT_GT(timeouts, 0);
	EXPECT_STREQ(inspect_invariants(domain), nullptr);
}

} // namespace
