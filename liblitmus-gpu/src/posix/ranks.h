/* SPDX-License-Identifier: MIT */
/*
 * EDF through fixed priorities: the pending jobs of a cluster hold ranks in the order of their
 * deadlines. Ranks belong to base priorities; a task that inherits runs at its source's rank.
 * Gaps are left so that a new job seldom moves the others.
 */
#ifndef LGPU_RANKS_H
#define LGPU_RANKS_H

#include "posix/fifo.h"
#include "posix/task_set.h"

/*
 * The jobs that overflow are later than all that have a rank. While there are any, half the ranks
 * and one more for each CPU are taken, or else all. Those that fall vacant are refilled together,
 * since that moves every job: one by one it would be 45 system calls for each job that ends.
 *
 * A priority is idle while its job waits for a lock and no running job inherits it. When the ranks
 * run out, idle ones are set aside, lest waiters take them all and the others run in any order.
 * Such a job sleeps at the top rank, like one before its release, so its timers are not held up.
 */
struct ranks {
	int highest;
	int cpus; /* of the cluster; constant */
	int jobs;
	uint16_t holder[MAX_TOP_RANK + 1];
	struct task_set overflow;
	struct task_set idle; /* and not yet set aside */
	struct task_set heirs; /* tasks whose source is another */
	struct task_set moved; /* jobs whose rank has changed; the caller empties it */
	uint8_t of[LGPU_MAX_TASKS]; /* 0: no pending real-time job */
	uint16_t uses[LGPU_MAX_TASKS]; /* the source of each job that does not wait */
	uint16_t users[LGPU_MAX_TASKS];
	uint64_t deadline_ns[LGPU_MAX_TASKS];
};

static inline bool ranks_is_aside(const struct ranks *ranks, unsigned int id)
{
	return ranks->of[id] > ranks->highest;
}

/* Empties the table, but keeps the deadlines and @cpus. */
void ranks_reset(struct ranks *ranks, int highest);
void ranks_insert(struct ranks *ranks, unsigned int id, uint64_t deadline_ns);
void ranks_remove(struct ranks *ranks, unsigned int id);
/* @id now has the priority of @source. One that was set aside gets a rank again if @id can run. */
void ranks_follow(struct ranks *ranks, unsigned int id, unsigned int source, bool can_run);
/* Ends a step, once every change has been followed. */
void ranks_set_idle_aside(struct ranks *ranks);
/* Whether a table that another process wrote is safe to index with, given a sound @highest. */
bool ranks_are_in_range(const struct ranks *ranks, unsigned int tasks);

#endif
