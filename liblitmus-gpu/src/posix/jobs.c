// SPDX-License-Identifier: MIT
/* The posix backend: tasks coming and going, and jobs beginning and ending. */
#include <string.h>

#include "posix/backend.h"

int posix_join(struct member *member)
{
	const struct cluster_view *view = member->cluster;
	struct slot *slot = member->slot;
	int err = cluster_lock(view, LGPU_FOREVER);

	if (err)
		return err;
	store_relaxed(&slot->grant, GRANT_DONE);
	store_relaxed(&slot->rank, 0);
	store_relaxed(&slot->settling, SETTLED);
	store_relaxed(&slot->postponed_to_ns, 0);
	slot->traced_effective = member->id;
	if (view->gpus)
		gpusync_task_add(&view->core, member->id, LGPU_FOREVER,
				 cluster_local_gpu(view, slot->task.gpu));
	cluster_unlock_with_effects(view, NULL);
	return 0;
}

void cluster_leave(struct member *member)
{
	const struct cluster_view *view = member->cluster;
	int err = cluster_lock(view, member->timeout_ns);

	if (err) /* it is then cleared up after like a dead task */
		cluster_abandon(member, ABANDONED_SLOT);
	pthread_mutex_unlock(&member->slot->alive);
	if (err)
		return;
	cluster_evict(view, member->id);
	store_release(&member->slot->state, LGPU_TASK_STOPPED);
	cluster_unlock_with_effects(view, NULL);
}

int posix_ready(struct member *member)
{
	int top_rank = member->cluster->top_rank, err;

	if (!top_rank || member->slot->task.release == LGPU_BEST_EFFORT)
		return 0;
	err = fifo_set_rank(0, top_rank);
	if (err)
		return fail(-err,
			    "the domain enforces CPU priorities, but this process may not use "
			    "SCHED_FIFO priority %d: %s",
			    top_rank, strerror(-err));
	store_relaxed(&member->slot->rank, top_rank);
	return 0;
}

int posix_job_begin(struct member *member, uint64_t deadline_ns)
{
	int err = cluster_lock(member->cluster, LGPU_FOREVER);

	if (err)
		return err;
	cluster_begin_job(member->cluster, member->id, deadline_ns);
	cluster_unlock_with_effects(member->cluster, member);
	return 0;
}

/* Neither this nor the next waits for a stopped member, or the task's time-outs would not work. */
int posix_job_postpone(const struct member *member, uint64_t deadline_ns, struct member *self)
{
	const struct cluster_view *view = member->cluster;
	int err = cluster_lock(view, 0);

	if (err) {
		atomic_store(&member->slot->postponed_to_ns, deadline_ns);
		return cluster_give_back_later(member, ABANDONED_NOTHING, err);
	}
	cluster_postpone_job(view, member->id, deadline_ns);
	cluster_unlock_with_effects(view, self);
	return 0;
}

/* The job keeps its place among the ranks, so a step that moves it may bring it back early. */
void posix_job_set_background(const struct member *member, bool in_background)
{
	const struct cluster_view *view = member->cluster;
	struct slot *slot = member->slot;
	int rank, err;

	if (!view->top_rank)
		return;
	err = cluster_lock(view, 0);
	if (err || task_set_has(&view->shared->pending, member->id)) {
		do { /* without the mutex it might overwrite a newer rank */
			rank = atomic_load(&slot->rank);
			slot_apply_rank(view, slot, in_background ? 0 : rank);
		} while (atomic_load(&slot->rank) != rank);
	}
	if (!err)
		cluster_unlock_with_effects(view, NULL);
}

int posix_job_end(struct member *member)
{
	int err = cluster_lock(member->cluster, member->timeout_ns);

	if (err)
		return cluster_give_back_later(member, ABANDONED_JOB, err);
	cluster_end_job(member->cluster, member->id);
	cluster_unlock_with_effects(member->cluster, member);
	return 0;
}
