// SPDX-License-Identifier: MIT
/* The event loop. */
#include "model.h"

/* Below it no sum of the clock and a delay overflows, and the trace's readers accept every time. */
#define HORIZON_NS (UINT64_C(1) << 61)

static void expire(struct sim *sim, struct task *task)
{
	switch (task->state) {
	case BETWEEN_JOBS:
		job_release(sim, task);
		break;
	case RUNNING:
		cpu_burst_ended(sim, task);
		break;
	case WAKING:
		cpu_make_ready(sim, task);
		break;
	default:
		engine_time_up(sim, task);
		break;
	}
}

/*
 * All timers of an instant expire, in the order of the tasks, before any CPU is given out. So a job
 * whose burst ends as another arrives is not preempted, and jobs that arrive together act by
 * priority. Returns false when nothing is left to happen.
 */
static bool step(struct sim *sim)
{
	struct cluster *cluster = sim->unsettled;
	struct heap_entry timer;

	if (cluster && (!sim->timers.size || heap_first(&sim->timers).key > sim->now_ns)) {
		sim->unsettled = cluster->next_unsettled;
		cpu_settle(sim, cluster);
		return true;
	}
	if (!sim->timers.size) {
		if (sim->unstopped)
			sim->error = -EPROTO;
		return false;
	}
	timer = heap_pop(&sim->timers);
	sim->now_ns = timer.key;
	if (sim->now_ns < HORIZON_NS)
		expire(sim, &sim->tasks[timer.id]);
	else
		sim->error = -ERANGE;
	return true;
}

int sim_advance(struct sim *sim, struct sim_batch *batch)
{
	struct output *output = &sim->output;
	bool more = true;

	output->event_count = 0;
	output->job_count = 0;
	for (u32 i = 0; i < BATCH_STEPS && more && output->job_count < BATCH_JOBS && !sim->error;
	     i++)
		more = step(sim);
	*batch = (struct sim_batch){
		.events = output->events,
		.jobs = output->jobs,
		.blocking_ns = output->blocking_ns,
		.event_count = output->event_count,
		.job_count = output->job_count,
		.now_ns = sim->now_ns,
	};
	return sim->error ?: more;
}
