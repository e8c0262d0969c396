// SPDX-License-Identifier: MIT
/* Holding a token: the state's migration, and the predictor's sample. */
#include "task/task.h"

static int migrate_state(struct lgpu_task *task)
{
	int err = 0;

	for (const struct lgpu_buffer *buffer = task->buffers; buffer && !err;
	     buffer = buffer->next)
		if (buffer->flags & LGPU_BUFFER_STATE)
			err = migrate_range(task, buffer, 0, buffer->size);
	return err;
}

static int give_back(struct lgpu_task *task, uint64_t *cost_ns)
{
	int err = backend_token_release(&task->member, task->token.gpu, cost_ns);

	task->token.gpu = NO_GPU;
	if (task->share.applies)
		share_token_released(task);
	return err;
}

int token_take(struct lgpu_task *task)
{
	int err = backend_token_acquire(&task->member, &task->token, &task->job.token_wait_ns);

	if (!err)
		task->at_grant = task_usage(task);
	return err;
}

static int take_in_turn(struct lgpu_task *task)
{
	return task->share.applies ? share_token_acquire(task) : token_take(task);
}

static int begin_hold(struct lgpu_task *task)
{
	int err = take_in_turn(task);

	if (err)
		return err;
	if (task->budget.applies)
		budget_settle(task);

	task->previous_gpu = task->state_gpu;
	err = migrate_state(task);
	if (err) {
		/* Nothing has written to the old GPU, so the state is still whole there. */
		give_back(task, NULL);
		return err;
	}
	task->state_gpu = task->token.gpu;
	return 0;
}

int lgpu_token_acquire(lgpu_task *task)
{
	int err = check_no_token(task) ?: check_gpu(task);

	err = err ?: require(task->phase == TASK_IN_JOB, LGPU_ENOJOB);
	return err ?: within_budget(task, GPUSYNC_USE_TOKENS, 1, begin_hold(task));
}

static int end_hold(struct lgpu_task *task)
{
	struct lgpu_trace_job *job;
	struct usage usage;

	if (unlikely(task->has_yielded)) {
		task->has_yielded = false;
		task->token.gpu = NO_GPU;
		return 0;
	}
	/* CPU time and GPU work count; time preempted and waits for engines do not. */
	usage = task_usage(task);
	job = &task->job;
	job->actual_hold_ns =
		usage.cpu_ns - task->at_grant.cpu_ns + usage.gpu_ns - task->at_grant.gpu_ns;
	job->predicted_hold_ns = task->token.predicted_ns;
	job->gpu = (uint16_t)task->token.gpu;
	job->distance = (uint8_t)task->token.distance;
	job->tokens += job->tokens < UINT16_MAX;
	return give_back(task, &job->actual_hold_ns);
}

int lgpu_token_release(lgpu_task *task)
{
	int err = check_token(task) ?: require(task->held_engine == NO_ENGINE, LGPU_EHASENGINE);

	return err ?: despite_budget(task, end_hold(task));
}

int token_yield(struct lgpu_task *task)
{
	unsigned int gpu = task->token.gpu;
	int err = end_hold(task);

	task->token.gpu = gpu;
	task->has_yielded = true;
	return err;
}

/* After a time-out the program still holds its token, and its next request tries again. */
int token_take_again(struct lgpu_task *task)
{
	unsigned int gpu = task->token.gpu;
	int err;

	task->token.gpu = NO_GPU;
	err = take_in_turn(task);
	task->token.gpu = gpu;
	task->has_yielded = err;
	return err;
}
