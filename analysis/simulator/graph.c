// SPDX-License-Identifier: MIT
/*
 * A periodic graph's channels, as in PTask's runtime. Job j of a ptask takes datablock j from each
 * of its channels when it starts, and passes one on when it ends. If that overfills a channel,
 * its next job is held back until there is room.
 */
#include "model.h"

static bool has_overfilled(const struct sim *sim, const struct task *task)
{
	const struct sim_work *work = task->work;

	for (u64 i = 0; i < work->consumer_count; i++)
		if (task->ptask.made - sim->tasks[work->consumers[i]].ptask.taken > work->capacity)
			return true;
	return false;
}

static u64 *time_made(const struct task *task, u64 number)
{
	return &task->ptask.made_ns[number % (task->work->capacity + 1)];
}

/* Sets the timer for the next job, if the task is waiting and that job's release is known now. */
static void try_release(struct sim *sim, struct task *task)
{
	struct ptask *ptask = &task->ptask;
	u64 release_ns = ptask->earliest_ns;

	if (!ptask->is_waiting || ptask->is_held)
		return;
	for (u64 i = 0; i < task->work->producer_count; i++) {
		const struct task *producer = &sim->tasks[task->work->producers[i]];

		if (producer->ptask.made <= ptask->made)
			return;
		release_ns = max_u64(release_ns, *time_made(producer, ptask->made));
	}
	ptask->is_waiting = false;
	sim->unstopped++;
	job_await(sim, task, ptask->made, release_ns, release_ns + sim->params.release_ns);
}

/* While it waits for its channels a ptask counts as stopped, since the run may end meanwhile. */
void graph_await_job(struct sim *sim, struct task *task, u64 earliest_ns)
{
	job_stop(sim, task);
	task->ptask.is_waiting = true;
	task->ptask.earliest_ns = earliest_ns;
	try_release(sim, task);
}

void graph_take_inputs(struct sim *sim, struct task *task)
{
	task->ptask.taken++;
	for (u64 i = 0; i < task->work->producer_count; i++) {
		struct task *producer = &sim->tasks[task->work->producers[i]];

		if (producer->ptask.is_held && !has_overfilled(sim, producer)) {
			producer->ptask.is_held = false;
			producer->ptask.earliest_ns =
				max_u64(producer->ptask.earliest_ns, sim->now_ns);
			try_release(sim, producer);
		}
	}
}

void graph_make_output(struct sim *sim, struct task *task)
{
	*time_made(task, task->ptask.made++) = sim->now_ns;
	task->ptask.is_held = has_overfilled(sim, task);
	for (u64 i = 0; i < task->work->consumer_count; i++)
		try_release(sim, &sim->tasks[task->work->consumers[i]]);
}
