// SPDX-License-Identifier: GPL-2.0-only
/* Every way in which a member can go gives up its token, its engines and its place in a queue. */
#include <sys/syscall.h>

#include "actor.h"

/* With m = 2 and two tokens: @owner has the engine, @next waits for it, and @donor for a token. */
struct chain {
	struct actor *owner, *next, *donor;
};

static struct chain make_chain(void)
{
	configure(2, 1, 2);
	struct chain chain;

	chain.owner = start_actor(50);
	chain.next = start_actor(60);
	chain.donor = start_actor(10);
	RUN(chain.owner, ACQUIRE);
	RUN(chain.owner, LOCK(EXECUTION_0));
	RUN(chain.next, ACQUIRE);
	block_in(chain.next, LOCK(EXECUTION_0));
	block_in(chain.donor, ACQUIRE);
	EXPECT_RUNS_AS(chain.owner, chain.donor);
	return chain;
}

static void expect_all_handed_on(struct chain chain)
{
	FINISH(chain.next);
	FINISH(chain.donor);
	EXPECT_RUNS_AS(chain.next, chain.next);
}

TEST(a_killed_owner_hands_all_on_and_frees_its_id, CEDF)
{
	struct chain chain = make_chain();

	EXPECT_EQ(join(chain.owner->id), -EBUSY);
	kill_actor(chain.owner);
	expect_all_handed_on(chain);
	EXPECT(join(chain.owner->id) >= 0);
}

TEST(a_killed_engine_waiter_hands_its_token_on, CEDF)
{
	struct chain chain = make_chain();

	kill_actor(chain.next);
	FINISH(chain.donor);
	EXPECT_RUNS_AS(chain.owner, chain.owner);
}

TEST(a_killed_donor_takes_its_priority_back, CEDF)
{
	struct chain chain = make_chain();

	kill_actor(chain.donor);
	EXPECT_RUNS_AS(chain.owner, chain.owner);
	EXPECT(is_blocked(chain.next));
}

static int exec_and_stay(struct actor *self)
{
	(void)self;
	exec_self(true);
}

TEST(exec_hands_all_on, CEDF)
{
	struct chain chain = make_chain();

	begin(chain.owner, DO(exec_and_stay));
	expect_all_handed_on(chain);
	WAIT_UNTIL(sleeps_in_syscall(chain.owner->pid, SYS_clock_nanosleep));
	EXPECT(source_of(chain.owner->pid) != chain.donor->pid);
	EXPECT(join(chain.owner->id) >= 0);
}

static int close_descriptor(struct actor *self)
{
	return call(LRT_od_close, self->od);
}

TEST(closing_the_descriptor_hands_all_on, CEDF)
{
	struct chain chain = make_chain();

	RUN(chain.owner, DO(close_descriptor));
	expect_all_handed_on(chain);
	EXPECT_RUNS_AS(chain.owner, chain.owner);
	EXPECT_EQ(run(chain.owner, ACQUIRE), -ENOTCONN);
}

static int leave_real_time(struct actor *self)
{
	(void)self;
	return set_policy(0, SCHED_OTHER, 0);
}

TEST(leaving_real_time_mode_hands_all_on, EDF)
{
	struct chain chain = make_chain();

	RUN(chain.owner, DO(leave_real_time));
	expect_all_handed_on(chain);
	EXPECT_EQ(source_of(chain.owner->pid), 0);
	EXPECT_EQ(run(chain.owner, UNLOCK(EXECUTION_0)), -ENOLCK);

	/* It is still a member, and now a best-effort one. */
	block_in(chain.owner, ACQUIRE);
	RUN(chain.donor, RELEASE);
	FINISH(chain.owner);
}

TEST(the_wait_of_a_task_taken_out_of_real_time_mode_is_cancelled, CEDF)
{
	struct chain chain = make_chain();

	EXPECT_EQ(set_policy(chain.donor->pid, SCHED_OTHER, 0), 0);
	EXPECT_EQ(finish(chain.donor), -ECANCELED);
	EXPECT_EQ(set_policy(chain.next->pid, SCHED_FIFO, 1), 0);
	EXPECT_EQ(finish(chain.next), -ECANCELED);
	RUN(chain.donor, ACQUIRE_WITHIN(0));
	EXPECT_RUNS_AS(chain.owner, chain.owner);
}

static void note_signal(int number)
{
	(void)number;
	note('s');
}

TEST(a_signal_that_does_not_kill_waits_for_the_grant, CEDF)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = note_signal }, NULL);
	struct chain chain = make_chain();

	EXPECT_EQ(kill(chain.next->pid, SIGUSR1), 0);
	usleep(20000);
	EXPECT(is_blocked(chain.next) && !noted('s'));
	RUN(chain.owner, UNLOCK(EXECUTION_0));
	FINISH(chain.next);
	EXPECT_TEXT(notes(), "s");
}

static struct step pausing(struct step step)
{
	step.call.request.flags = LITMUS_GPUSYNC_PAUSE;
	return step;
}

TEST(a_signal_pauses_a_wait_that_allows_it_and_costs_no_place, CEDF)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = note_signal }, NULL);
	configure(4, 1, 3);
	struct actor *owner = start_actor(50), *first = start_actor(20), *second = start_actor(30);

	RUN(owner, ACQUIRE);
	RUN(first, ACQUIRE);
	RUN(second, ACQUIRE);
	RUN(owner, LOCK(EXECUTION_0));
	block_in(first, pausing(LOCK(EXECUTION_0)));
	block_in(second, LOCK(EXECUTION_0));
	EXPECT_EQ(kill(first->pid, SIGUSR1), 0);
	EXPECT_EQ(finish(first), -EINPROGRESS);
	EXPECT_TEXT(notes(), "s");
	EXPECT_RUNS_AS(owner, first);

	block_in(first, pausing(RESUME_WITHIN(LITMUS_GPUSYNC_FOREVER)));
	RUN(owner, UNLOCK(EXECUTION_0));
	FINISH(first);
	EXPECT(is_blocked(second));
}

TEST(a_paused_wait_is_withdrawn_or_granted_and_bars_other_calls, CEDF)
{
	configure(4, 1, 1);
	struct actor *holder = start_actor(50), *waiter = start_actor(10);

	RUN(holder, ACQUIRE);
	EXPECT_EQ(run(waiter, RESUME_WITHIN(0)), -ENOLCK);
	EXPECT_EQ(run(waiter, pausing(ACQUIRE_WITHIN(1000))), -EINPROGRESS);
	EXPECT_RUNS_AS(holder, waiter);
	EXPECT_EQ(run(waiter, RESUME_WITHIN(0)), -ETIMEDOUT);
	EXPECT_RUNS_AS(holder, holder);

	EXPECT_EQ(run(waiter, pausing(ACQUIRE_WITHIN(0))), -EINPROGRESS);
	RUN(holder, RELEASE);
	EXPECT_EQ(run(waiter, RELEASE), -EDEADLK);
	RUN(waiter, RESUME_WITHIN(0));
	EXPECT_EQ(reply_of(waiter)->gpu, 0);

	EXPECT_EQ(run(holder, pausing(ACQUIRE_WITHIN(0))), -EINPROGRESS);
	EXPECT_EQ(set_policy(holder->pid, SCHED_OTHER, 0), 0);
	EXPECT_EQ(run(holder, RESUME_WITHIN(LITMUS_GPUSYNC_FOREVER)), -ECANCELED);
	RUN(waiter, RELEASE);
}

TEST(the_child_of_a_holder_is_no_member, CEDF)
{
	pid_t child;

	configure(4, 1, 1);
	EXPECT(join(0) >= 0);
	EXPECT_EQ(acquire_token(NULL), 0);
	CHILD(child) {
		EXPECT_EQ(release_token(), -ENOTCONN);
	}
	EXPECT_EQ(reap(child), 0);
	EXPECT_EQ(release_token(), 0);
}
