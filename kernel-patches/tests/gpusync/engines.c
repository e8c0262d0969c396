// SPDX-License-Identifier: GPL-2.0-only
/* Engine locks: their orders, inheritance through them, and the two locks of a migration. */
#include "actor.h"

static struct actor *start_holder(int deadline)
{
	struct actor *actor = start_actor(deadline);

	RUN(actor, ACQUIRE);
	return actor;
}

/* Three wait, and are named in @order by their turn of arrival. The second is the most urgent. */
static void expect_service(int engine_order, const int order[3])
{
	configure(4, 1, 4);
	config.cluster.engine_order = engine_order;
	struct actor *owner = start_holder(90);
	struct actor *waiters[] = { start_holder(30), start_holder(10), start_holder(20) };

	RUN(owner, LOCK(EXECUTION_0));
	for (int i = 0; i < 3; i++)
		block_in(waiters[i], LOCK(EXECUTION_0));
	EXPECT_RUNS_AS(owner, waiters[1]);
	for (int i = 0; i < 3; i++) {
		EXPECT(is_blocked(waiters[order[i]]));
		RUN(owner, UNLOCK(EXECUTION_0));
		EXPECT_RUNS_AS(owner, owner);
		owner = waiters[order[i]];
		FINISH(owner);
	}
}

TEST(a_fifo_engine_serves_in_order_of_arrival, CEDF)
{
	expect_service(0, (int[]){ 0, 1, 2 });
}

TEST(a_priority_engine_serves_in_order_of_deadline, CEDF)
{
	expect_service(1, (int[]){ 1, 2, 0 });
}

TEST(s9_a_donation_reaches_an_engine_owner, CEDF)
{
	configure(2, 1, 2);
	struct actor *j50 = start_holder(50), *j60 = start_holder(60), *j10 = start_actor(10);

	RUN(j50, LOCK(EXECUTION_0));
	block_in(j60, LOCK(EXECUTION_0));
	block_in(j10, ACQUIRE);
	EXPECT_RUNS_AS(j50, j10);
	RUN(j50, UNLOCK(EXECUTION_0));
	FINISH(j60);
	EXPECT_RUNS_AS(j50, j50);
	RUN(j60, UNLOCK(EXECUTION_0));
	EXPECT_RUNS_AS(j60, j10);
	RUN(j60, RELEASE);
	FINISH(j10);
}

/*
 * Of two GPUs with two tokens each, @on_0 holds a token of GPU 0 and @on_1 both of GPU 1. @mover
 * holds the other of GPU 0, and has its state on GPU 1.
 */
struct migration {
	struct actor *on_0, *on_1[2], *mover;
};

static struct migration set_up_migration(bool nested)
{
	struct migration all;

	configure(4, 2, 2);
	config.cluster.two_locks = nested;
	all.on_0 = start_holder(50);
	all.mover = start_holder(10);
	EXPECT_EQ(reply_of(all.mover)->gpu, 1);
	RUN(all.mover, RELEASE);
	config.pinned_gpu = 1;
	all.on_1[0] = start_holder(60);
	all.on_1[1] = start_holder(5);
	RUN(all.mover, ACQUIRE);
	EXPECT(reply_of(all.mover)->gpu == 0 && reply_of(all.mover)->distance == 1);
	return all;
}

TEST(s10_a_group_behind_two_owners_pushes_on_one_and_wakes_once, CEDF)
{
	struct migration all = set_up_migration(false);
	struct actor *j50 = all.on_0, *j60 = all.on_1[0], *j5 = all.on_1[1], *j10 = all.mover;

	RUN(j50, LOCK(INBOUND_0));
	RUN(j60, LOCK(OUTBOUND_1));
	block_in(j10, LOCK_BOTH(OUTBOUND_1, INBOUND_0));
	EXPECT_RUNS_AS(j60, j10);
	EXPECT_RUNS_AS(j50, j50);
	RUN(j60, UNLOCK(OUTBOUND_1));
	EXPECT_RUNS_AS(j50, j10);
	block_in(j5, LOCK(OUTBOUND_1));
	EXPECT_RUNS_AS(j50, j5);
	EXPECT(is_blocked(j10));
	RUN(j50, UNLOCK(INBOUND_0));
	FINISH(j10);
	EXPECT_RUNS_AS(j10, j5);
	RUN(j10, UNLOCK_BOTH(INBOUND_0, OUTBOUND_1));
	FINISH(j5);
	RUN(j50, LOCK_WITHIN(0, INBOUND_0));
}

TEST(a_group_that_times_out_hands_on_the_lock_that_it_had, CEDF)
{
	struct migration all = set_up_migration(false);

	RUN(all.on_0, LOCK(INBOUND_0));
	EXPECT_EQ(run(all.mover, lock_step(LRT_gpusync_engine_lock, MS, OUTBOUND_1, INBOUND_0)),
		  -ETIMEDOUT);
	EXPECT_RUNS_AS(all.on_0, all.on_0);
	RUN(all.on_1[0], LOCK_WITHIN(0, OUTBOUND_1));
}

TEST(nested_locks_keep_their_order_and_pass_priorities_on, CEDF)
{
	struct migration all = set_up_migration(true);

	EXPECT_EQ(run(all.mover, LOCK_BOTH(OUTBOUND_1, INBOUND_0)), -EINVAL);
	RUN(all.mover, LOCK(INBOUND_0));
	EXPECT_EQ(run(all.mover, LOCK(OUTBOUND_1)), -EDEADLK);
	RUN(all.mover, UNLOCK(INBOUND_0));

	RUN(all.on_0, LOCK(INBOUND_0));
	RUN(all.mover, LOCK(OUTBOUND_1));
	block_in(all.mover, LOCK(INBOUND_0));
	block_in(all.on_1[1], LOCK(OUTBOUND_1));
	EXPECT_RUNS_AS(all.on_0, all.on_1[1]);
	RUN(all.on_0, UNLOCK(INBOUND_0));
	FINISH(all.mover);
	RUN(all.mover, UNLOCK(OUTBOUND_1));
	FINISH(all.on_1[1]);
	EXPECT_RUNS_AS(all.mover, all.mover);
}

TEST(of_two_owners_only_the_older_inherits, CEDF)
{
	configure(4, 1, 3);
	config.cluster.engine_depth = 2;
	struct actor *older = start_holder(20), *newer = start_holder(30);
	struct actor *waiter = start_holder(10);

	RUN(older, LOCK(EXECUTION_0));
	RUN(newer, LOCK(EXECUTION_0));
	block_in(waiter, LOCK(EXECUTION_0));
	EXPECT_RUNS_AS(older, waiter);
	EXPECT_RUNS_AS(newer, newer);
	RUN(newer, UNLOCK(EXECUTION_0));
	FINISH(waiter);
	EXPECT_RUNS_AS(older, older);
}
