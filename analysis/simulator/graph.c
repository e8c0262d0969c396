// SPDX-License-Identifier: MIT
/*
 * A periodic graph's channels, as in PTask's runtime. Job j of a ptask takes datablock j from each
 * of its channels when it starts, and passes one on when it has ended and they all have room.
 */
#include "model.h"

static bool holds_output(const struct task *task)
{
	return task->ptask.passed < task->ptask.made;
}

/* Sets the timer for the next job, if the task is waiting and that job's release is known now. */
static void try_release(struct sim *sim, struct task *task)
{
	struct ptask *ptask = &task->ptask;
	u64 release_ns = ptask->earliest_ns;

	if (!ptask->is_waiting || holds_output(task))
		return;
	for (u64 i = 0; i < task->work->producer_count; i++) {
		const struct task *producer = &sim->tasks[task->work->producers[i]];

		if (producer->ptask.passed <= ptask->made)
			return;
		release_ns =
			max_u64(release_ns,
				producer->ptask.passed_ns[ptask->made % producer->work->capacity]);
	}
	ptask->is_waiting = false;
	sim->unstopped++;
	job_await(sim, task, ptask->made, release_ns, release_ns + sim->params.release_ns);
}

static bool try_to_pass_on(struct sim *sim, struct task *task)
{
	const struct sim_work *work = task->work;
	struct ptask *ptask = &task->ptask;

	for (u64 i = 0; i < work->consumer_count; i++)
		if (ptask->passed - sim->tasks[work->consumers[i]].ptask.taken >= work->capacity)
			return false;
	ptask->passed_ns[ptask->passed++ % work->capacity] = sim->now_ns;
	for (u64 i = 0; i < work->consumer_count; i++)
		try_release(sim, &sim->tasks[work->consumers[i]]);
	return true;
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

		if (holds_output(producer) && try_to_pass_on(sim, producer)) {
			producer->ptask.earliest_ns =
				max_u64(producer->ptask.earliest_ns, sim->now_ns);
			try_release(sim, producer);
		}
	}
}

void graph_make_output(struct sim *sim, struct task *task)
{
	task->ptask.made++;
	try_to_pass_on(sim, task);
}
