// SPDX-License-Identifier: GPL-2.0-only
/* The cost of a hold, as the scheduler accounts it, and what the predictor makes of it. */
#include "actor.h"

static lt_t release_and_get_cost(int flags)
{
	struct litmus_gpusync_call args = { .request.flags = flags };

	EXPECT_EQ(call_with(LRT_gpusync_token_release, &args), 0);
	return args.reply.cost_ns;
}

TEST(a_hold_costs_its_cpu_time_and_gpu_sleeps_and_nothing_else, CEDF | TIMED)
{
	pid_t child;

	configure(1, 1, 2);
	CHILD(child) { /* has the engine until 15 ms */
		EXPECT(join(0) >= 0);
		await_release(0, 20 * SECOND);
		EXPECT(!acquire_token(NULL) && !lock_engines(EXECUTION_0, NONE));
		sleep_until(page->release + 15 * MS);
	}
	CHILD(child) { /* preempts the measured task as it computes, */
		await_release(2 * MS, 1 * SECOND);
		burn(5 * MS);
		sleep_until(page->release + 15 * MS); /* and as it wakes from its sleep */
		burn(8 * MS);
	}
	CHILD(child) {
		EXPECT(join(1) >= 0);
		await_release(1 * MS, 10 * SECOND);
		EXPECT_EQ(acquire_token(NULL), 0);
		burn(2 * MS);
		EXPECT_EQ(lock_engines(EXECUTION_0, NONE), 0);
		sleep_until(now() + 4 * MS);
		EXPECT_EQ(unlock_engines(EXECUTION_0, NONE), 0);
		EXPECT_BETWEEN(release_and_get_cost(0), 6 * MS, 6 * MS + 2 * SLACK);
		EXPECT(now() >= (int64_t)page->release + 24 * MS);
	}
	release_together(3);
}

/* Holds a token for @duration. The reply is the acquire's, and *@cost the release's. */
static struct litmus_gpusync_reply hold(lt_t duration, int flags, int64_t *cost)
{
	struct litmus_gpusync_reply reply;

	EXPECT_EQ(acquire_token(&reply), 0);
	sleep_until(now() + duration);
	*cost = release_and_get_cost(flags);
	EXPECT(*cost >= (int64_t)duration / 2);
	return reply;
}

TEST(the_prediction_follows_the_feedback_rule_over_the_measured_costs, CEDF)
{
	int64_t cost, estimate, integral;

	configure(4, 1, 1);
	config.cluster.outlier_ns = LONG;
	EXPECT(join(0) >= 0);
	EXPECT_EQ(hold(20 * MS, 0, &cost).distance, NONE);
	EXPECT_EQ(hold(20 * MS, 0, &estimate).cost_ns, 0);
	integral = 1000 * estimate;
	for (int i = 0; i < 5; i++) {
		EXPECT_EQ(hold(20 * MS, LITMUS_GPUSYNC_UNUSED, &cost).cost_ns, estimate);
		EXPECT_EQ(hold(40 * MS, 0, &cost).cost_ns, estimate);

		int64_t error = cost - estimate;

		estimate = (102 * error + integral) / 1000;
		integral += 303 * error;
	}
}

TEST(with_affinity_a_task_returns_to_its_gpu_unless_the_hold_was_unused, CEDF)
{
	configure(4, 2, 1);
	config.cluster.affinity = 1;
	struct actor *other = start_actor(20), *task = start_actor(10);
	struct step unused = RELEASE;

	unused.call.request.flags = LITMUS_GPUSYNC_UNUSED;
	RUN(other, ACQUIRE);
	RUN(task, ACQUIRE);
	EXPECT_EQ(reply_of(task)->gpu, 1);
	RUN(task, RELEASE);
	RUN(other, unused);

	RUN(task, ACQUIRE);
	EXPECT(reply_of(task)->gpu == 1 && reply_of(task)->distance == 0);
	RUN(other, ACQUIRE);
	EXPECT_EQ(reply_of(other)->distance, NONE);
}
