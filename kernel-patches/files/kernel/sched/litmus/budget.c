// SPDX-License-Identifier: GPL-2.0-only
/*
 * Budgets.
 *
 * A job that has spent its budget is ended on the task's way back to user space. Stopped anywhere
 * else, it could sit out its period holding a kernel lock. If it stays in the kernel for another
 * tick, the job ends all the same, and the task goes on with the next job's deadline.
 */
#include <linux/task_work.h>

#include "class.h"

/* A shorter timer could fire again and again before the task has run at all. */
#define MIN_BUDGET_TIMER_NS (10 * NSEC_PER_USEC)

static bool has_overrun_by(struct task_struct *p, u64 margin_ns)
{
	struct litmus_task *lt = p->litmus;

	return lt->home && lt->params.budget_policy != NO_ENFORCEMENT &&
	       litmus_job_runtime(p) >= lt->params.exec_cost + margin_ns;
}

static enum litmus_completion overrun_outcome(struct litmus_task *lt)
{
	guard(task_rq_lock)(current);

	if (has_overrun_by(current, 0))
		return litmus_delay_preemption(lt) ? LITMUS_JOB_GOES_ON : LITMUS_JOB_OVERRUN;
	/* The job has ended meanwhile, perhaps in the kernel and without a wait. */
	if (lt->home && lt->params.release_policy != TASK_EARLY)
		return LITMUS_JOB_AWAITED;
	return LITMUS_JOB_GOES_ON;
}

static void end_overrun(struct callback_head *work)
{
	struct litmus_task *lt = container_of(work, struct litmus_task, overrun_work);
	enum litmus_completion how = overrun_outcome(lt);

	if (how != LITMUS_JOB_GOES_ON)
		litmus_end_job(how);
	WRITE_ONCE(lt->overrun_queued, false);
}

void litmus_init_budget(struct litmus_task *lt)
{
	init_task_work(&lt->overrun_work, end_overrun);
}

/* @p is running, and its runtime is up to date. */
void litmus_check_budget(struct task_struct *p)
{
	struct litmus_task *lt = p->litmus;

	if (has_overrun_by(p, 0) && !READ_ONCE(lt->overrun_queued) && !fatal_signal_pending(p))
		lt->overrun_queued =
			!task_work_add(p, &lt->overrun_work, TWA_RESUME | TWAF_NO_ALLOC);
}

bool litmus_overruns_in_kernel(struct task_struct *p)
{
	struct litmus_task *lt = p->litmus;

	return READ_ONCE(lt->overrun_queued) && !lt->between_jobs && has_overrun_by(p, TICK_NSEC) &&
	       !(lt->ctrl && lt->ctrl->sched.np.flag);
}

/* On @cpu itself, where @p, of any class, runs or is about to. */
void litmus_arm_budget_timer(struct litmus_cpu *cpu, struct task_struct *p)
{
	if (litmus_policy(p->policy) && p->litmus->params.budget_policy == PRECISE_ENFORCEMENT) {
		s64 left_ns = p->litmus->params.exec_cost - litmus_job_runtime(p);

		if (left_ns > 0) {
			hrtimer_start(&cpu->budget_timer, max_t(s64, left_ns, MIN_BUDGET_TIMER_NS),
				      HRTIMER_MODE_REL_PINNED_HARD);
			return;
		}
	}
	if (hrtimer_is_queued(&cpu->budget_timer))
		hrtimer_try_to_cancel(&cpu->budget_timer);
}

static enum hrtimer_restart budget_timer_fired(struct hrtimer *timer)
{
	struct litmus_cpu *cpu = container_of(timer, struct litmus_cpu, budget_timer);
	struct rq *rq = cpu_rq(cpu->id);

	litmus_stamp_latency(LITMUS_TS_TIMER_LATENCY, ktime_get() - hrtimer_get_expires(timer));
	litmus_stamp(LITMUS_TS_SCHED_TIMER_START, current);
	scoped_guard(rq_lock, rq) {
		if (!litmus_policy(rq->curr->policy))
			break;
		update_rq_clock(rq);
		update_curr_common(rq);
		litmus_check_budget(rq->curr);
		/* Time spent in interrupts may not have been charged to the job. */
		litmus_arm_budget_timer(cpu, rq->curr);
	}
	litmus_stamp(LITMUS_TS_SCHED_TIMER_END, current);
	return HRTIMER_NORESTART;
}

void litmus_init_budget_timer(struct litmus_cpu *cpu)
{
	hrtimer_init(&cpu->budget_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	cpu->budget_timer.function = budget_timer_fired;
}
