/* SPDX-License-Identifier: MIT */
/*
 * What a task asks of its scheduler and its locks. The task layer has checked each call for misuse.
 * Waits are limited by member.timeout_ns, and add their length to *@waited_ns.
 *
 * The backend is chosen by a branch and not through a table, as an uncontended posix lock takes
 * only tens of nanoseconds.
 */
#ifndef LGPU_BACKEND_H
#define LGPU_BACKEND_H

#include "litmus/backend.h"
#include "posix/backend.h"

static inline int backend_join(struct member *member)
{
	return member->on_litmus ? litmus_join(member) : posix_join(member);
}

/* Gives up all that it holds, and its slot. */
static inline void backend_leave(struct member *member)
{
	if (member->on_litmus)
		litmus_leave(member);
	cluster_leave(member);
}

/* Puts the task where it sleeps between jobs. */
static inline int backend_ready(struct member *member)
{
	return member->on_litmus ? litmus_ready(member) : posix_ready(member);
}

/* For another thread than the task's: it will preempt every job of the cluster. Returns -errno. */
static inline int backend_outrank_jobs(const struct member *member)
{
	if (member->slot->task.release == LGPU_BEST_EFFORT)
		return 0;
	if (member->on_litmus)
		return litmus_outrank_jobs(member);
	return member->cluster->top_rank ? fifo_set_rank(0, member->cluster->top_rank) : 0;
}

/* Before the task sleeps until @release_ns, so that it wakes with that job's priority. */
static inline int backend_job_expect(struct member *member, uint64_t release_ns)
{
	return member->on_litmus ? litmus_job_expect(member, release_ns) : 0;
}

/* For a best-effort job, @deadline_ns is its release. */
static inline int backend_job_begin(struct member *member, uint64_t deadline_ns)
{
	if (!member->on_litmus)
		return posix_job_begin(member, deadline_ns);
	cluster_count_job(member->cluster, member->slot, true);
	return 0;
}

static inline int backend_job_end(struct member *member)
{
	if (!member->on_litmus)
		return posix_job_end(member);
	cluster_count_job(member->cluster, member->slot, false);
	return 0;
}

static inline int backend_token_acquire(struct member *member, struct token *token,
					uint64_t *waited_ns)
{
	return unlikely(member->on_litmus) ? litmus_token_acquire(member, token, waited_ns) :
					     posix_token_acquire(member, token, waited_ns);
}

/*
 * *@cost_ns is the predictor's sample: the library's measure, which the kernel replaces by its own.
 * It is NULL if the token was not used, and the task's state is still where it was.
 */
static inline int backend_token_release(struct member *member, unsigned int gpu, uint64_t *cost_ns)
{
	return unlikely(member->on_litmus) ? litmus_token_release(member, gpu, cost_ns) :
					     posix_token_release(member, gpu, cost_ns);
}

/* All of the set or, after a failure, none. */
static inline int backend_engines_lock(struct member *member, struct engine_set set,
				       uint64_t *waited_ns)
{
	return unlikely(member->on_litmus) ? litmus_engines_lock(member, set, waited_ns) :
					     posix_engines_lock(member, set, waited_ns);
}

static inline int backend_engines_unlock(struct member *member, struct engine_set set)
{
	return unlikely(member->on_litmus) ? litmus_engines_unlock(member, set) :
					     posix_engines_unlock(member, set);
}

/* Whether an owner that unlocked and asked again would be first. The kernel does not tell. */
static inline bool backend_engine_may_keep(struct member *member, unsigned int engine)
{
	return !member->on_litmus && posix_engine_may_keep(member, engine);
}

/* Before a hand-over: the next owner, if it sleeps, wakes and waits busily. */
static inline void backend_engine_rouse_successor(struct member *member, unsigned int engine)
{
	if (!member->on_litmus)
		posix_engine_rouse_successor(member, engine);
}

#endif
