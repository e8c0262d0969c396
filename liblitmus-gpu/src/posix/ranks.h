/* SPDX-License-Identifier: MIT */
/*
 * EDF through fixed priorities: the pending jobs of a cluster hold ranks in the order of their
 * deadlines. Ranks belong to base priorities; a task that inherits runs at its source's rank, so
 * inheritance never touches this table. Gaps are left so that a new job seldom moves the others.
 */
#ifndef LGPU_RANKS_H
#define LGPU_RANKS_H

#include "posix/fifo.h"

#define TASK_WORDS (LGPU_MAX_TASKS / 64)

struct task_set {
	uint64_t words[TASK_WORDS];
};

static inline bool task_set_has(const struct task_set *set, unsigned int id)
{
	return set->words[id / 64] & bit(id % 64);
}

static inline void task_set_add(struct task_set *set, unsigned int id)
{
	set->words[id / 64] |= bit(id % 64);
}

static inline void task_set_remove(struct task_set *set, unsigned int id)
{
	set->words[id / 64] &= ~bit(id % 64);
}

/* The lowest member that is at least @from, or LGPU_MAX_TASKS. */
static inline unsigned int task_set_next(const struct task_set *set, unsigned int from)
{
	for (; from < LGPU_MAX_TASKS; from = (from | 63) + 1) {
		uint64_t bits = set->words[from / 64] >> from % 64;

		if (bits)
			return from + (unsigned int)__builtin_ctzll(bits);
	}
	return LGPU_MAX_TASKS;
}

#define for_each_task(id, set)                                                \
	for (unsigned int(id) = task_set_next(set, 0); (id) < LGPU_MAX_TASKS; \
	     (id) = task_set_next(set, (id) + 1))

/*
 * The jobs that overflow are later than all that have a rank. While there are any, half the ranks
 * and one more for each CPU are taken, or else all. Those that fall vacant are refilled together,
 * since that moves every job: one by one it would be 45 system calls for each job that ends.
 */
struct ranks {
	int highest;
	int cpus; /* of the cluster; constant */
	uint16_t holder[MAX_TOP_RANK + 1];
	struct task_set overflow;
	uint8_t of[LGPU_MAX_TASKS]; /* 0: no pending real-time job */
	uint64_t deadline_ns[LGPU_MAX_TASKS];
};

/* Empties the table, but keeps the deadlines and @cpus. */
void ranks_reset(struct ranks *ranks, int highest);
/* Both return whether the rank of another task has changed. */
bool ranks_insert(struct ranks *ranks, unsigned int id, uint64_t deadline_ns);
bool ranks_remove(struct ranks *ranks, unsigned int id);
/* Whether a table that another process wrote is safe to index with, given a sound @highest. */
bool ranks_are_in_range(const struct ranks *ranks, unsigned int tasks);

#endif
