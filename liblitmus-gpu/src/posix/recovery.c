// SPDX-License-Identifier: MIT
/* Taking the cluster's mutex when that is not easy, and clearing up after dead tasks. */
#include <linux/futex.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "posix/cluster.h"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

#define JOBS_PER_SWEEP 64
#define MUTEX_SPINS 100 /* a step takes well under a microsecond; a sleep takes several */
#define MUTEX_PATIENCE_NS (50 * NS_PER_MS) /* a holder that is merely preempted is no time-out */

/* A dead thread's robust mutex is released before its memory is, so this notices at once. */
bool slot_is_alive(struct slot *slot)
{
	int result = pthread_mutex_trylock(&slot->alive);

	if (result == EOWNERDEAD)
		pthread_mutex_consistent(&slot->alive);
	else if (result)
		return true;
	pthread_mutex_unlock(&slot->alive);
	return false;
}

/*
 * A thread other than the first that calls exec() takes over its process's id, and only then are
 * its robust mutexes looked at. The kernel misses them, so this does what it would have done.
 */
void slot_release_if_vanished(struct slot *slot)
{
	int *futex = &slot->alive.__data.__lock, seen = __atomic_load_n(futex, __ATOMIC_RELAXED);
	pid_t owner = seen & FUTEX_TID_MASK;

	if (owner && sched_getscheduler(owner) < 0 && errno == ESRCH)
		__sync_bool_compare_and_swap(futex, seen, FUTEX_OWNER_DIED);
}

static bool is_ours(const struct cluster_view *view, const struct slot *slot)
{
	return slot_is_running(slot) && slot->task.cluster == view->index;
}

/* A thread that is ending has no program any more, unlike a stranger that was given its id. */
static bool is_ending_at_a_rank(pid_t tid)
{
	char path[32], first;

	if (!tid || sched_getscheduler(tid) != (SCHED_FIFO | SCHED_RESET_ON_FORK))
		return false;
	snprintf(path, sizeof(path), "/proc/%d/exe", tid);
	return readlink(path, &first, 1) < 0 && errno == ENOENT;
}

/* A process's last thread frees its memory, some 100 ms per GiB, and must not keep jobs waiting. */
static void demote_remains(const struct slot *slot)
{
	const pid_t tids[] = { load_relaxed(&slot->helper_tid), load_relaxed(&slot->tid) };

	for (unsigned int i = 0; i < ARRAY_SIZE(tids); i++)
		if (is_ending_at_a_rank(tids[i]))
			fifo_set_rank(tids[i], 0);
}

static bool evict_if_dead(const struct cluster_view *view, unsigned int id)
{
	struct slot *slot = &view->slots[id];
	uint64_t time_ns;
	bool has_left;

	if (!is_ours(view, slot) || slot_is_alive(slot))
		return false;
	has_left = atomic_load(&slot->abandoned) & ABANDONED_SLOT;
	cluster_evict(view, id);
	if (has_left) {
		store_release(&slot->state, LGPU_TASK_STOPPED);
		return true;
	}
	if (view->top_rank)
		demote_remains(slot);
	time_ns = now_ns();
	if (load_acquire(
		    &slot->events.written)) { /* it was traced, and we are its one writer now */
		struct tracer tracer = domain_tracer(view->domain, id);

		tracer.job = (uint32_t)load_relaxed(&slot->open_job);
		trace_event(&tracer, LGPU_EVENT_DEATH, time_ns, ABOUT_NOTHING, 0);
	}
	store_relaxed(&slot->died_ns, time_ns);
	store_release(&slot->state, LGPU_TASK_DIED); /* last: until then it can all be done again */
	return true;
}

static bool may_bar_others(const struct cluster_view *view, unsigned int id)
{
	const struct gpusync *core = &view->core;

	if (!view->gpus || !gpusync_holds_token(core, id))
		return false;
	return domain_info(view->domain)->tokens_per_gpu != LGPU_TOKENS_UNLIMITED ||
	       gpusync_owned_lock(core, id, 0) != GPUSYNC_NONE ||
	       gpusync_owned_lock(core, id, 1) != GPUSYNC_NONE;
}

/* Looks at the holders, and at one in @turns of the other jobs. Returns whether it evicted any. */
static bool sweep_share(const struct cluster_view *view, uint32_t turns)
{
	uint32_t turn = view->shared->turn++;
	bool evicted = false;

	for_each_task(id, &view->shared->pending) {
		struct slot *slot = &view->slots[id];

		if ((id + turn) % turns && !may_bar_others(view, id))
			continue;
		evicted |= evict_if_dead(view, id);
		if (slot_is_running(slot) && atomic_load(&slot->settling) == SETTLING_UP)
			slot_apply_rank(view, slot, atomic_load(&slot->rank));
	}
	return evicted;
}

/*
 * It may run at the top rank, so in a crowd the jobs take turns. But after a death none may be
 * passed over: the dead task's locks may have gone to another dead one.
 */
void cluster_sweep(const struct cluster_view *view)
{
	uint32_t turns = 1 + load_relaxed(&view->shared->pending_count) / JOBS_PER_SWEEP;

	if (sweep_share(view, turns) && turns > 1)
		sweep_share(view, 1);
}

void cluster_check_task(struct lgpu_domain *domain, unsigned int id)
{
	const struct cluster_view *view;

	if (!slot_is_running(&domain->slots[id]))
		return;
	slot_release_if_vanished(&domain->slots[id]);
	view = &domain->clusters[domain->slots[id].task.cluster];
	if (cluster_lock(view, 0))
		return;
	evict_if_dead(view, id);
	cluster_unlock_with_effects(view, NULL);
}

void cluster_abandon(const struct member *member, enum abandoned what)
{
	atomic_fetch_or(&member->slot->abandoned, what);
	atomic_fetch_or(&member->cluster->shared->trouble, TROUBLE_ABANDONED);
}

int cluster_give_back_later(const struct member *member, enum abandoned what, int err)
{
	if (err != -ETIMEDOUT)
		return err;
	cluster_abandon(member, what);
	return 0;
}

/* A task takes nothing without the mutex, so what it has marked is still what it gave up. */
static void withdraw_abandoned(const struct cluster_view *view)
{
	for (unsigned int id = 0; id < domain_info(view->domain)->max_tasks; id++) {
		struct slot *slot = &view->slots[id];
		/* First: a task leaves a deadline after it has given up its token. */
		uint64_t deadline_ns = atomic_load(&slot->postponed_to_ns);
		uint32_t what = atomic_load(&slot->abandoned) & ~ABANDONED_SLOT;

		if (what && is_ours(view, slot)) {
			cluster_withdraw(view, id, what);
			atomic_fetch_and(&slot->abandoned, ~what);
		}
		if (deadline_ns && is_ours(view, slot)) {
			cluster_postpone_job(view, id, deadline_ns);
			atomic_compare_exchange_strong(&slot->postponed_to_ns, &deadline_ns, 0);
		}
	}
}

/* Only a task's own bit of the pending set can be stale, and that task is dead. */
static void rebuild_ranks(const struct cluster_view *view)
{
	struct cluster *cluster = view->shared;
	uint32_t pending = 0;

	ranks_reset(&cluster->ranks, highest_job_rank(view->top_rank));
	for_each_task(id, &cluster->pending) {
		pending++;
		if (view->top_rank && view->slots[id].task.release != LGPU_BEST_EFFORT)
			ranks_insert(&cluster->ranks, id, cluster->ranks.deadline_ns[id]);
	}
	for_each_task(id, &cluster->pending)
		cluster_follow_task(view, id);
	store_relaxed(&cluster->pending_count, pending);
}

/* The mutex's last holder died in it. If we die too, the next one starts this over. */
static void recover(const struct cluster_view *view)
{
	atomic_fetch_add(&view->shared->recoveries, 1);
	if (view->gpus)
		gpusync_undo_rollback(view->core.log);
	if (domain_info(view->domain)->backend == LGPU_BACKEND_POSIX)
		rebuild_ranks(view);
	for (unsigned int id = 0; id < domain_info(view->domain)->max_tasks; id++)
		evict_if_dead(view, id);
	pthread_mutex_consistent(&view->shared->mutex);
}

static int lock_within(pthread_mutex_t *mutex, uint64_t timeout_ns)
{
	struct timespec until;
	int result;

	if (timeout_ns == LGPU_FOREVER)
		return pthread_mutex_lock(mutex);
	/* Before Linux 5.14, a PI futex can time out on this clock only. */
	until = to_timespec(add_saturating(clock_ns(CLOCK_REALTIME), timeout_ns));
	result = pthread_mutex_timedlock(mutex, &until);
#ifdef __SANITIZE_THREAD__
	if (result == EOWNERDEAD) { /* which the sanitizer's timed lock takes for a failure */
		__tsan_mutex_pre_lock(mutex, __tsan_mutex_try_lock);
		__tsan_mutex_post_lock(mutex, __tsan_mutex_try_lock, 0);
	}
#endif
	return result;
}

int cluster_lock_slow(const struct cluster_view *view, int attempt, uint64_t timeout_ns)
{
	pthread_mutex_t *mutex = &view->shared->mutex;
	_Atomic uint32_t *trouble = &view->shared->trouble;

	for (int spin = 0; attempt == EBUSY && spin < MUTEX_SPINS; spin++) {
		cpu_relax();
		attempt = pthread_mutex_trylock(mutex);
	}
	if (!(load_relaxed(trouble) & TROUBLE_STUCK))
		timeout_ns = max_u64(timeout_ns, MUTEX_PATIENCE_NS);
	if (attempt == EBUSY)
		attempt = lock_within(mutex, timeout_ns);
	if (attempt == ETIMEDOUT) {
		atomic_fetch_or(trouble, TROUBLE_STUCK);
		return fail(ETIMEDOUT, "a stopped task holds the state of cluster %u", view->index);
	}
	if (attempt && attempt != EOWNERDEAD)
		return fail(LGPU_EDOMAIN, "cannot lock cluster %u: %s", view->index,
			    strerror(attempt));

	if (attempt == EOWNERDEAD)
		recover(view);
	/* Pairs with cluster_abandon(), which marks its slot first. */
	if ((load_relaxed(trouble) && atomic_exchange(trouble, 0)) || attempt == EOWNERDEAD) {
		withdraw_abandoned(view);
		cluster_apply_effects(view, attempt == EOWNERDEAD);
	}
	return 0;
}
