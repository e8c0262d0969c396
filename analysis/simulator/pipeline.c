// SPDX-License-Identifier: MIT
/*
 * LGPU_DOMAIN_PIPELINE, as in the library's pipeline.c: the owner of a copy engine queues its next
 * chunk while one is in flight, or unlocks with that one still running.
 *
 * An owner acts once its chunk is the only one on the engine. While it busy-waits it has a CPU, so
 * it acts at once and takes no step. An owner that has to sleep queues its next chunk first.
 */
#include "model.h"

#define LEAD_NS 12000 /* before a chunk's end, the next is queued */

static bool may_keep(const struct task *task)
{
	return gpusync_engine_may_keep(&task->cluster->core, task->id, task->operation.engines[0]);
}

bool pipeline_keeps_lock(const struct task *task)
{
	return !task->operation.is_last && may_keep(task);
}

void pipeline_begin_chunk(struct sim *sim, struct task *task)
{
	u64 chunk_ns = transfer_ns(task->operation.bytes, sim->params.inbound_bytes_per_s[0]);

	if (!pipeline_keeps_lock(task))
		locks_release_engines(sim, task);
	else if (cpu_may_spin(sim, task, chunk_ns))
		task->sequel = SEQUEL_PLANNED;
	else
		task->sequel = SEQUEL_QUEUED;
}

void pipeline_note_waiter(struct sim *sim, u32 engine)
{
	const struct node *head = sim->engines[engine].head;
	struct task *owner = head ? head->task : NULL;

	if (!owner || owner->sequel != SEQUEL_PLANNED || !cpu_may_spin(sim, owner, 0) ||
	    may_keep(owner))
		return;
	if (owner->state == ON_LINKS && owner->flow.end_ns - sim->now_ns <= LEAD_NS) {
		owner->sequel = SEQUEL_QUEUED;
	} else {
		owner->sequel = SEQUEL_NONE;
		locks_release_engines(sim, owner);
	}
}

/* At a chunk's end. Returns whether the next one, whose set-up is hidden, has taken its place. */
bool pipeline_continue(struct sim *sim, struct task *task)
{
	bool is_awake = cpu_may_spin(sim, task, 0);
	bool follows = is_awake || task->sequel == SEQUEL_QUEUED;

	task->sequel = SEQUEL_NONE;
	if (!follows)
		return false;
	task->hold_ns += sim->now_ns - task->since_ns;
	job_end_work(sim, task);
	operation_plan_next(sim, task);
	job_begin_work(sim, task);
	pcie_begin(sim, task);
	if (is_awake)
		pipeline_begin_chunk(sim, task);
	return true;
}
