// SPDX-License-Identifier: GPL-2.0-only
/*
 * Jobs and their releases.
 *
 * Between jobs a task sleeps, killably, and a release is a wake-up. The job ends inside the
 * schedule() that begins this sleep, so the task never competes with a job that is not yet due.
 */
#include "class.h"

static void publish_job(struct litmus_task *lt)
{
	if (!lt->ctrl || !lt->home)
		return;
	WRITE_ONCE(lt->ctrl->deadline, lt->job.deadline);
	WRITE_ONCE(lt->ctrl->release, lt->job.release);
	WRITE_ONCE(lt->ctrl->job_index, lt->job.number);
}

void litmus_set_control_page(struct control_page *page)
{
	guard(task_rq_lock)(current);
	WRITE_ONCE(current->litmus->ctrl, page);
	publish_job(current->litmus);
}

/* If @p is runnable, the caller requeues it. */
static void set_up_job(struct task_struct *p, lt_t release)
{
	struct litmus_task *lt = p->litmus;
	struct litmus_job *job = &lt->job;

	job->number++;
	job->release = min_t(lt_t, release, KTIME_MAX);
	job->deadline = job->release + lt->params.relative_deadline;
	job->runtime_base = p->se.sum_exec_runtime;
	publish_job(lt);
	litmus_update_effective(lt);

	litmus_event(.type = LITMUS_EV_JOB, .pid = p->pid, .a = job->deadline, .b = job->release,
		     .c = job->number, .cluster = lt->home->id);
	/* The tools take a job with a release for a measured one, and the first is only set-up. */
	if (job->number > 1)
		litmus_sched_trace(release, p);
	litmus_tell_gpusync(p, GPUSYNC_TASK_NEW_JOB);
}

void litmus_first_job(struct task_struct *p)
{
	p->litmus->job = (struct litmus_job){};
	set_up_job(p, ktime_get_ns());
}

void litmus_next_job(struct task_struct *p, bool forced)
{
	litmus_sched_trace(completion, p, forced);
	set_up_job(p, p->litmus->job.release + p->litmus->params.period);
}

/* Whether a sleep is one of the job's own, as opposed to the wait for a release or a spinlock. */
static bool job_suspends(const struct litmus_task *lt)
{
	return lt->home && !lt->between_jobs && !lt->in_rtlock;
}

void litmus_job_blocks(struct task_struct *p)
{
	if (litmus_key_on(&litmus_sched_trace_key) && job_suspends(p->litmus)) {
		p->litmus->job.suspended_at = ktime_get_ns();
		litmus_st_block(p);
	}
}

/* A sporadic task that wakes at or after its deadline starts a job. */
void litmus_job_resumes(struct task_struct *p)
{
	struct litmus_task *lt = p->litmus;
	lt_t now, target = lt->sleep_target;

	if (!job_suspends(lt))
		return;
	litmus_sched_trace(resume, p);
	if (lt->params.release_policy != TASK_SPORADIC || READ_ONCE(lt->keep_job))
		return;
	now = ktime_get_ns();
	if ((s64)(now - lt->job.deadline) < 0)
		return;

	litmus_sched_trace(sporadic_completion, p);
	/* A task that paces itself by absolute sleeps does not drift by its wake-up latency. */
	set_up_job(p,
		   target >= lt->job.release + lt->params.period && target <= now ? target : now);
}

void __litmus_sleep_until(ktime_t target)
{
	current->litmus->sleep_target = target;
}

static enum hrtimer_restart release_job(struct hrtimer *timer)
{
	struct litmus_task *lt = container_of(timer, struct litmus_task, release_timer);

	litmus_stamp_latency(LITMUS_TS_RELEASE_LATENCY, ktime_get() - hrtimer_get_expires(timer));
	litmus_stamp(LITMUS_TS_RELEASE_START, lt->task);
	WRITE_ONCE(lt->job.unreleased, false);
	wake_up_process(lt->task);
	litmus_stamp(LITMUS_TS_RELEASE_END, lt->task);
	return HRTIMER_NORESTART;
}

void litmus_init_jobs(struct litmus_task *lt)
{
	hrtimer_init(&lt->release_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_PINNED_HARD);
	lt->release_timer.function = release_job;
}

/* The scheduler's half of litmus_end_job(). It calls the sleep off if the next job is due. */
void litmus_job_completes(struct rq *rq, struct task_struct *p)
{
	struct litmus_task *lt = p->litmus;
	enum litmus_completion how = lt->completion;
	bool may_wait = lt->params.release_policy != TASK_EARLY || how == LITMUS_JOB_DONE_UNTIL ||
			how == LITMUS_JOB_AWAITED;

	lt->completion = LITMUS_JOB_GOES_ON;
	if (how == LITMUS_JOB_DONE_AT || how == LITMUS_JOB_DONE_UNTIL) {
		litmus_sched_trace(completion, p, false);
		set_up_job(p, lt->next_release);
	} else if (how != LITMUS_JOB_AWAITED) {
		litmus_next_job(p, how == LITMUS_JOB_OVERRUN);
	}

	lt->job.unreleased = may_wait && lt->job.release > ktime_get_ns();
	if (lt->job.unreleased) {
		hrtimer_start(&lt->release_timer, lt->job.release, HRTIMER_MODE_ABS_PINNED_HARD);
	} else {
		__set_current_state(TASK_RUNNING);
		litmus_requeue(rq, p);
	}
}

/* Ends the current job as @how says, and returns when the next one runs. */
int litmus_end_job(enum litmus_completion how)
{
	struct litmus_task *lt = current->litmus;

	if (!READ_ONCE(lt->home))
		return litmus_refuse(-EINVAL, "only a task in policy 7 has jobs");

	WRITE_ONCE(lt->between_jobs, true);
	do {
		/* Its barrier pairs with the one in litmus_policy_left(). */
		set_current_state(TASK_KILLABLE | TASK_NOLOAD | TASK_FREEZABLE);
		if (!READ_ONCE(lt->home))
			break;
		lt->completion = how;
		schedule();
		hrtimer_cancel(&lt->release_timer);
		how = LITMUS_JOB_AWAITED;
	} while (READ_ONCE(lt->job.unreleased) && !fatal_signal_pending(current));
	__set_current_state(TASK_RUNNING);
	lt->completion = LITMUS_JOB_GOES_ON;
	WRITE_ONCE(lt->between_jobs, false);
	return 0;
}

int litmus_complete_job(void)
{
	return litmus_end_job(LITMUS_JOB_DONE);
}

int litmus_complete_job_at(lt_t release)
{
	current->litmus->next_release = release;
	return litmus_end_job(LITMUS_JOB_DONE_AT);
}

int litmus_complete_job_until(lt_t release)
{
	current->litmus->next_release = release;
	return litmus_end_job(LITMUS_JOB_DONE_UNTIL);
}

int litmus_wait_for_job(u32 number)
{
	struct litmus_task *lt = current->litmus;
	int err = 0;

	if (!READ_ONCE(lt->home))
		return litmus_refuse(-EINVAL, "only a task in policy 7 can wait for a job");
	while (!err && (u32)READ_ONCE(lt->job.number) < number)
		err = fatal_signal_pending(current) ? -EINTR : litmus_complete_job();
	return err;
}
