// SPDX-License-Identifier: MIT
/* Work on an engine: lock, submit, wait until it has finished, unlock. */
#include "task/task.h"

static const enum lgpu_work purpose_of[] = {
	[LGPU_ENGINE_EXECUTE] = LGPU_WORK_KERNEL,
	[LGPU_ENGINE_COPY_IN] = LGPU_WORK_COPY_IN,
	[LGPU_ENGINE_COPY_OUT] = LGPU_WORK_COPY_OUT,
};

static inline struct engine_set own_engine(const struct lgpu_task *task, int engine)
{
	return (struct engine_set){ 1, { task->platform->gpus[task->token.gpu].engines[engine] } };
}

static inline int lock(struct lgpu_task *task, struct engine_set set)
{
	if (!task->locks_engines)
		return 0;
	return backend_engines_lock(&task->member, set, &task->job.engine_wait_ns);
}

static inline int unlock(struct lgpu_task *task, struct engine_set set)
{
	return task->locks_engines ? backend_engines_unlock(&task->member, set) : 0;
}

/* Work in flight, as the trace and the job's record see it. */
struct span {
	struct engine_set set;
	unsigned int gpus[2];
	enum lgpu_work purpose;
	uint64_t since_ns;
};

static void trace_span(const struct lgpu_task *task, const struct span *span,
		       enum lgpu_event_type type, uint64_t time_ns, uint64_t bytes)
{
	for (unsigned int i = 0; i < span->set.count; i++) {
		struct subject subject = about(span->gpus[i], span->set.engine[i]);

		subject.work = (uint8_t)span->purpose;
		trace_event(&task->member.tracer, type, time_ns, subject, bytes);
	}
}

static uint64_t *total_of(struct lgpu_trace_job *job, enum lgpu_work purpose)
{
	switch (purpose) {
	case LGPU_WORK_COPY_IN:
		return &job->copy_in_ns;
	case LGPU_WORK_COPY_OUT:
		return &job->copy_out_ns;
	case LGPU_WORK_MIGRATION:
		return &job->migration_ns;
	default:
		return &job->execute_ns;
	}
}

/* Returns the result of the work; or @result, if it was not @submitted. */
static int complete(struct lgpu_task *task, const struct span *span, bool submitted, int result)
{
	struct member *member = &task->member;
	uint64_t time_ns = now_ns(), finished_ns = 0;
	bool running = submitted;

	while (running && backend_may_spin(member, span->since_ns, time_ns)) {
		result = task->ops->poll(task->queue);
		running = result == -EAGAIN;
		time_ns = now_ns();
	}
	member->busy_wait_ns += time_ns - span->since_ns;
	if (running) {
		trace_event(&member->tracer, LGPU_EVENT_SUSPEND, time_ns, ABOUT_NOTHING, 0);
		result = task->ops->sleep(task->queue, &finished_ns);
		time_ns = now_ns();
		trace_event(&member->tracer, LGPU_EVENT_RESUME, time_ns, ABOUT_NOTHING, 0);
	}
	/* The device may know that the work ended before this thread got a CPU again. */
	task->gpu_ns += (finished_ns > span->since_ns ? finished_ns : time_ns) - span->since_ns;
	*total_of(&task->job, span->purpose) += time_ns - span->since_ns;
	trace_span(task, span, LGPU_EVENT_COMPLETE, time_ns, 0);
	return result;
}

/* Waits for what the program queued on the stream that it was lent. */
static int take_stream_back(struct lgpu_task *task)
{
	struct span span = { own_engine(task, task->held_engine),
			     { task->token.gpu },
			     purpose_of[task->held_engine],
			     task->lent_ns };

	task->lent_ns = 0;
	return complete(task, &span, true, 0);
}

static int submit_and_wait(struct lgpu_task *task, const struct work *work, struct span *span)
{
	int err;

	span->since_ns = now_ns();
	trace_span(task, span, LGPU_EVENT_SUBMIT, span->since_ns, work->size);
	err = task->ops->submit(task->queue, work);
	return complete(task, span, !err, err);
}

int run_work(struct lgpu_task *task, const struct work *work, enum lgpu_work purpose)
{
	struct span span = { work_engines(task->platform, work),
			     { work->gpu, work->from_gpu },
			     purpose };
	int err, unlock_err;

	if (task->held_engine != NO_ENGINE) {
		if (span.set.count != 1 ||
		    span.set.engine[0] != own_engine(task, task->held_engine).engine[0])
			return fail(LGPU_EHASENGINE, "the work needs another engine than the one "
						     "that the task holds: unlock that first");
		err = task->lent_ns ? take_stream_back(task) : 0;
		return err ?: submit_and_wait(task, work, &span);
	}
	err = lock(task, span.set);
	if (err)
		return err;
	err = submit_and_wait(task, work, &span);
	unlock_err = unlock(task, span.set);
	return err ?: unlock_err;
}

int lgpu_execute(lgpu_task *task, lgpu_kernel_fn *fn, void *arg)
{
	int err = check_token(task) ?: require(fn, EINVAL);

	if (err)
		return err;
	return run_work(task,
			&(struct work){ WORK_KERNEL, task->token.gpu, .fn = fn, .arg = arg,
					.state = task_state_address(task, task->token.gpu) },
			LGPU_WORK_KERNEL);
}

int lgpu_execute_synthetic(lgpu_task *task, uint64_t duration_ns)
{
	int err = check_token(task);

	if (err)
		return err;
	return run_work(
		task, &(struct work){ WORK_SYNTHETIC, task->token.gpu, .duration_ns = duration_ns },
		LGPU_WORK_KERNEL);
}

int lgpu_engine_lock(lgpu_task *task, enum lgpu_engine engine)
{
	int err = check_token(task);

	if (err)
		return err;
	if (unlikely((unsigned int)engine >= ENGINES_PER_GPU))
		return refuse(EINVAL);
	if (unlikely(task->held_engine != NO_ENGINE))
		return refuse(LGPU_EHASENGINE);
	err = lock(task, own_engine(task, (int)engine));
	if (likely(!err))
		task->held_engine = (int)engine;
	return err;
}

int lgpu_engine_get_launch(lgpu_task *task, struct lgpu_launch *on)
{
	int err = check_token(task) ?: require(task->held_engine != NO_ENGINE, LGPU_ENOENGINE);

	if (!err && task->lent_ns)
		err = take_stream_back(task);
	err = err ?: task->ops->lend(task->queue, task->token.gpu, task->held_engine, on);
	if (err)
		return err;
	on->state = task_state_address(task, task->token.gpu);
	task->lent_ns = now_ns();
	trace_span(task,
		   &(struct span){ own_engine(task, task->held_engine),
				   { task->token.gpu },
				   purpose_of[task->held_engine] },
		   LGPU_EVENT_SUBMIT, task->lent_ns, 0);
	return 0;
}

int lgpu_engine_unlock(lgpu_task *task, enum lgpu_engine engine)
{
	int err = check_token(task), unlock_err;

	if (err)
		return err;
	if (unlikely(task->held_engine == NO_ENGINE || task->held_engine != (int)engine))
		return refuse(LGPU_ENOENGINE);
	if (unlikely(task->lent_ns))
		err = take_stream_back(task);
	task->held_engine = NO_ENGINE;
	unlock_err = unlock(task, own_engine(task, (int)engine));
	return err ?: unlock_err;
}
