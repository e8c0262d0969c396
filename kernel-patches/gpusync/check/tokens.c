// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* I1 to I4 and I8. */
#include <stdlib.h>

#include "checker.h"

/* I2: an unpinned request has fewer than c ahead of it, a pinned one fewer than ceil(M/rho). */
static u32 position_limit(const struct gpusync_params *params, const struct gpusync_task *task)
{
	u64 queues = params->tokens_per_gpu;

	if (task->pinned_gpu == GPUSYNC_NONE)
		queues *= params->gpus;
	return (u32)((params->max_queued + queues - 1) / queues);
}

/* Adds the FQ's length to @listed, and works P2 out for its holder. */
static bool check_queue(struct checker *checker, u32 gpu, u32 slot, u32 *listed)
{
	const struct gpusync *gs = checker->gs;
	const struct gpusync_queue *queue = fq(gs, gpu, slot);
	struct gpusync_violation *violation = checker->violation;
	u32 token = slot * checker->params->gpus + gpu;
	u16 nodes[GPUSYNC_MAX_TASKS];
	int length = gpusync_read_list(gs, &queue->requests, nodes);
	u64 load_ns = 0;

	if (length != queue->length)
		return gpusync_violated(violation, "I1: the list of FQ %u is broken", token);
	for (int i = 0; i < length; i++) {
		u32 id = gpusync_node_task(nodes[i]);
		const struct gpusync_task *task = &gs->tasks[id];
		u16 *best = &checker->by_queue[gpusync_node_task(nodes[0])];

		if (gpusync_node_link(nodes[i]) != GPUSYNC_CLAIMS || task->gpu != gpu ||
		    task->slot != slot || task->place != (i ? GPUSYNC_WAITER : GPUSYNC_HOLDER))
			return gpusync_violated(violation, "I1: task %u is misplaced in FQ %u", id,
						token);
		if (task->pinned_gpu != GPUSYNC_NONE && task->pinned_gpu != gpu)
			return gpusync_violated(violation, "I1: pinned task %u is on GPU %u", id,
						gpu);
		if ((u32)i >= position_limit(checker->params, task))
			return gpusync_violated(violation, "I2: task %u has %d ahead of it", id, i);
		if (above(gs, lent(gs, id), *best))
			*best = (u16)lent(gs, id);
		load_ns += task->charged_ns;
	}
	if (load_ns != queue->load_ns)
		return gpusync_violated(violation, "H1: the load of FQ %u is not its sum", token);
	*listed += (u32)length;
	return true;
}

static bool check_queues(struct checker *checker)
{
	const struct gpusync_params *params = checker->params;
	u32 requests = 0, queued = 0, listed = 0;

	for (u32 id = 0; id < params->max_tasks; id++) {
		checker->by_queue[id] = (u16)id;
		requests += has_request(&checker->gs->tasks[id]);
		queued += is_queued(&checker->gs->tasks[id]);
	}
	for (u32 gpu = 0; gpu < params->gpus; gpu++) {
		for (u32 slot = 0; slot < params->tokens_per_gpu; slot++) {
			if (!check_queue(checker, gpu, slot, &listed))
				return false;
		}
	}
	if (listed != queued)
		return gpusync_violated(checker->violation,
					"I1: %u are queued, but the FQs have %u", queued, listed);
	if (queued != (requests < params->max_queued ? requests : params->max_queued))
		return gpusync_violated(checker->violation, "I2: %u of %u requests are queued",
					queued, requests);
	return true;
}

struct ranked {
	u64 deadline;
	u32 id;
};

static int highest_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	if (a->deadline != b->deadline)
		return a->deadline < b->deadline ? -1 : 1;
	return (int)a->id - (int)b->id;
}

static void find_top(struct checker *checker)
{
	struct ranked requests[GPUSYNC_MAX_TASKS];
	u32 count = 0;

	for (u32 id = 0; id < checker->params->max_tasks; id++) {
		checker->in_top[id] = false;
		if (has_request(&checker->gs->tasks[id]))
			requests[count++] = (struct ranked){ checker->gs->tasks[id].deadline, id };
	}
	qsort(requests, count, sizeof(requests[0]), highest_first);
	for (u32 i = 0; i < count && i < checker->params->max_queued; i++)
		checker->in_top[requests[i].id] = true;
}

static bool check_donation(const struct checker *checker, u32 id)
{
	const struct gpusync_task *task = &checker->gs->tasks[id];
	struct gpusync_violation *violation = checker->violation;
	bool donor = checker->in_top[id] && !is_queued(task);
	bool donee = !checker->in_top[id] && is_queued(task);
	const struct gpusync_task *partner;

	if (checker->in_top[id] && task->place == GPUSYNC_IN_PQ)
		return gpusync_violated(violation, "I4: task %u is in TOP and in PQ", id);
	if (donor != (task->place == GPUSYNC_DONOR))
		return gpusync_violated(violation, "I3: task %u donates from outside TOP", id);
	if ((donor || donee) != (task->partner != GPUSYNC_NONE))
		return gpusync_violated(violation, "I3: task %u should %sbe in a donation", id,
					donor || donee ? "" : "not ");
	if (task->partner == GPUSYNC_NONE)
		return true;
	partner = &checker->gs->tasks[task->partner];
	if (partner->partner != id || is_queued(partner) != donor)
		return gpusync_violated(violation, "I3: tasks %u and %u are no pair", id,
					task->partner);
	return true;
}

static bool check_no_idle_token(const struct checker *checker)
{
	const struct gpusync_params *params = checker->params;
	u64 with_free_token = 0;

	for (u32 gpu = 0; gpu < params->gpus; gpu++) {
		for (u32 slot = 0; slot < params->tokens_per_gpu; slot++) {
			if (!fq(checker->gs, gpu, slot)->length)
				with_free_token |= 1ULL << gpu;
		}
	}
	for (u32 id = 0; id < params->max_tasks; id++) {
		const struct gpusync_task *task = &checker->gs->tasks[id];
		u64 usable = task->pinned_gpu == GPUSYNC_NONE ? ~0ULL : 1ULL << task->pinned_gpu;

		if (task->place == GPUSYNC_WAITER && (usable & with_free_token))
			return gpusync_violated(checker->violation,
						"I8: task %u waits beside a free token", id);
	}
	return true;
}

bool gpusync_check_tokens(struct checker *checker)
{
	if (!check_queues(checker))
		return false;
	find_top(checker);
	for (u32 id = 0; id < checker->params->max_tasks; id++) {
		if (!check_donation(checker, id))
			return false;
	}
	return checker->params->affinity || check_no_idle_token(checker);
}
