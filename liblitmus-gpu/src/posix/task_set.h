/* SPDX-License-Identifier: MIT */
#ifndef LGPU_TASK_SET_H
#define LGPU_TASK_SET_H

#include "util.h"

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

static inline bool task_set_is_empty(const struct task_set *set)
{
	uint64_t any = 0;

	for (unsigned int i = 0; i < TASK_WORDS; i++)
		any |= set->words[i];
	return !any;
}

#define for_each_task(id, set)                                                \
	for (unsigned int(id) = task_set_next(set, 0); (id) < LGPU_MAX_TASKS; \
	     (id) = task_set_next(set, (id) + 1))

#endif
