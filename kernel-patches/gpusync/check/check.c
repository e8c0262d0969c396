// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <stdarg.h>
#include <stdio.h>

#include "checker.h"

bool gpusync_violated(struct gpusync_violation *violation, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(violation->text, sizeof(violation->text), format, args);
	va_end(args);
	return false;
}

int gpusync_read_list(const struct gpusync *gs, const struct gpusync_list *list, u16 *nodes)
{
	u32 max_tasks = gs->state->params.max_tasks;
	u32 prev = GPUSYNC_NONE;
	u32 count = 0;

	for (u32 node = list->head; node != GPUSYNC_NONE;) {
		const struct gpusync_link *link;

		if (count == max_tasks || gpusync_node_task(node) >= max_tasks ||
		    gpusync_node_link(node) > GPUSYNC_CLAIMS)
			return -1;
		link = &gs->tasks[gpusync_node_task(node)].links[gpusync_node_link(node)];
		if (link->prev != prev)
			return -1;
		nodes[count++] = (u16)node;
		prev = node;
		node = link->next;
	}
	return list->tail == prev ? (int)count : -1;
}

static bool names(u32 value, u32 count)
{
	return value == GPUSYNC_NONE || value < count;
}

/* After this the other parts can follow a task's indices without leaving the block. */
static bool check_ranges(const struct checker *checker)
{
	const struct gpusync_params *params = checker->params;
	u32 nr_locks = checker->gs->state->nr_locks;

	for (u32 id = 0; id < params->max_tasks; id++) {
		const struct gpusync_task *task = &checker->gs->tasks[id];

		if (task->place > GPUSYNC_HOLDER || task->effective >= params->max_tasks ||
		    task->gpu >= params->gpus || task->slot >= params->tokens_per_gpu ||
		    !names(task->partner, params->max_tasks) ||
		    !names(task->last_gpu, params->gpus) ||
		    !names(task->pinned_gpu, params->gpus) ||
		    !names(task->claims[0].lock, nr_locks) ||
		    !names(task->claims[1].lock, nr_locks))
			return gpusync_violated(checker->violation,
						"range: a field of task %u names nothing", id);
	}
	return true;
}

bool gpusync_check(const struct gpusync *gs, struct gpusync_violation *violation)
{
	struct checker checker;

	checker.gs = gs;
	checker.params = &gs->state->params;
	checker.violation = violation;
	violation->text[0] = '\0';
	return check_ranges(&checker) && gpusync_check_tokens(&checker) &&
	       gpusync_check_engines(&checker) && gpusync_check_indexes(&checker);
}
