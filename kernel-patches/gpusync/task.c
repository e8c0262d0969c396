// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The events of a task's life and of its token. Each checks everything before its first store,
 * and settles the engine locks last, since a change of priority can allow a grant (E7).
 */
#include "core.h"

static bool is_gpu_or_none(const struct gpusync *gs, u32 gpu)
{
	return gpu == GPUSYNC_NONE || gpu < gs->state->params.gpus;
}

static void move_state(const struct gpusync *gs, u32 id, u32 to)
{
	u32 from = gs->tasks[id].last_gpu;

	if (from == to)
		return;
	if (from != GPUSYNC_NONE)
		set16(gs, &gs->gpus[from].residents, gs->gpus[from].residents - 1U);
	if (to != GPUSYNC_NONE)
		set16(gs, &gs->gpus[to].residents, gs->gpus[to].residents + 1U);
	set16(gs, &gs->tasks[id].last_gpu, to);
}

int gpusync_task_add(const struct gpusync *gs, u32 id, u64 deadline, u32 pinned_gpu)
{
	struct gpusync_task *task;

	if (id >= gs->state->params.max_tasks)
		return GPUSYNC_ERR_NO_TASK;
	if (is_task(gs, id))
		return GPUSYNC_ERR_TASK_EXISTS;
	if (!is_gpu_or_none(gs, pinned_gpu))
		return GPUSYNC_ERR_NO_GPU;

	task = &gs->tasks[id];
	set16(gs, &task->place, GPUSYNC_IDLE);
	set16(gs, &task->pinned_gpu, pinned_gpu);
	set64(gs, &task->deadline, deadline);
	set64(gs, &task->effective_deadline, deadline);
	gpusync_predictor_reset(gs, id);
	return GPUSYNC_OK;
}

int gpusync_task_remove(const struct gpusync *gs, u32 id)
{
	if (!is_task(gs, id))
		return GPUSYNC_ERR_NO_TASK;

	gpusync_engines_leave(gs, id);
	move_state(gs, id, GPUSYNC_NONE);
	if (gpusync_place_of(gs, id) != GPUSYNC_IDLE)
		gpusync_token_withdraw(gs, id);
	gpusync_engines_settle(gs, GPUSYNC_NONE);
	set16(gs, &gs->tasks[id].place, GPUSYNC_ABSENT);
	bits_drop(gs, &gs->state->changed, id);
	return GPUSYNC_OK;
}

int gpusync_task_set_deadline(const struct gpusync *gs, u32 id, u64 deadline)
{
	bool waits;

	if (!is_task(gs, id))
		return GPUSYNC_ERR_NO_TASK;
	if (deadline == gs->tasks[id].deadline)
		return GPUSYNC_OK;

	waits = gpusync_waits_for_token(gs, id);
	if (waits)
		gpusync_token_withdraw(gs, id);
	set64(gs, &gs->tasks[id].deadline, deadline);
	if (gpusync_holds_token(gs, id))
		gpusync_token_rerank(gs, id);
	else
		set64(gs, &gs->tasks[id].effective_deadline, deadline);
	if (waits)
		gpusync_token_enter(gs, id);
	mark_changed(gs, id);
	gpusync_engines_settle(gs, GPUSYNC_NONE);
	return GPUSYNC_OK;
}

int gpusync_task_set_last_gpu(const struct gpusync *gs, u32 id, u32 gpu)
{
	if (!is_task(gs, id))
		return GPUSYNC_ERR_NO_TASK;
	if (!is_gpu_or_none(gs, gpu))
		return GPUSYNC_ERR_NO_GPU;
	if (gpusync_place_of(gs, id) != GPUSYNC_IDLE)
		return GPUSYNC_ERR_HAS_REQUEST;

	move_state(gs, id, gpu);
	return GPUSYNC_OK;
}

int gpusync_token_request(const struct gpusync *gs, u32 id)
{
	if (!is_task(gs, id))
		return GPUSYNC_ERR_NO_TASK;
	if (gpusync_place_of(gs, id) != GPUSYNC_IDLE)
		return GPUSYNC_ERR_HAS_REQUEST;

	gpusync_token_enter(gs, id);
	gpusync_engines_settle(gs, GPUSYNC_NONE);
	return gpusync_holds_token(gs, id) ? GPUSYNC_GRANTED : GPUSYNC_WAITING;
}

int gpusync_token_abort(const struct gpusync *gs, u32 id)
{
	if (!is_task(gs, id))
		return GPUSYNC_ERR_NO_TASK;
	if (gpusync_place_of(gs, id) == GPUSYNC_IDLE)
		return GPUSYNC_ERR_NO_REQUEST;
	if (gpusync_holds_token(gs, id))
		return GPUSYNC_GRANTED;

	gpusync_token_withdraw(gs, id);
	gpusync_engines_settle(gs, GPUSYNC_NONE);
	return GPUSYNC_OK;
}

int gpusync_token_release(const struct gpusync *gs, u32 id, u64 sample_ns)
{
	if (!is_task(gs, id))
		return GPUSYNC_ERR_NO_TASK;
	if (!gpusync_holds_token(gs, id))
		return GPUSYNC_ERR_NO_TOKEN;
	if (gpusync_waits_for_engine(gs, id))
		return GPUSYNC_ERR_WAITS_FOR_ENGINE;
	if (has_claims(&gs->tasks[id]))
		return GPUSYNC_ERR_HOLDS_ENGINE;

	gpusync_predictor_sample(gs, id, gs->tasks[id].distance, sample_ns);
	move_state(gs, id, gs->tasks[id].gpu);
	gpusync_token_withdraw(gs, id);
	gpusync_engines_settle(gs, GPUSYNC_NONE);
	return GPUSYNC_OK;
}
