/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A task's budgets, as the library and the simulator keep them. docs/budgets.md has the rules.
 *
 * Postponement cuts a job into instalments. None uses more than the limits, and each is scheduled
 * as if it had been released a period after the one before, be that of the same job or of an
 * earlier one. To the other tasks the instalments are therefore the jobs of a sporadic task that
 * keeps to its costs. A host adds to used[] itself, and postpones only a job that has no request.
 */
#ifndef GPUSYNC_BUDGET_H
#define GPUSYNC_BUDGET_H

#include "gpusync_types.h"

#define GPUSYNC_LATEST_RELEASE_NS (1ULL << 61)
/* A running job is looked at no more often. rtgpu_analysis/bounds/budgets.py has these too. */
#define GPUSYNC_LOOKS_PER_BUDGET 8
#define GPUSYNC_SHORTEST_LOOK_NS 100000ULL

enum gpusync_resource {
	GPUSYNC_USE_CPU,
	GPUSYNC_USE_HOLD,
	GPUSYNC_USE_TOKENS,
	GPUSYNC_USE_KERNELS,
	GPUSYNC_USE_CHUNKS,
	GPUSYNC_RESOURCES
};

struct gpusync_budget {
	u64 limit[GPUSYNC_RESOURCES]; /* 0 is none */
	u64 used[GPUSYNC_RESOURCES]; /* by the present instalment */
	u64 period_ns; /* 0 for a best-effort task */
	u64 release_ns; /* at which the present instalment counts as released */
	u64 earliest_ns; /* that the next one may */
};

/* What a job is about to use. */
struct gpusync_demand {
	enum gpusync_resource resource;
	u64 amount;
};

#define GPUSYNC_NO_DEMAND ((struct gpusync_demand){ GPUSYNC_USE_CPU, 0 })

/* How many further instalments it takes to cover what is used of @resource, and @next. */
static inline u64 gpusync_budget_owed(const struct gpusync_budget *budget, u32 resource,
				      struct gpusync_demand next)
{
	u64 needed = budget->used[resource] + (next.resource == resource ? next.amount : 0);
	u64 limit = budget->limit[resource];

	return limit && needed > limit ? (needed - 1) / limit : 0;
}

/* A bit for each resource whose limit is exceeded, or would be by @next. */
static inline u32 gpusync_budget_exceeded(const struct gpusync_budget *budget,
					  struct gpusync_demand next)
{
	u32 exceeded = 0;

	for (u32 resource = 0; resource < GPUSYNC_RESOURCES; resource++)
		if (gpusync_budget_owed(budget, resource, next))
			exceeded |= 1U << resource;
	return exceeded;
}

/* Of a resource that has a limit; all ones of one that has none. */
static inline u64 gpusync_budget_left(const struct gpusync_budget *budget, u32 resource)
{
	u64 limit = budget->limit[resource], used = budget->used[resource];

	if (!limit)
		return ~0ULL;
	return used < limit ? limit - used : 0;
}

/* The most to ask for in one demand: what this instalment has left, or else all of the next. */
static inline u64 gpusync_budget_at_once(const struct gpusync_budget *budget, u32 resource)
{
	return gpusync_budget_left(budget, resource) ?: budget->limit[resource];
}

/* For how long a job may run before the host looks at that time again; all ones without a limit. */
static inline u64 gpusync_budget_until_look_ns(const struct gpusync_budget *budget, u32 resource)
{
	u64 least_ns = budget->limit[resource] / GPUSYNC_LOOKS_PER_BUDGET;
	u64 left_ns = gpusync_budget_left(budget, resource);

	if (least_ns < GPUSYNC_SHORTEST_LOOK_NS)
		least_ns = GPUSYNC_SHORTEST_LOOK_NS;
	return left_ns > least_ns ? left_ns : least_ns;
}

/* Moves on to the first instalment that has room for @next, and returns how far that is. */
static inline u64 gpusync_budget_postpone(struct gpusync_budget *budget, struct gpusync_demand next)
{
	u64 instalments = 0, delay_ns;

	for (u32 resource = 0; resource < GPUSYNC_RESOURCES; resource++)
		if (gpusync_budget_owed(budget, resource, next) > instalments)
			instalments = gpusync_budget_owed(budget, resource, next);
	for (u32 resource = 0; resource < GPUSYNC_RESOURCES; resource++) {
		u64 *used = &budget->used[resource], paid;

		if (__builtin_mul_overflow(instalments, budget->limit[resource], &paid))
			paid = *used;
		*used -= paid < *used ? paid : *used;
	}
	if (__builtin_mul_overflow(instalments, budget->period_ns, &delay_ns) ||
	    delay_ns > GPUSYNC_LATEST_RELEASE_NS - budget->release_ns)
		delay_ns = GPUSYNC_LATEST_RELEASE_NS - budget->release_ns;
	budget->release_ns += delay_ns;
	budget->earliest_ns = budget->release_ns + budget->period_ns;
	return instalments;
}

/* Whether earlier jobs have used the budgets of the one that is released at @release_ns. */
static inline bool gpusync_budget_is_in_debt(const struct gpusync_budget *budget, u64 release_ns)
{
	return budget->period_ns && budget->earliest_ns > release_ns;
}

/*
 * The cluster had no real-time job pending at @idle_ns. Nothing from before then delays a later
 * job, so the task may start afresh. Otherwise one overrun would lower its priority for ever.
 */
static inline void gpusync_budget_forgive(struct gpusync_budget *budget, u64 idle_ns)
{
	if (budget->earliest_ns > idle_ns)
		budget->earliest_ns = idle_ns;
}

static inline void gpusync_budget_begin_job(struct gpusync_budget *budget, u64 release_ns)
{
	if (gpusync_budget_is_in_debt(budget, release_ns))
		release_ns = budget->earliest_ns;
	budget->release_ns =
		release_ns < GPUSYNC_LATEST_RELEASE_NS ? release_ns : GPUSYNC_LATEST_RELEASE_NS;
	budget->earliest_ns = budget->release_ns + budget->period_ns;
	for (u32 resource = 0; resource < GPUSYNC_RESOURCES; resource++)
		budget->used[resource] = 0;
}

#endif /* GPUSYNC_BUDGET_H */
