/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Task parameters, shared with user space.
 *
 * liblitmus copies this file out of the tree and compiles it after <sys/types.h> and <stdint.h>.
 * It may include nothing, and its names and layouts are fixed. Times are in nanoseconds.
 */
#ifndef _LITMUS_RT_PARAM_H
#define _LITMUS_RT_PARAM_H

typedef unsigned long long lt_t;

typedef enum {
	RT_CLASS_HARD,
	RT_CLASS_SOFT,
	RT_CLASS_BEST_EFFORT,
} task_class_t;

typedef enum {
	NO_ENFORCEMENT,
	QUANTUM_ENFORCEMENT, /* an overrun is noticed at the next tick */
	PRECISE_ENFORCEMENT, /* an overrun is noticed by a timer */
} budget_policy_t;

typedef enum {
	TASK_SPORADIC, /* as periodic, and a wake-up after the deadline starts a job */
	TASK_PERIODIC,
	TASK_EARLY, /* as periodic, but a job may run ahead of its release */
} release_policy_t;

#define LITMUS_MAX_PRIORITY 512
#define LITMUS_HIGHEST_PRIORITY 1
#define LITMUS_LOWEST_PRIORITY (LITMUS_MAX_PRIORITY - 1)
#define LITMUS_NO_PRIORITY (~0U)

#define litmus_is_valid_fixed_prio(p) \
	((p) >= LITMUS_HIGHEST_PRIORITY && (p) <= LITMUS_LOWEST_PRIORITY)

struct rt_task {
	lt_t exec_cost;
	lt_t period;
	lt_t relative_deadline; /* 0 stands for the period */
	lt_t phase; /* offset from a synchronous release */
	unsigned int cpu; /* any CPU of the task's cluster */
	unsigned int priority; /* not used by EDF */
	task_class_t cls; /* not used by EDF */
	budget_policy_t budget_policy;
	release_policy_t release_policy;
};

/* No plugin offers reservations, but liblitmus does not compile without their types. */

typedef enum {
	PERIODIC_POLLING = 10,
	SPORADIC_POLLING,
	TABLE_DRIVEN,
} reservation_type_t;

struct lt_interval {
	lt_t start;
	lt_t end;
};

struct reservation_config {
	unsigned int id;
	lt_t priority;
	int cpu;
	union {
		struct {
			lt_t period;
			lt_t budget;
			lt_t relative_deadline;
			lt_t offset;
		} polling_params;
		struct {
			lt_t major_cycle_length;
			unsigned int num_intervals;
			struct lt_interval *intervals;
		} table_driven_params;
	};
};

#endif /* _LITMUS_RT_PARAM_H */
