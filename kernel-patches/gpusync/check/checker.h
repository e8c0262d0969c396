/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the checker's files share. */
#ifndef GPUSYNC_CHECKER_H
#define GPUSYNC_CHECKER_H

#include "gpusync_check.h"

/* What has been worked out so far. Each part fills in what the later ones need. */
struct checker {
	const struct gpusync *gs;
	const struct gpusync_params *params;
	struct gpusync_violation *violation;
	u16 by_queue[GPUSYNC_MAX_TASKS]; /* P2 */
	u16 target[GPUSYNC_MAX_TASKS]; /* the lock that it should push on */
	bool in_top[GPUSYNC_MAX_TASKS];
};

/* Fills @violation in, and returns false. */
__attribute__((format(printf, 2, 3))) bool gpusync_violated(struct gpusync_violation *violation,
							    const char *format, ...);

bool gpusync_check_tokens(struct checker *checker);
bool gpusync_check_engines(struct checker *checker);
bool gpusync_check_indexes(struct checker *checker);

/* Walks @list into @nodes, which has room for every task. Returns -1 if its links are broken. */
int gpusync_read_list(const struct gpusync *gs, const struct gpusync_list *list, u16 *nodes);

static inline bool above(const struct gpusync *gs, u32 a, u32 b)
{
	if (gs->tasks[a].deadline == gs->tasks[b].deadline)
		return a < b;
	return gs->tasks[a].deadline < gs->tasks[b].deadline;
}

static inline bool is_queued(const struct gpusync_task *task)
{
	return task->place == GPUSYNC_WAITER || task->place == GPUSYNC_HOLDER;
}

static inline bool has_request(const struct gpusync_task *task)
{
	return task->place != GPUSYNC_ABSENT && task->place != GPUSYNC_IDLE;
}

/* P1 */
static inline u32 lent(const struct gpusync *gs, u32 id)
{
	return gs->tasks[id].partner == GPUSYNC_NONE ? id : gs->tasks[id].partner;
}

static inline const struct gpusync_queue *fq(const struct gpusync *gs, u32 gpu, u32 slot)
{
	return &gs->queues[gpu * gs->state->params.tokens_per_gpu + slot];
}

static inline const struct gpusync_claim *claim_at(const struct gpusync *gs, u32 node)
{
	return &gs->tasks[gpusync_node_task(node)].claims[gpusync_node_link(node)];
}

#endif /* GPUSYNC_CHECKER_H */
