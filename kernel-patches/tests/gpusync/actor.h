/* SPDX-License-Identifier: GPL-2.0-only */
/* Members of one GPUSync object, each a process that takes the steps which the test gives it. */
#ifndef TESTS_ACTOR_H
#define TESTS_ACTOR_H

#include "test.h"

#define BEST_EFFORT 0
#define NOBODY 65534

enum { EXECUTION_0, INBOUND_0, OUTBOUND_0, EXECUTION_1, INBOUND_1, OUTBOUND_1 };

struct actor;

struct step {
	int (*perform)(struct actor *self);
	unsigned int number; /* of the ioctl that it makes, if any */
	union {
		struct litmus_gpusync_call call;
		struct litmus_gpusync_helper helper;
		lt_t time;
	};
};

/* In shared memory. Between steps the process sleeps, as if it waited for its GPU. */
struct actor {
	pid_t pid;
	int id;
	int od;
	int orders[2]; /* a pipe */
	struct step step; /* the latest, with its reply */
	int result;
	atomic_bool is_busy;
};

/* What the next actor joins with; its id is set here. */
extern struct litmus_gpusync_config config;
/* The CPU on which the next actor is admitted. */
extern int admission_cpu;

/* Sets @config. An @m below the true number of CPUs brings donation about with few actors. */
void configure(int m, int gpus, int tokens_per_gpu);
/* Its deadline is @deadline times LONG from now, so 10 outranks 20. */
struct actor *start_actor(int deadline);

void begin(struct actor *actor, struct step step);
int finish(struct actor *actor);
int run(struct actor *actor, struct step step);
/* Returns once the step has suspended the actor. */
void block_in(struct actor *actor, struct step step);
bool is_blocked(const struct actor *actor);
void kill_actor(struct actor *actor);

/* A step's @perform that passes the rest of the step to its ioctl. */
int make_call(struct actor *self);
struct step lock_step(unsigned int number, lt_t timeout, int lock_a, int lock_b);

#define ACQUIRE_WITHIN(timeout) lock_step(LRT_gpusync_token_acquire, timeout, 0, 0)
#define ACQUIRE ACQUIRE_WITHIN(LITMUS_GPUSYNC_FOREVER)
#define RELEASE lock_step(LRT_gpusync_token_release, 0, 0, 0)
#define LOCK_BOTH(a, b) lock_step(LRT_gpusync_engine_lock, LITMUS_GPUSYNC_FOREVER, a, b)
#define LOCK_WITHIN(timeout, a) lock_step(LRT_gpusync_engine_lock, timeout, a, NONE)
#define LOCK(a) LOCK_BOTH(a, NONE)
#define UNLOCK_BOTH(a, b) lock_step(LRT_gpusync_engine_unlock, 0, a, b)
#define UNLOCK(a) UNLOCK_BOTH(a, NONE)
#define RESUME_WITHIN(timeout) lock_step(LRT_gpusync_resume_wait, timeout, 0, 0)
#define NEXT_JOB(release) ((struct step){ make_call, LRT_gpusync_complete_job, .time = (release) })
#define DO(function) ((struct step){ function })

#define RUN(actor, step) EXPECT_EQ(run(actor, step), 0)
#define FINISH(actor) EXPECT_EQ(finish(actor), 0)

static inline const struct litmus_gpusync_reply *reply_of(const struct actor *actor)
{
	return &actor->step.call.reply;
}

#define EXPECT_RUNS_AS(heir, source) EXPECT_EQ(source_of((heir)->pid), (source)->pid)

/* Makes the calling thread member @id, with @config. Returns the descriptor or -errno. */
int join(int id);

#endif /* TESTS_ACTOR_H */
