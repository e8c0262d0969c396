// SPDX-License-Identifier: MIT
/*
 * A best-effort task's share of the GPUs: the library as the host of the core's buckets, on both
 * backends. A task is throttled before it asks for a token, on the board of its latest GPU.
 *
 * No real-time task ever waits for this code. It takes no board's mutex, and a task that holds a
 * token goes on without the mutex rather than sleep for it.
 */
#include "task/task.h"

#define MUTEX_SPINS 100
#define MUTEX_POLL_NS (50 * NS_PER_US)

int lgpu_task_set_nice(lgpu_task *task, int nice)
{
	int err = check_thread(task);

	if (err)
		return err;
	if (nice < GPUSYNC_MIN_NICE || nice > GPUSYNC_MAX_NICE || !is_best_effort(task))
		return fail(EINVAL, "nice is -20 to 19, and for best-effort tasks only");
	task->share.nice = nice;
	store_relaxed(&task->member.slot->share_nice, nice);
	return 0;
}

void share_init(struct lgpu_task *task)
{
	task->share = (struct share){
		.bucket.id = task->member.id,
		.nice = task->member.slot->nice,
		.applies = is_best_effort(task) && task->locks_engines,
		.renew_ns = LGPU_FOREVER,
	};
}

static bool try_lock(struct share_board *board)
{
	int result = pthread_mutex_trylock(&board->mutex);

	for (int spin = 0; result == EBUSY && spin < MUTEX_SPINS; spin++) {
		cpu_relax();
		result = pthread_mutex_trylock(&board->mutex);
	}
	if (unlikely(result == EOWNERDEAD)) {
		gpusync_undo_rollback(&board->log);
		result = pthread_mutex_consistent(&board->mutex);
	}
	if (!result)
		store_relaxed(&board->is_stuck, false);
	return !result;
}

/* False if the task has no board yet, or must do without: a stopped task may keep the mutex. */
static bool lock(const struct lgpu_task *task)
{
	struct share_board *board = task->share.board;
	uint64_t since_ns = 0;

	while (board && !try_lock(board)) {
		uint64_t time_ns = now_ns();

		since_ns = since_ns ?: time_ns;
		if (time_ns - since_ns >= GPUSYNC_GAP_NS)
			store_relaxed(&board->is_stuck, true);
		if (holds_token(task) || load_relaxed(&board->is_stuck))
			return false;
		sleep_until_ns(time_ns + MUTEX_POLL_NS);
	}
	return board;
}

static void unlock(struct share_board *board)
{
	gpusync_undo_commit(&board->log);
	pthread_mutex_unlock(&board->mutex);
}

/* Returns for how long the task is throttled. The clock is read under the mutex, so none falls. */
static uint64_t request(struct lgpu_task *task)
{
	struct share *share = &task->share;
	struct share_board *board = share->board;
	uint64_t wait_ns;

	if (!lock(task))
		return 0;
	wait_ns = gpusync_share_request(&board->state, &board->log, &share->bucket, share->nice,
					now_ns());
	unlock(board);
	return wait_ns;
}

/* Charges @usage, if given, and leaves if asked to. False if it could do neither. */
static bool settle(struct lgpu_task *task, const struct gpusync_usage *usage, bool leaves)
{
	struct gpusync_bucket *bucket = &task->share.bucket;
	struct share_board *board = task->share.board;
	uint64_t time_ns;

	if (!bucket->is_inside || !lock(task))
		return false;
	time_ns = now_ns();
	if (usage)
		gpusync_share_charge(&board->state, &board->log, bucket, usage, time_ns);
	gpusync_undo_commit(&board->log);
	if (leaves)
		gpusync_share_leave(&board->state, &board->log, bucket, time_ns);
	unlock(board);
	return true;
}

/* As of the latest task_usage(). A hold lies within one job. */
static struct gpusync_usage totals_of(const struct lgpu_task *task)
{
	return (struct gpusync_usage){ task->cpu_ns + task->gpu_ns, task->job.execute_ns,
				       task->job.token_wait_ns + task->job.engine_wait_ns };
}

static void charge(struct lgpu_task *task, bool leaves)
{
	struct gpusync_usage totals = totals_of(task), *charged = &task->share.charged;
	struct gpusync_usage usage = { totals.used_ns - charged->used_ns,
				       totals.kernel_ns - charged->kernel_ns,
				       totals.waited_ns - charged->waited_ns };

	if (settle(task, &usage, leaves))
		*charged = totals;
}

/* Sleeps until the task is within its share or the run is over, for its time-out at most. */
static int throttle(struct lgpu_task *task, uint64_t wait_ns, uint64_t *waited_ns)
{
	const struct tracer *tracer = &task->member.tracer;
	struct shared *shared = task->domain->shared;
	struct slot *slot = task->member.slot;
	uint64_t before_ns = load_relaxed(&slot->throttled_ns);
	uint64_t since_ns = now_ns(), time_ns = since_ns;
	uint64_t until_ns = add_saturating(since_ns, task->member.timeout_ns);
	int err = 0;

	trace_event(tracer, LGPU_EVENT_TOKEN_WAIT, since_ns, ABOUT_NOTHING, LGPU_TRACE_THROTTLED);
	trace_event(tracer, LGPU_EVENT_SUSPEND, since_ns, ABOUT_NOTHING, 0);
	store_relaxed(&slot->is_throttled, true);
	while (!err && wait_ns && time_ns < until_ns) {
		uint32_t changes = atomic_load(&shared->run_changes); /* pairs with announce() */
		uint64_t end_ns = atomic_load(&shared->end_ns);

		err = futex_wait_interruptible(
			&shared->run_changes, changes,
			min_u64(time_ns + wait_ns, min_u64(until_ns, end_ns)),
			&task->member.interrupt, since_ns);
		wait_ns = request(task);
		time_ns = now_ns();
		store_relaxed(&slot->throttled_ns, before_ns + time_ns - since_ns);
		if (time_ns >= end_ns)
			wait_ns = 0;
	}
	store_relaxed(&slot->is_throttled, false);
	trace_event(tracer, LGPU_EVENT_RESUME, time_ns, ABOUT_NOTHING, 0);
	trace_event(tracer, LGPU_EVENT_TOKEN_ABORT, time_ns, ABOUT_NOTHING, LGPU_TRACE_THROTTLED);
	*waited_ns = time_ns - since_ns;
	if (err || !wait_ns)
		return err;
	return fail(ETIMEDOUT, "the wait for a token has timed out, as the task has had its share "
			       "of the GPU");
}

/* The token is granted, so a debt on the new board is paid before the next one. */
static void follow_token(struct lgpu_task *task)
{
	const struct cluster_view *cluster = task->member.cluster;
	struct share_board *board = &cluster->shares[cluster_local_gpu(cluster, task->token.gpu)];
	struct share *share = &task->share;

	if (likely(board == share->board))
		return;
	settle(task, NULL, true);
	share->board = board;
	share->bucket.is_inside = share->bucket.is_placed = false;
	request(task);
}

int share_token_acquire(struct lgpu_task *task)
{
	struct member *member = &task->member;
	uint64_t timeout_ns = member->timeout_ns, throttled_ns = 0, wait_ns = request(task);
	int err = unlikely(wait_ns) ? throttle(task, wait_ns, &throttled_ns) : 0;

	task->job.token_wait_ns += throttled_ns;
	task->share.charged = totals_of(task);
	if (timeout_ns != LGPU_FOREVER) /* to the program the two waits are one */
		member->timeout_ns = sub_saturating(timeout_ns, throttled_ns);
	err = err ?: token_take(task);
	member->timeout_ns = timeout_ns;
	if (err) {
		charge(task, true);
		return err;
	}
	follow_token(task);
	task->share.charged.used_ns = totals_of(task).used_ns;
	task->share.renew_ns = task->share.bucket.since_ns + GPUSYNC_RENEW_NS;
	return 0;
}

void share_renew(struct lgpu_task *task)
{
	task_usage(task);
	charge(task, false);
	task->share.renew_ns = task->share.bucket.since_ns + GPUSYNC_RENEW_NS;
}

void share_token_released(struct lgpu_task *task)
{
	task->share.renew_ns = LGPU_FOREVER;
	charge(task, true);
}
