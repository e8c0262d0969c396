// SPDX-License-Identifier: MIT
/* Work on an engine: lock, submit, wait until it has finished, unlock. */
#include "task/span.h"

static const enum lgpu_work purpose_of[] = {
	[LGPU_ENGINE_EXECUTE] = LGPU_WORK_KERNEL,
	[LGPU_ENGINE_COPY_IN] = LGPU_WORK_COPY_IN,
	[LGPU_ENGINE_COPY_OUT] = LGPU_WORK_COPY_OUT,
};

static inline struct engine_set own_engine(const struct lgpu_task *task, int engine)
{
	return (struct engine_set){ 1, { task->platform->gpus[task->token.gpu].engines[engine] } };
}

inline int lock_engines(struct lgpu_task *task, struct engine_set set, enum lgpu_engine engine)
{
	uint64_t waited_ns = 0;
	int err;

	if (!task->locks_engines)
		return 0;
	err = backend_engines_lock(&task->member, set, &waited_ns);
	task->job.engine_wait_ns += waited_ns;
	if (unlikely(task->platform->info.flags & LGPU_DOMAIN_LOOKAHEAD))
		lookahead_note_request(task, engine, waited_ns);
	return err;
}

static inline int unlock(struct lgpu_task *task, struct engine_set set)
{
	return task->locks_engines ? backend_engines_unlock(&task->member, set) : 0;
}

struct span held_span(const struct lgpu_task *task, uint64_t since_ns)
{
	return (struct span){ own_engine(task, task->held_engine),
			      { task->token.gpu },
			      purpose_of[task->held_engine],
			      since_ns };
}

/* Waits for what the program queued on the stream that it was lent. */
static int take_stream_back(struct lgpu_task *task)
{
	struct span span = held_span(task, task->lent_ns);

	task->lent_ns = 0;
	return note_failure(task, span_wait(task, &span));
}

static int submit(struct lgpu_task *task, struct work work, struct span *span, enum fence fence)
{
	int err;

	work.fence = fence;
	span_begin(task, span, work.size);
	err = task->ops->submit(task->queue, &work);
	if (err)
		span_end(task, span);
	return err;
}

static int submit_and_wait(struct lgpu_task *task, const struct work *work, struct span *span)
{
	enum fence fence = backend_may_spin(&task->member, 0) ? FENCE_FLAG : FENCE_NONE;

	return submit(task, *work, span, fence) ?: span_wait(task, span);
}

static int run_in_hold(struct lgpu_task *task, const struct work *work, struct span *span)
{
	int err;

	if (span->set.count != 1 ||
	    span->set.engine[0] != own_engine(task, task->held_engine).engine[0])
		return fail(LGPU_EHASENGINE, "the work needs another engine than the one that the "
					     "task holds: unlock that first");
	err = task->lent_ns ? take_stream_back(task) : 0;
	return err ?: submit_and_wait(task, work, span);
}

static int run_locked(struct lgpu_task *task, const struct work *work, struct span *span)
{
	int err = lock_engines(task, span->set, work_engine(work)), unlock_err;

	if (err)
		return err;
	err = submit_and_wait(task, work, span);
	unlock_err = unlock(task, span->set);
	return err ?: unlock_err;
}

/*
 * LGPU_DOMAIN_OVERTAKE: a best-effort kernel has the lock only while it is queued, on the stream of
 * low priority. A real-time kernel then gets the lock at once, and the SMs as thread blocks end.
 */
static int run_overtaken(struct lgpu_task *task, const struct work *work, struct span *span)
{
	int err = lock_engines(task, span->set, LGPU_ENGINE_EXECUTE), unlock_err;

	if (err)
		return err;
	err = submit(task, *work, span, FENCE_INTERRUPT);
	unlock_err = unlock(task, span->set);
	return (err ?: span_wait(task, span)) ?: unlock_err;
}

static int run(struct lgpu_task *task, const struct work *work, enum lgpu_work purpose)
{
	struct span span = span_of(task, work, purpose);
	int err;

	if (task->held_engine != NO_ENGINE)
		return run_in_hold(task, work, &span);
	if (work_engine(work) != LGPU_ENGINE_EXECUTE || !is_best_effort(task))
		return run_locked(task, work, &span);
	lookahead_delay_kernel(task, span.set.engine[0]);
	err = task->platform->info.flags & LGPU_DOMAIN_OVERTAKE ? run_overtaken(task, work, &span) :
								  run_locked(task, work, &span);
	task->kernel_ns = span.finished_ns - span.since_ns;
	return err;
}

static inline enum gpusync_resource requests_for(enum lgpu_engine engine)
{
	return engine == LGPU_ENGINE_EXECUTE ? GPUSYNC_USE_KERNELS : GPUSYNC_USE_CHUNKS;
}

int run_work(struct lgpu_task *task, const struct work *work, enum lgpu_work purpose)
{
	return within_budget(task, requests_for(work_engine(work)),
			     task->held_engine == NO_ENGINE && purpose != LGPU_WORK_MIGRATION,
			     note_failure(task, run(task, work, purpose)));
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
	err = within_budget(task, requests_for(engine), 1,
			    lock_engines(task, own_engine(task, (int)engine), engine));
	if (likely(!err))
		task->held_engine = (int)engine;
	return err;
}

int lgpu_engine_get_launch(lgpu_task *task, struct lgpu_launch *on)
{
	int err = check_token(task) ?: require(task->held_engine != NO_ENGINE, LGPU_ENOENGINE);
	struct span span;

	if (!err && task->lent_ns)
		err = despite_budget(task, take_stream_back(task));
	err = err ?: task->ops->lend(task->queue, task->token.gpu, task->held_engine, on);
	if (err)
		return err;
	on->state = task_state_address(task, task->token.gpu);
	span = held_span(task, 0);
	span_begin(task, &span, 0);
	task->lent_ns = span.since_ns;
	return 0;
}

static inline int unlock_held(struct lgpu_task *task, enum lgpu_engine engine)
{
	int err = unlikely(task->lent_ns) ? take_stream_back(task) : 0, unlock_err;

	task->held_engine = NO_ENGINE;
	unlock_err = unlock(task, own_engine(task, (int)engine));
	return err ?: unlock_err;
}

int lgpu_engine_unlock(lgpu_task *task, enum lgpu_engine engine)
{
	int err = check_token(task);

	if (err)
		return err;
	if (unlikely(task->held_engine == NO_ENGINE || task->held_engine != (int)engine))
		return refuse(LGPU_ENOENGINE);
	return despite_budget(task, unlock_held(task, engine));
}
