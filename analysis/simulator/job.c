// SPDX-License-Identifier: MIT
/* When jobs are released, as in the library; and what a job does, as in gpuspin. */
#include "model.h"

/* A best-effort job's priority is its release plus this: below every deadline, oldest first. */
#define BEST_EFFORT_NS (UINT64_C(1) << 63)

enum draw { DRAW_GAP, DRAW_SHARE };

/* SplitMix64's output function. */
static u64 mix(u64 bits)
{
	bits += UINT64_C(0x9e3779b97f4a7c15);
	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

/* Not a sequence: a job draws the same under every protocol, so comparisons are paired. */
static u64 draw(const struct sim *sim, const struct task *task, enum draw what)
{
	return mix(mix(mix(sim->params.seed) + 2 * task->id + what) + task->job.job);
}

void job_stop(struct sim *sim, struct task *task)
{
	task->state = STOPPED;
	sim->unstopped--;
}

void job_await(struct sim *sim, struct task *task, u64 number, u64 release_ns, u64 start_ns)
{
	if (release_ns >= sim->end_ns) {
		job_stop(sim, task);
		return;
	}
	task->job = (struct lgpu_trace_job){
		.task = task->id,
		.gpu = NONE,
		.distance = NO_DISTANCE,
		.job = number,
		.release_ns = release_ns,
		.deadline_ns = is_best_effort(task) ? 0 : release_ns + task->timing->deadline_ns,
	};
	task->state = BETWEEN_JOBS;
	task->idle_ns = sim->now_ns;
	timer_set(sim, task, max_u64(start_ns, sim->now_ns) - sim->now_ns);
}

void job_await_first(struct sim *sim, struct task *task)
{
	u64 release_ns = SIM_EPOCH_NS + task->timing->phase_ns;

	if (is_ptask(task))
		graph_await_job(sim, task, release_ns);
	else
		job_await(sim, task, 0, release_ns, release_ns + sim->params.release_ns);
}

static void close_job(struct sim *sim, struct task *task, enum lgpu_job_outcome outcome)
{
	const struct lgpu_trace_task *timing = task->timing;
	u64 release_ns = task->job.release_ns, number = task->job.job + 1;

	output_job(sim, task, outcome);
	if (is_best_effort(task)) {
		/* A job of no length must not stop the clock. */
		release_ns = max_u64(sim->now_ns, release_ns + 1);
		job_await(sim, task, number, release_ns, release_ns);
		return;
	}
	release_ns += timing->period_ns;
	if (is_ptask(task) && outcome != LGPU_JOB_FINISHED) {
		job_stop(sim, task);
		return;
	}
	if (is_ptask(task)) {
		graph_make_output(sim, task);
		graph_await_job(sim, task, release_ns);
		return;
	}
	if (timing->jitter_ns)
		release_ns += draw(sim, task, DRAW_GAP) % (timing->jitter_ns + 1);
	job_await(sim, task, number, release_ns, release_ns + sim->params.release_ns);
}

void job_release(struct sim *sim, struct task *task)
{
	const struct lgpu_trace_job *job = &task->job;

	/* A backlog is not worked off after the end. */
	if (task->idle_ns >= sim->end_ns) {
		close_job(sim, task, LGPU_JOB_UNFINISHED);
		return;
	}
	if (task->timing->on_late == LGPU_LATE_SKIP && job->deadline_ns &&
	    sim->now_ns >= job->deadline_ns) {
		close_job(sim, task, LGPU_JOB_SKIPPED);
		return;
	}
	task->priority = job->deadline_ns ?: BEST_EFFORT_NS + job->release_ns;
	if (task->has_budget)
		budget_begin_job(sim, task);
	task->share = 1;
	if (task->work->variation > 0)
		task->share -= task->work->variation * 0x1p-53 *
			       (double)(draw(sim, task, DRAW_SHARE) >> 11);
	task->step = STEP_START;
	if (task->uses_gpu)
		locks_begin_job(sim, task);
	blocking_begin_job(sim, task);
	cpu_begin_job(sim, task);
}

static void spend_cpu(struct task *task, u64 burst_ns, enum step then)
{
	task->burst_ns = burst_ns;
	task->job.cpu_ns += burst_ns;
	task->hold_ns += burst_ns;
	task->step = then;
}

static void trace_work(struct sim *sim, const struct task *task, enum lgpu_event_type type,
		       u64 bytes)
{
	const struct operation *operation = &task->operation;

	for (u32 i = 0; i < operation->engine_count; i++) {
		struct lgpu_trace_event *event = trace(sim, task, type, bytes);

		if (!event)
			return;
		event->gpu = operation->gpus[i];
		event->engine = operation->engines[i];
		event->work = (u8)operation->purpose;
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

void job_begin_work(struct sim *sim, struct task *task)
{
	task->since_ns = sim->now_ns;
	trace_work(sim, task, LGPU_EVENT_SUBMIT, task->operation.bytes);
}

void job_end_work(struct sim *sim, struct task *task)
{
	*total_of(&task->job, task->operation.purpose) += sim->now_ns - task->since_ns;
	trace_work(sim, task, LGPU_EVENT_COMPLETE, 0);
	share_renew(sim, task);
}

/* The fast modes may have unlocked already, or keep the lock for the next chunk. */
static void complete(struct sim *sim, struct task *task)
{
	task->step = STEP_NEXT_OPERATION;
	job_end_work(sim, task);
	if (!task->request.locked)
		return;
	if (task->operation.is_pipelined && pipeline_keeps_lock(task)) {
		operation_plan_next(sim, task);
		task->step = STEP_SUBMIT;
	} else {
		locks_release_engines(sim, task);
	}
}

static void finish(struct sim *sim, struct task *task)
{
	task->job.finish_ns = task->finished_ns = sim->now_ns;
	if (task->has_budget)
		budget_end_job(task);
	trace(sim, task, LGPU_EVENT_JOB_FINISH, 0);
	cpu_end_job(sim, task);
	blocking_end_job(sim, task);
	close_job(sim, task, LGPU_JOB_FINISHED);
}

static bool spends_cpu_in_token(const struct sim *sim, const struct task *task)
{
	return task->uses_gpu && sim->params.flags & SIM_CPU_IN_TOKEN;
}

static void start(struct sim *sim, struct task *task)
{
	u64 cpu_ns = spends_cpu_in_token(sim, task) ? 0 : varied_ns(task, task->work->cpu_ns);

	task->job.start_ns = sim->now_ns;
	trace(sim, task, LGPU_EVENT_JOB_START, task->job.release_ns);
	if (is_ptask(task))
		graph_take_inputs(sim, task);
	if (task->has_budget) {
		task->budget.cpu_left_ns = cpu_ns;
		task->step = STEP_COMPUTE;
	} else {
		spend_cpu(task, cpu_ns, task->uses_gpu ? STEP_REQUEST_TOKEN : STEP_FINISH);
	}
}

/* In bursts that end where the library's watchdog looks at the job. */
static void compute(struct sim *sim, struct task *task)
{
	u64 *left_ns = &task->budget.cpu_left_ns;

	if (!*left_ns && !task->uses_gpu) {
		task->step = STEP_FINISH;
	} else if (!*left_ns) {
		if (budget_allows(sim, task, (struct gpusync_demand){ GPUSYNC_USE_TOKENS, 1 }))
			task->step = STEP_REQUEST_TOKEN;
	} else if (budget_allows(sim, task, GPUSYNC_NO_DEMAND)) {
		spend_cpu(task, min_u64(*left_ns, budget_burst_ns(task)), STEP_COMPUTE);
		*left_ns -= task->burst_ns;
	}
}

static enum step first_step_of_operation(const struct sim *sim)
{
	return sim->domain->arbitration == LGPU_GPUSYNC ? STEP_REQUEST_ENGINES : STEP_SUBMIT;
}

static void begin_hold(struct sim *sim, struct task *task)
{
	u64 cpu_ns = spends_cpu_in_token(sim, task) ? varied_ns(task, task->work->cpu_ns) : 0;

	locks_take_token(sim, task);
	share_follow_token(sim, task);
	task->hold_ns = 0;
	if (task->has_budget)
		budget_begin_hold(task);
	if (task->has_yielded) {
		task->has_yielded = false;
		spend_cpu(task, sim->params.lock_ns, first_step_of_operation(sim));
	} else {
		operation_begin_hold(task);
		spend_cpu(task, sim->params.lock_ns + cpu_ns, STEP_NEXT_OPERATION);
	}
}

void job_end_hold(struct sim *sim, struct task *task)
{
	if (task->has_budget)
		budget_end_hold(task);
	locks_release_token(sim, task);
	share_token_released(sim, task);
	task->step = STEP_FINISH;
}

void job_step(struct sim *sim, struct task *task)
{
	switch (task->step) {
	case STEP_START:
		start(sim, task);
		break;
	case STEP_COMPUTE:
		compute(sim, task);
		break;
	case STEP_REQUEST_TOKEN:
		if (share_throttles(sim, task))
			break;
		task->step = STEP_TOKEN_GRANTED;
		locks_request_token(sim, task);
		break;
	case STEP_TOKEN_GRANTED:
		begin_hold(sim, task);
		break;
	case STEP_NEXT_OPERATION:
		if (!operation_plan_next(sim, task))
			job_end_hold(sim, task);
		else if (!task->has_budget || budget_allows_operation(sim, task))
			task->step = first_step_of_operation(sim);
		break;
	case STEP_REQUEST_ENGINES:
		task->step = STEP_ENGINES_GRANTED;
		locks_request_engines(sim, task);
		break;
	case STEP_ENGINES_GRANTED:
		spend_cpu(task, sim->params.lock_ns,
			  locks_take_engines(sim, task) ? STEP_SUBMIT : STEP_REQUEST_ENGINES);
		break;
	case STEP_SUBMIT:
		task->step = STEP_COMPLETE;
		job_begin_work(sim, task);
		cpu_leave(sim, task, ENGINE_QUEUE);
		engine_submit(sim, task);
		break;
	case STEP_COMPLETE:
		complete(sim, task);
		break;
	case STEP_FINISH:
		finish(sim, task);
		break;
	}
}
