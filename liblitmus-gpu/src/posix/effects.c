// SPDX-License-Identifier: MIT
/* Carrying out what a committed step has decided: wake-ups and SCHED_FIFO ranks. */
#include "posix/cluster.h"

#define MAX_DEFERRED_WAKEUPS 16

/* A task that is woken under the mutex would only block on it, at three times the cost. */
struct wakeups {
	unsigned int count;
	struct slot *slots[MAX_DEFERRED_WAKEUPS];
};

static unsigned int effective_of(const struct cluster_view *view, unsigned int id)
{
	if (!view->gpus || gpusync_place_of(&view->core, id) == GPUSYNC_ABSENT)
		return id;
	return gpusync_effective(&view->core, id);
}

static int rank_due(const struct cluster_view *view, unsigned int id)
{
	if (task_set_has(&view->shared->pending, id))
		return view->shared->ranks.of[effective_of(view, id)];
	return view->slots[id].task.release == LGPU_BEST_EFFORT ? 0 : view->top_rank;
}

void cluster_follow_task(const struct cluster_view *view, unsigned int id)
{
	struct cluster *cluster = view->shared;

	if (!view->top_rank)
		return;
	if (task_set_has(&cluster->pending, id))
		ranks_follow(&cluster->ranks, id, effective_of(view, id),
			     !view->gpus || !gpusync_waits(&view->core, id));
	else
		ranks_follow(&cluster->ranks, id, id, false);
}

void slot_apply_rank(const struct cluster_view *view, const struct slot *slot, int rank)
{
	pid_t helper = load_relaxed(&slot->helper_tid);

	/* A waiter that was set aside, and has gone back to its program without the mutex. */
	if (rank == view->top_rank && atomic_load(&slot->abandoned) &&
	    load_relaxed(&slot->grant) != GRANT_DONE)
		rank = OVERFLOW_RANK;
	/* A real-time task's helper is always raised; this one only while its task inherits. */
	if (helper && slot->task.release == LGPU_BEST_EFFORT)
		fifo_set_rank(helper, rank ? helper_rank(view->top_rank) : 0);
	fifo_set_rank(load_relaxed(&slot->tid), rank);
}

static void redirect(struct slot *slot, uint32_t from, enum settling to)
{
	atomic_compare_exchange_strong(&slot->settling, &from, to);
}

/* Other tasks' ranks change under the mutex, so that no older rank can overwrite a newer one. */
void cluster_update_rank(const struct cluster_view *view, unsigned int id, bool again)
{
	struct slot *slot = &view->slots[id];
	int rank = rank_due(view, id), before = load_relaxed(&slot->rank);

	if (rank == before && !again)
		return;
	atomic_store(&slot->rank, rank);
	if (rank == OVERFLOW_RANK && slot->task.release != LGPU_BEST_EFFORT)
		redirect(slot, SETTLING_UP, SETTLING_DOWN); /* it cannot set a lower one */
	else if (rank >= before)
		redirect(slot, SETTLING_DOWN, SETTLING_UP);
	/* A dead task's thread id may be a stranger's by now. */
	if (slot_is_alive(slot) && !load_relaxed(&slot->run_over))
		slot_apply_rank(view, slot, rank);
}

/*
 * The caller's own rank changes after the unlock, lest it be preempted while it holds the mutex. So
 * it may overwrite a newer one, and looks again. If it is preempted just then, @settling tells a
 * sweep to put that right.
 */
static void settle_own_rank(const struct cluster_view *view, struct slot *slot)
{
	int rank;

	do {
		rank = atomic_load(&slot->rank);
		slot_apply_rank(view, slot, rank);
	} while (atomic_load(&slot->rank) != rank);
	atomic_store(&slot->settling, SETTLED);
}

void cluster_abandon_wait(const struct member *member, enum abandoned what)
{
	const struct cluster_view *view = member->cluster;

	cluster_abandon(member, what);
	if (view->top_rank && atomic_load(&member->slot->rank) == view->top_rank)
		settle_own_rank(view, member->slot);
}

static void grant(struct slot *slot, uint64_t time_ns, struct wakeups *wakeups)
{
	slot->granted_ns = time_ns;
	/* Pairs with the waiter's acquire: it reads the time, and then its part of the core. */
	if (atomic_exchange(&slot->grant, GRANT_DONE) != GRANT_AWAITED_ASLEEP)
		return;
	if (wakeups && wakeups->count < MAX_DEFERRED_WAKEUPS)
		wakeups->slots[wakeups->count++] = slot;
	else
		futex_wake_all(&slot->grant);
}

static void update_task(const struct cluster_view *view, unsigned int id, const struct member *self,
			uint64_t time_ns, struct wakeups *wakeups)
{
	struct slot *slot = &view->slots[id];
	unsigned int effective = gpusync_effective(&view->core, id);

	if (view->top_rank && (!self || id != self->id))
		cluster_update_rank(view, id, false);
	if (self && effective != slot->traced_effective) {
		slot->traced_effective = effective;
		trace_event(&self->tracer, LGPU_EVENT_PRIORITY, time_ns, about_task(id), effective);
	}
	if (load_relaxed(&slot->grant) != GRANT_DONE && !gpusync_waits(&view->core, id))
		grant(slot, time_ns, wakeups);
}

/* Commits the step, and brings the table of ranks up to date with it. */
static void commit(const struct cluster_view *view, const struct member *self)
{
	unsigned int id;

	if (view->gpus)
		gpusync_undo_commit(view->core.log);
	if (!view->top_rank)
		return;
	if (view->gpus)
		gpusync_for_each_changed(&view->core, id)
			cluster_follow_task(view, id);
	if (self)
		cluster_follow_task(view, self->id);
	ranks_set_idle_aside(&view->shared->ranks);
}

/* Of the jobs that have moved, and of all heirs, since their sources may be among those. */
static void update_moved(const struct cluster_view *view, const struct member *self)
{
	struct ranks *ranks = &view->shared->ranks;

	for (unsigned int i = 0; i < TASK_WORDS; i++)
		ranks->moved.words[i] = (ranks->moved.words[i] | ranks->heirs.words[i]) &
					view->shared->pending.words[i];
	for_each_task(id, &ranks->moved)
		if (!self || id != self->id)
			cluster_update_rank(view, id, false);
	ranks->moved = (struct task_set){ 0 };
}

static void apply(const struct cluster_view *view, const struct member *self,
		  struct wakeups *wakeups)
{
	if (view->gpus && gpusync_any_changed(&view->core)) {
		uint64_t time_ns = self ? trace_now_ns(&self->tracer) : now_ns();
		unsigned int id;

		gpusync_for_each_changed(&view->core, id)
			update_task(view, id, self, time_ns, wakeups);
		gpusync_changed_clear(&view->core);
	}
	if (view->top_rank && !task_set_is_empty(&view->shared->ranks.moved))
		update_moved(view, self);
}

void cluster_apply_effects(const struct cluster_view *view, bool all)
{
	commit(view, NULL);
	apply(view, NULL, NULL);
	if (view->top_rank && all)
		for_each_task(id, &view->shared->pending)
			cluster_update_rank(view, id, true);
}

static bool others_have_moved(const struct ranks *ranks, unsigned int id)
{
	return task_set_next(&ranks->moved, 0) < id ||
	       task_set_next(&ranks->moved, id + 1) < LGPU_MAX_TASKS;
}

/* Lest a job that the caller raises preempt it before a more urgent one has been raised. */
static void rise_first(const struct cluster_view *view, unsigned int id)
{
	struct slot *slot = &view->slots[id];
	int rank = rank_due(view, id);

	if (rank <= load_relaxed(&slot->rank))
		return;
	atomic_store(&slot->rank, rank);
	slot_apply_rank(view, slot, rank);
}

void cluster_unlock_with_effects(const struct cluster_view *view, struct member *self)
{
	struct wakeups wakeups;
	bool own_rank_moved = false;

	wakeups.count = 0;
	commit(view, self);
	if (self && view->top_rank && others_have_moved(&view->shared->ranks, self->id))
		rise_first(view, self->id);
	apply(view, self, &wakeups);
	if (self && view->top_rank) {
		int rank = rank_due(view, self->id), before = load_relaxed(&self->slot->rank);
		enum settling way = rank > before ? SETTLING_UP : SETTLING_DOWN;

		own_rank_moved = rank != before;
		store_relaxed(&self->slot->rank, rank);
		store_relaxed(&self->slot->settling, own_rank_moved ? way : SETTLED);
	}
	pthread_mutex_unlock(&view->shared->mutex);

	/* Before the caller's rank drops. Should it die first, the waiters' timers find the grant.
	 */
	for (unsigned int i = 0; i < wakeups.count; i++)
		futex_wake_all(&wakeups.slots[i]->grant);
	if (own_rank_moved)
		settle_own_rank(view, self->slot);
}
