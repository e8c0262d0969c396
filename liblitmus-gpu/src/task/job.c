// SPDX-License-Identifier: MIT
/* Releasing a task's jobs, and keeping their records. */
#include "task/task.h"

#define CREATOR_CHECK_NS (200 * NS_PER_MS)

static void count(_Atomic uint64_t *counter)
{
	store_relaxed(counter, load_relaxed(counter) + 1);
}

/* Pairs with finish_task(), which must never see one job's number with another's release. */
static void set_open_job(struct slot *slot, uint64_t job, uint64_t release_ns)
{
	store_release(&slot->open_release_ns, 0);
	store_release(&slot->open_job, job);
	store_release(&slot->open_release_ns, release_ns);
}

/* Writes the job's record, and opens the next. */
static void close_job(struct lgpu_task *task)
{
	struct slot *slot = task->member.slot;
	bool is_known = slot->task.period_ns && !load_relaxed(&slot->event_driven);

	trace_job(&task->member.tracer, &task->job);
	set_open_job(slot, task->job.job + 1,
		     is_known ? next_release_ns(&slot->task, task->job.job, task->job.release_ns) :
				0);
}

static int move_on(struct lgpu_task *task)
{
	close_job(task);
	lookahead_end_job(task);
	task->phase = TASK_BETWEEN_JOBS;
	return backend_job_end(&task->member);
}

int job_finish_at(struct lgpu_task *task, uint64_t finish_ns)
{
	struct lgpu_trace_job *job = &task->job;
	struct member *member = &task->member;

	job->finish_ns = finish_ns;
	store_relaxed(&member->slot->finished_ns, finish_ns);
	if (task->budget.applies)
		budget_end_job(task);
	if (is_tracing(&member->tracer)) {
		uint64_t waits_ns = job->token_wait_ns + job->engine_wait_ns + job->copy_in_ns +
				    job->execute_ns + job->copy_out_ns + job->migration_ns;

		/* Going to sleep and waking cost CPU time too, which is part of the waits. */
		job->cpu_ns = min_u64(task_usage(task).cpu_ns - task->job_cpu_ns,
				      sub_saturating(job->finish_ns - job->start_ns, waits_ns));
	}
	trace_event(&member->tracer, LGPU_EVENT_JOB_FINISH, job->finish_ns, ABOUT_NOTHING, 0);
	count(&member->slot->jobs);
	if (job->deadline_ns && job->finish_ns > job->deadline_ns)
		count(&member->slot->misses);
	return move_on(task);
}

void job_end_last(struct lgpu_task *task)
{
	if (!task->has_failed) {
		job_finish(task);
		return;
	}
	if (task->budget.applies)
		budget_end_job(task);
	trace_event(&task->member.tracer, LGPU_EVENT_JOB_FINISH, now_ns(), ABOUT_NOTHING, 0);
	task->job = job_record(task_params(task), task->job.job, task->job.release_ns,
			       LGPU_JOB_UNFINISHED);
	move_on(task);
}

static int job_begin(struct lgpu_task *task)
{
	struct lgpu_trace_job *job = &task->job;
	struct member *member = &task->member;
	int err;

	member->tracer.job = (uint32_t)job->job;
	err = backend_job_begin(member, job->deadline_ns ?: job->release_ns);
	if (err)
		return err;
	job->start_ns = now_ns();
	lookahead_post(task, job->start_ns);
	trace_event(&member->tracer, LGPU_EVENT_JOB_START, job->start_ns, ABOUT_NOTHING,
		    job->release_ns);
	if (is_tracing(&member->tracer))
		task->job_cpu_ns = task_usage(task).cpu_ns;
	task->phase = TASK_IN_JOB;
	task->has_failed = false;
	return task->budget.applies ? budget_begin_job(task) : 0;
}

/* Until the run has a time 0, or ends before it has begun. */
static int wait_for_start(struct lgpu_task *task)
{
	struct shared *shared = task->domain->shared;
	int err = 0;

	while (!err) {
		uint32_t changes = atomic_load(&shared->run_changes);
		uint64_t time_ns = now_ns();

		if (atomic_load(&shared->start_ns) || time_ns >= atomic_load(&shared->end_ns) ||
		    !segment_creator_lives(&task->domain->segment))
			break;
		err = futex_wait_interruptible(&shared->run_changes, changes,
					       time_ns + CREATOR_CHECK_NS, &task->member.interrupt,
					       task->ready_ns);
	}
	return err;
}

/* A task that comes late to a running domain keeps its phase, and owes no earlier jobs. */
static uint64_t first_release_ns(const struct lgpu_task *task, uint64_t start_ns, uint64_t ready_ns)
{
	const struct lgpu_trace_task *params = task_params(task);
	uint64_t release_ns = start_ns + params->phase_ns;

	if (task->platform->info.flags & LGPU_DOMAIN_FREE_RUNNING)
		return ready_ns + params->phase_ns;
	if (release_ns >= ready_ns)
		return release_ns;
	if (params->release != LGPU_PERIODIC)
		return ready_ns;
	return release_ns + align_up(ready_ns - release_ns, params->period_ns);
}

/* LGPU_STOP if the run ends first. */
static int await_release(struct lgpu_task *task, uint64_t release_ns)
{
	struct shared *shared = task->domain->shared;
	uint64_t wake_ns = release_ns, since_ns = 0;
	int err = 0;

	if (task_params(task)->release == LGPU_PERIODIC) {
		lookahead_post(task, release_ns);
		wake_ns -= lookahead_early_ns(task, release_ns);
	}
	while (!err) {
		uint32_t changes = atomic_load(&shared->run_changes); /* pairs with announce() */
		uint64_t end_ns = atomic_load(&shared->end_ns), time_ns = now_ns();

		if (release_ns >= end_ns)
			return LGPU_STOP;
		if (time_ns >= release_ns)
			break;
		since_ns = since_ns ?: time_ns;
		if (time_ns < wake_ns)
			err = futex_wait_interruptible(&shared->run_changes, changes, wake_ns,
						       &task->member.interrupt, since_ns);
		else
			cpu_relax();
	}
	return err;
}

/* A program that stops frees its GPU memory, and that stalls a card's other users for a while. */
static int end_run(struct lgpu_task *task)
{
	task->phase = TASK_RUN_OVER;
	store_relaxed(&task->member.slot->run_over, true);
	thread_leave_real_time(&task->before);
	if (!atomic_load(&task->domain->shared->start_ns))
		return LGPU_STOP;
	return wait_for_last_jobs(task->domain, &task->member.interrupt) ?: LGPU_STOP;
}

/* As late as this, since a warm-up may have started some. On posix they have a fixed rank. */
static int register_helpers(struct lgpu_task *task)
{
	struct helpers helpers = { 0 };

	if (!task->member.on_litmus || !task->queue)
		return 0;
	task->ops->find_helpers(task->queue, task->gpus, &helpers);
	return litmus_add_helpers(&task->member, &helpers);
}

static int report_ready(struct lgpu_task *task)
{
	int err = thread_become_ready(task) ?: register_helpers(task) ?: budget_start(task);

	err = err ?: backend_ready(&task->member);
	if (err)
		return err;
	task->phase = TASK_BEFORE_START;
	task->ready_ns = now_ns();
	store_release(&task->member.slot->state, LGPU_TASK_READY);
	return 0;
}

/* Sets the first job's release, unless it returns LGPU_STOP or an error. */
static int become_ready(struct lgpu_task *task)
{
	int err = task->phase == TASK_SETTING_UP ? report_ready(task) : 0;
	uint64_t start_ns;

	err = err ?: wait_for_start(task);
	if (err)
		return err;
	start_ns = atomic_load(&task->domain->shared->start_ns);
	if (!start_ns)
		return end_run(task);
	task->phase = TASK_BETWEEN_JOBS;
	task->owed_release_ns = first_release_ns(task, start_ns, task->ready_ns);
	return 0;
}

static uint64_t following_release_ns(const struct lgpu_task *task)
{
	if (is_best_effort(task))
		return now_ns();
	return next_release_ns(task_params(task), task->job.job, task->job.release_ns);
}

/* Harmless to repeat after an interrupt, although to the kernel each release is a new job. */
static int await_job(struct lgpu_task *task, uint64_t release_ns)
{
	int err = 0;

	store_release(&task->member.slot->open_release_ns, release_ns);
	if (release_ns != task->expected_ns)
		err = backend_job_expect(&task->member, release_ns);
	if (err)
		return err;
	task->expected_ns = release_ns;
	/* A backlog is not worked off after the end. */
	if (now_ns() >= atomic_load(&task->domain->shared->end_ns))
		return LGPU_STOP;
	return await_release(task, release_ns);
}

int wait_for_job(struct lgpu_task *task, uint64_t arrival_ns)
{
	struct slot *slot = task->member.slot;
	int err = 0;

	if (task->phase == TASK_RUN_OVER)
		return LGPU_STOP;
	store_relaxed(&slot->event_driven, arrival_ns != 0);
	if (task->phase == TASK_IN_JOB)
		err = job_finish(task);
	if (task->phase <= TASK_BEFORE_START)
		err = become_ready(task);
	else if (task->owed_release_ns && is_best_effort(task))
		arrival_ns = now_ns(); /* it may have been ready for long */
	if (err)
		return err;

	for (;; arrival_ns = 0) {
		uint64_t job = load_relaxed(&slot->open_job), release_ns;

		task->owed_release_ns = task->owed_release_ns ?: following_release_ns(task);
		release_ns = max_u64(task->owed_release_ns, arrival_ns);
		err = await_job(task, release_ns);
		if (err)
			return err == LGPU_STOP ? end_run(task) : err;
		task->owed_release_ns = task->expected_ns = 0;
		task->job = job_record(&slot->task, job, release_ns, LGPU_JOB_FINISHED);
		if (slot->task.on_late == LGPU_LATE_RUN || !task->job.deadline_ns ||
		    now_ns() < task->job.deadline_ns)
			return job_begin(task);
		task->job.outcome = LGPU_JOB_SKIPPED;
		count(&slot->skipped);
		close_job(task);
	}
}

int lgpu_task_ready(lgpu_task *task)
{
	int err = check_thread(task) ?: require(task->phase <= TASK_BEFORE_START, LGPU_ERELEASED);

	err = err ?: become_ready(task);
	if (err)
		return err;
	if (lgpu_domain_is_over(task->domain))
		return end_run(task);
	err = await_release(task, atomic_load(&task->domain->shared->start_ns));
	return err == LGPU_STOP ? end_run(task) : err;
}

int lgpu_job_wait(lgpu_task *task)
{
	return check_no_token(task) ?: wait_for_job(task, 0);
}

int lgpu_job_wait_until(lgpu_task *task, uint64_t arrival_ns)
{
	int err = check_no_token(task);

	if (!err && task_params(task)->release != LGPU_SPORADIC)
		return fail(EINVAL, "only a sporadic task chooses when its jobs arrive");
	return err ?: wait_for_job(task, max_u64(arrival_ns, 1));
}

int lgpu_job_finish(lgpu_task *task)
{
	int err = check_no_token(task) ?: require(task->phase == TASK_IN_JOB, LGPU_ENOJOB);

	return err ?: job_finish(task);
}
