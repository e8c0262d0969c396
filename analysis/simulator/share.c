// SPDX-License-Identifier: MIT
/* The simulator as a host of the fair-share buckets: it makes the calls of the library's share.c.
 */
#include "model.h"

static bool has_share(const struct sim *sim, const struct task *task)
{
	return is_best_effort(task) && sim->domain->arbitration == LGPU_GPUSYNC;
}

static u64 request(const struct sim *sim, struct task *task)
{
	return gpusync_share_request(task->fair.board, NULL, &task->fair.bucket,
				     (int)task->work->nice, sim->now_ns);
}

static struct gpusync_usage totals_of(const struct task *task)
{
	return (struct gpusync_usage){ task->hold_ns, task->job.execute_ns,
				       task->job.token_wait_ns + task->job.engine_wait_ns };
}

static void charge(const struct sim *sim, struct task *task)
{
	struct gpusync_usage totals = totals_of(task), *charged = &task->fair.charged;
	struct gpusync_usage usage = { totals.used_ns - charged->used_ns,
				       totals.kernel_ns - charged->kernel_ns,
				       totals.waited_ns - charged->waited_ns };

	gpusync_share_charge(task->fair.board, NULL, &task->fair.bucket, &usage, sim->now_ns);
	*charged = totals;
}

bool share_throttles(struct sim *sim, struct task *task)
{
	struct fair_share *fair = &task->fair;
	u64 wait_ns = fair->board ? request(sim, task) : 0;

	if (wait_ns && sim->now_ns < sim->end_ns) {
		if (!fair->throttled_ns) {
			fair->throttled_ns = sim->now_ns;
			trace(sim, task, LGPU_EVENT_TOKEN_WAIT, LGPU_TRACE_THROTTLED);
		}
		cpu_leave(sim, task, WAKING);
		timer_set(sim, task,
			  min_u64(wait_ns, sim->end_ns - sim->now_ns) + sim->params.wakeup_ns);
		return true;
	}
	if (fair->throttled_ns) {
		task->job.token_wait_ns += sim->now_ns - fair->throttled_ns;
		fair->throttled_ns = 0;
		trace(sim, task, LGPU_EVENT_TOKEN_ABORT, LGPU_TRACE_THROTTLED);
	}
	fair->charged = totals_of(task);
	fair->charged.used_ns = 0; /* as hold_ns will be at the grant */
	return false;
}

void share_follow_token(struct sim *sim, struct task *task)
{
	struct fair_share *fair = &task->fair;

	if (!has_share(sim, task) || fair->board == &sim->shares[task->gpu])
		return;
	if (fair->board)
		gpusync_share_leave(fair->board, NULL, &fair->bucket, sim->now_ns);
	fair->board = &sim->shares[task->gpu];
	fair->bucket.id = task->id;
	fair->bucket.is_placed = false;
	request(sim, task);
}

void share_renew(const struct sim *sim, struct task *task)
{
	if (task->fair.board && sim->now_ns - task->fair.bucket.since_ns >= GPUSYNC_RENEW_NS)
		charge(sim, task);
}

void share_token_released(const struct sim *sim, struct task *task)
{
	if (!task->fair.board)
		return;
	charge(sim, task);
	gpusync_share_leave(task->fair.board, NULL, &task->fair.bucket, sim->now_ns);
}
