// SPDX-License-Identifier: GPL-2.0-only
/* The token lock as the scheduler sees it. S1 and so on are the scenarios of the protocol core. */
#include "actor.h"

TEST(s1_holders_inherit_from_their_queues_and_a_free_token_steals, EDF)
{
	configure(4, 2, 1);
	struct actor *j50 = start_actor(50), *j60 = start_actor(60);
	struct actor *j20 = start_actor(20), *j10 = start_actor(10);

	RUN(j50, ACQUIRE);
	RUN(j60, ACQUIRE);
	EXPECT_EQ(reply_of(j50)->gpu, 0);
	EXPECT_EQ(reply_of(j60)->gpu, 1);
	EXPECT_EQ(reply_of(j60)->waited_since_ns, 0);
	block_in(j20, ACQUIRE);
	block_in(j10, ACQUIRE);
	EXPECT_RUNS_AS(j50, j20);
	EXPECT_RUNS_AS(j60, j10);

	RUN(j50, RELEASE);
	FINISH(j20);
	EXPECT_RUNS_AS(j50, j50);
	EXPECT_BETWEEN(reply_of(j20)->granted_ns, reply_of(j20)->waited_since_ns + 1, now());
	RUN(j20, RELEASE);
	FINISH(j10);
	EXPECT_EQ(reply_of(j10)->gpu, 0);
	EXPECT_RUNS_AS(j60, j60);
}

TEST(s2_donors_displace_each_other_and_are_admitted_in_turn, CEDF)
{
	configure(2, 1, 1);
	struct actor *j50 = start_actor(50), *j60 = start_actor(60), *j70 = start_actor(70);
	struct actor *j30 = start_actor(30), *j20 = start_actor(20), *j10 = start_actor(10);
	struct actor *order[] = { j50, j60, j20, j10, j30, j70 };
	struct actor *source[] = { j10, j10, j10, j10, j30, j70 };

	RUN(j50, ACQUIRE);
	block_in(j60, ACQUIRE);
	block_in(j70, ACQUIRE);
	EXPECT_RUNS_AS(j50, j50);
	block_in(j30, ACQUIRE);
	EXPECT_RUNS_AS(j50, j30);
	block_in(j20, ACQUIRE);
	EXPECT_RUNS_AS(j50, j20);
	block_in(j10, ACQUIRE);

	for (int i = 0; i < ARRAY_SIZE(order); i++) {
		FINISH(order[i]);
		EXPECT_RUNS_AS(order[i], source[i]);
		if (order[i] == j10 || order[i] == j30)
			EXPECT_EQ(reply_of(order[i])->donee, j60->id);
		for (int later = i + 1; later < ARRAY_SIZE(order); later++)
			EXPECT(is_blocked(order[later]));
		RUN(order[i], RELEASE);
	}
}

TEST(a_call_reports_the_changes_of_priority_that_it_causes, CEDF)
{
	configure(4, 1, 1);
	struct actor *holder = start_actor(20), *waiter = start_actor(10);
	const struct litmus_gpusync_change *raise = waiter->step.call.changes;
	const struct litmus_gpusync_change *drop = holder->step.call.changes;

	RUN(holder, ACQUIRE);
	EXPECT_EQ(reply_of(holder)->nr_changes, 0);
	block_in(waiter, ACQUIRE);
	RUN(holder, RELEASE);
	FINISH(waiter);
	EXPECT(reply_of(waiter)->nr_changes == 1 && reply_of(holder)->nr_changes == 1);
	EXPECT(raise->member == holder->id && raise->source == waiter->id);
	EXPECT(drop->member == holder->id && drop->source == holder->id);
	EXPECT_BETWEEN(drop->time_ns, raise->time_ns + 1, now());
}

TEST(a_pinned_member_waits_for_its_own_gpu, CEDF)
{
	configure(4, 2, 1);
	config.pinned_gpu = 1;
	struct actor *first = start_actor(20), *second = start_actor(10);

	RUN(first, ACQUIRE);
	EXPECT_EQ(reply_of(first)->gpu, 1);
	block_in(second, ACQUIRE);
	RUN(first, RELEASE);
	FINISH(second);
	EXPECT_EQ(reply_of(second)->gpu, 1);
}

TEST(a_wait_that_times_out_takes_its_priority_back, CEDF)
{
	configure(4, 1, 1);
	struct actor *holder = start_actor(20), *waiter = start_actor(10);

	RUN(holder, ACQUIRE);
	for (lt_t timeout = 0; timeout <= 20 * MS; timeout += 20 * MS) {
		EXPECT_EQ(run(waiter, ACQUIRE_WITHIN(timeout)), -ETIMEDOUT);
		EXPECT(now() >= (int64_t)(reply_of(waiter)->waited_since_ns + timeout));
		EXPECT_EQ(reply_of(waiter)->nr_changes, 2);
		EXPECT_EQ(reply_of(waiter)->granted_ns, 0);
		EXPECT_RUNS_AS(holder, holder);
	}
	block_in(waiter, ACQUIRE_WITHIN(LITMUS_GPUSYNC_FOREVER - 1));
	RUN(holder, RELEASE);
	FINISH(waiter);
}

TEST(a_best_effort_holder_is_in_the_class_only_while_it_inherits, EDF)
{
	configure(4, 1, 1);
	struct actor *batch = start_actor(BEST_EFFORT), *other = start_actor(BEST_EFFORT);
	struct actor *urgent = start_actor(10);

	RUN(batch, ACQUIRE);
	block_in(other, ACQUIRE);
	EXPECT_EQ(source_of(batch->pid), 0);
	block_in(urgent, ACQUIRE);
	EXPECT_RUNS_AS(batch, urgent);
	EXPECT_EQ(sched_getscheduler(batch->pid), SCHED_OTHER);
	RUN(batch, RELEASE);
	FINISH(other);
	EXPECT_EQ(source_of(batch->pid), 0);
	EXPECT_RUNS_AS(other, urgent);
}

TEST(a_holder_whose_deadline_moves_back_begins_to_inherit, CEDF)
{
	configure(4, 1, 1);
	struct actor *holder = start_actor(10), *waiter = start_actor(20);

	RUN(holder, ACQUIRE);
	block_in(waiter, ACQUIRE);
	EXPECT_RUNS_AS(holder, holder);
	RUN(holder, NEXT_JOB(now() + 30 * LONG));
	WAIT_UNTIL(source_of(holder->pid) == waiter->pid);
}

TEST(equal_deadlines_go_by_member_id, CEDF)
{
	configure(4, 1, 1);
	struct actor *lower = start_actor(10), *higher = start_actor(10);
	lt_t release = now();

	RUN(higher, NEXT_JOB(release));
	RUN(lower, NEXT_JOB(release));
	RUN(higher, ACQUIRE);
	block_in(lower, ACQUIRE);
	EXPECT_RUNS_AS(higher, lower);
	RUN(higher, RELEASE);
	FINISH(lower);
	block_in(higher, ACQUIRE);
	EXPECT_RUNS_AS(lower, lower);
}

TEST(one_cluster_at_a_time_uses_the_gpus, PSN)
{
	configure(1, 1, 3);
	struct actor *here = start_actor(10), *batch = start_actor(BEST_EFFORT);
	struct rt_task params = periodic(LONG);

	admission_cpu = params.cpu = 1;
	struct actor *there = start_actor(10);

	RUN(here, ACQUIRE);
	EXPECT_EQ(run(there, ACQUIRE), -EXDEV);

	RUN(batch, ACQUIRE);
	EXPECT_EQ(pin(batch->pid, 1), 0);
	EXPECT_EQ(set_params(batch->pid, &params), 0);
	EXPECT_EQ(set_policy(batch->pid, POLICY_LITMUS, 0), 0);
	EXPECT_EQ(run(batch, RELEASE), -ENOLCK);

	RUN(here, RELEASE);
	RUN(there, ACQUIRE);
}

static int lock_descriptor(struct actor *self)
{
	return lock(self->od);
}

static int unlock_descriptor(struct actor *self)
{
	return unlock(self->od);
}

TEST(to_liblitmus_the_object_is_its_token_lock, CEDF)
{
	configure(4, 1, 1);
	struct actor *holder = start_actor(20), *waiter = start_actor(10);

	RUN(holder, DO(lock_descriptor));
	block_in(waiter, (struct step){ lock_descriptor, LRT_litmus_lock });
	EXPECT_RUNS_AS(holder, waiter);
	RUN(holder, DO(unlock_descriptor));
	FINISH(waiter);
	RUN(waiter, LOCK(EXECUTION_0));
}
