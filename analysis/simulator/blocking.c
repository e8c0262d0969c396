// SPDX-License-Identifier: MIT
/*
 * Measures suspension-oblivious pi-blocking: the time for which a job is held up while fewer than m
 * pending jobs of its cluster have a higher base priority. Its own time on an engine is not
 * blocking, as the analysis counts that as execution. This file never asks the core, which it is
 * there to judge.
 */
#include "model.h"

static bool is_measured(const struct sim *sim, const struct task *task)
{
	return sim->params.flags & SIM_BLOCKING && !is_best_effort(task);
}

static void place(struct sim *sim, struct task *task, bool in_top)
{
	struct heap_entry entry = { task->priority, task->id, task->id };

	blocking_account(sim, task);
	task->blocking.in_top = in_top;
	if (in_top)
		heap_push(&task->cluster->top, entry_reversed(entry));
	else
		heap_push(&task->cluster->rest, entry);
}

void blocking_begin_job(struct sim *sim, struct task *task)
{
	struct cluster *cluster = task->cluster;

	if (!is_measured(sim, task))
		return;
	place(sim, task, true);
	if (cluster->top.size > cluster->cpus)
		place(sim, &sim->tasks[heap_pop(&cluster->top).id], false);
}

void blocking_end_job(struct sim *sim, struct task *task)
{
	struct cluster *cluster = task->cluster;

	if (!is_measured(sim, task))
		return;
	heap_remove(task->blocking.in_top ? &cluster->top : &cluster->rest, task->id);
	task->blocking.in_top = false;
	if (cluster->top.size < cluster->cpus && cluster->rest.size)
		place(sim, &sim->tasks[heap_pop(&cluster->rest).id], true);
}
