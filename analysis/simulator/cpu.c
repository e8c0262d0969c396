// SPDX-License-Identifier: MIT
/*
 * Preemptive clustered EDF on effective priorities.
 *
 * A job acts only while it has a CPU, also where the act takes no time. Once dispatched, it takes
 * steps until it waits, finishes or has CPU time to spend.
 *
 * The library busy-waits only while every pending job has a CPU, so a busy wait keeps nobody from
 * running. Here every wait gives up its CPU, and a busy one only saves the cost of waking.
 */
#include "model.h"

static struct heap_entry rank_of(const struct sim *sim, const struct task *task)
{
	return (struct heap_entry){ sim->tasks[task->effective].priority, task->effective,
				    task->id };
}

static void unsettle(struct sim *sim, struct cluster *cluster)
{
	if (cluster->unsettled || !cluster->ready.size)
		return;
	cluster->unsettled = true;
	cluster->next_unsettled = sim->unsettled;
	sim->unsettled = cluster;
}

/* Its last CPU if that is idle, or else the first that is. There is one. */
static void take_cpu(struct cluster *cluster, struct task *task)
{
	u64 *busy = cluster->busy_cpus;

	if (busy[task->cpu / 64] >> task->cpu % 64 & 1) {
		u32 word = 0;

		while (!~busy[word])
			word++;
		task->cpu = (u16)(64 * word + __builtin_ctzll(~busy[word]));
	}
	busy[task->cpu / 64] |= UINT64_C(1) << task->cpu % 64;
}

static void free_cpu(struct cluster *cluster, const struct task *task)
{
	cluster->busy_cpus[task->cpu / 64] &= ~(UINT64_C(1) << task->cpu % 64);
}

void cpu_make_ready(struct sim *sim, struct task *task)
{
	set_state(sim, task, READY);
	heap_push(&task->cluster->ready, rank_of(sim, task));
	unsettle(sim, task->cluster);
}

void cpu_begin_job(struct sim *sim, struct task *task)
{
	task->cluster->pending++;
	cpu_make_ready(sim, task);
}

void cpu_end_job(struct sim *sim, struct task *task)
{
	struct cluster *cluster = task->cluster;

	if (cluster->pending-- > cluster->cpus)
		cluster->crowded_ns = sim->now_ns;
	cpu_leave(sim, task, BETWEEN_JOBS);
}

/* Whether the wait that began at task->since_ns is still a busy one, and can be for @more_ns. */
bool cpu_may_spin(const struct sim *sim, const struct task *task, u64 more_ns)
{
	const struct cluster *cluster = task->cluster;
	bool crowded = cluster->pending > cluster->cpus || cluster->crowded_ns > task->since_ns;

	return !crowded && sim->now_ns - task->since_ns + more_ns < sim->domain->spin_ns;
}

void cpu_end_wait(struct sim *sim, struct task *task, u64 waking_ns)
{
	if (!waking_ns) {
		cpu_make_ready(sim, task);
		return;
	}
	set_state(sim, task, WAKING);
	timer_set(sim, task, waking_ns);
}

/* For a job that is taking a step. */
void cpu_leave(struct sim *sim, struct task *task, enum task_state state)
{
	if (state != BETWEEN_JOBS)
		trace(sim, task, LGPU_EVENT_SUSPEND, 0);
	free_cpu(task->cluster, task);
	set_state(sim, task, state);
	unsettle(sim, task->cluster);
}

/* A job that is taking steps is RUNNING with no burst, and stands in no heap until it has one. */
static void take_steps(struct sim *sim, struct task *task)
{
	while (task->state == RUNNING && !task->burst_ns && !sim->error)
		job_step(sim, task);
	if (task->state != RUNNING)
		return;
	task->running_ns = sim->now_ns;
	heap_push(&task->cluster->running, entry_reversed(rank_of(sim, task)));
	timer_set(sim, task, task->burst_ns);
}

void cpu_set_effective(struct sim *sim, struct task *task, u32 effective)
{
	struct cluster *cluster = task->cluster;

	task->effective = (u16)effective;
	if (task->state == READY)
		heap_update(&cluster->ready, rank_of(sim, task));
	else if (task->state == RUNNING && task->burst_ns)
		heap_update(&cluster->running, entry_reversed(rank_of(sim, task)));
	unsettle(sim, cluster);
}

void cpu_burst_ended(struct sim *sim, struct task *task)
{
	heap_remove(&task->cluster->running, task->id);
	task->burst_ns = 0;
	take_steps(sim, task);
}

static void preempt_lowest(struct sim *sim, struct cluster *cluster)
{
	struct task *task = &sim->tasks[heap_pop(&cluster->running).id];

	heap_remove(&sim->timers, task->id);
	task->burst_ns -= sim->now_ns - task->running_ns;
	cpu_leave(sim, task, READY);
	heap_push(&cluster->ready, rank_of(sim, task));
}

/* Dispatches, highest first, until the m highest runnable jobs run. */
void cpu_settle(struct sim *sim, struct cluster *cluster)
{
	while (cluster->ready.size && !sim->error) {
		struct heap_entry next = heap_first(&cluster->ready);
		struct task *task = &sim->tasks[next.id];

		if (cluster->running.size == cluster->cpus) {
			if (!entry_precedes(next, entry_reversed(heap_first(&cluster->running))))
				break;
			preempt_lowest(sim, cluster);
		}
		heap_remove(&cluster->ready, task->id);
		take_cpu(cluster, task);
		set_state(sim, task, RUNNING);
		if (task->step != STEP_START)
			trace(sim, task, LGPU_EVENT_RESUME, 0);
		take_steps(sim, task);
	}
	cluster->unsettled = false;
}
