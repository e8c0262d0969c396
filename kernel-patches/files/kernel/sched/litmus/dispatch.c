// SPDX-License-Identifier: GPL-2.0-only
/*
 * How a CPU follows its link: the class's part of __schedule().
 *
 * A runnable task stays on the run queue where it last ran or woke, until the CPU that it is linked
 * to pulls it over. That CPU never waits for it. If the task is still running or on the move, the
 * CPU does other work, and is kicked again by put_prev_task_litmus() or enqueue_task_litmus().
 */
#include "class.h"

DEFINE_PER_CPU_SHARED_ALIGNED(struct litmus_cpu, litmus_cpus);

static void resched_this_cpu(void)
{
	lockdep_assert_irqs_disabled();

	set_tsk_need_resched(current);
	set_preempt_need_resched();
}

static void kicked(struct irq_work *work)
{
	litmus_stamp_message(LITMUS_TS_SEND_XCALL_END, smp_processor_id());
	litmus_stamp(LITMUS_TS_XCALL_START, current);
	resched_this_cpu();
	litmus_stamp(LITMUS_TS_XCALL_END, current);
}

void litmus_init_dispatch(struct litmus_cpu *cpu)
{
	cpu->kick = IRQ_WORK_INIT_HARD(kicked);
}

/*
 * Makes @cpu look at its link again. The caller holds @locked, and can take no other run queue.
 *
 * A CPU in __schedule() may drop its lock to balance, and clears the flag of resched_curr() after.
 * It then picks anew only for tasks on its own run queue. An interrupt waits until it is done.
 */
void litmus_kick(struct rq *locked, struct litmus_cpu *cpu)
{
	struct litmus_entity *link = READ_ONCE(cpu->link);

	if (cpu->id == smp_processor_id()) {
		/* Late in __schedule(), the flags would be those of the task on its way out. */
		if (this_rq()->curr == current)
			resched_this_cpu();
		else
			irq_work_queue(&cpu->kick);
	} else if (cpu->id == cpu_of(locked) &&
		   (!link || task_rq(litmus_task_of(link)) == locked)) {
		if (litmus_overheads_traced() && !cpu->resched_stamped) {
			cpu->resched_stamped = true;
			litmus_stamp_message(LITMUS_TS_SEND_RESCHED_START, cpu->id);
		}
		resched_curr(locked);
	} else {
		if (litmus_overheads_traced() && !irq_work_is_pending(&cpu->kick))
			litmus_stamp_message(LITMUS_TS_SEND_XCALL_START, cpu->id);
		irq_work_queue_on(&cpu->kick, cpu->id);
	}
}

/* Whether this CPU has to ask the class, even if its own run queue holds only fair tasks. */
bool litmus_wants_cpu(struct rq *rq)
{
	struct litmus_cpu *cpu = litmus_cpu(cpu_of(rq));

	return cpu->busy || READ_ONCE(cpu->link);
}

bool litmus_needs_tick(struct rq *rq)
{
	return litmus_cpu(cpu_of(rq))->nr_queued;
}

static bool is_queued_on(struct rq *rq, struct task_struct *p)
{
	if (task_rq(p) != rq)
		return false;
	smp_rmb(); /* pairs with __set_task_cpu(): a task on its way here reads as migrating */
	return task_on_rq_queued(p);
}

/* Fetches the linked task, and returns whether it is here. May drop @rq's lock. */
bool litmus_balance(struct rq *rq, struct rq_flags *rf)
{
	struct litmus_cpu *cpu = litmus_cpu(cpu_of(rq));
	struct litmus_entity *se = READ_ONCE(cpu->link);
	struct task_struct *p;
	struct rq *src;

	if (!se)
		return false;

	/* It was alive a moment ago, and interrupts are off: RCU keeps it from being freed. */
	p = litmus_task_of(se);
	src = task_rq(p);
	if (src == rq)
		return true;

	rq_unpin_lock(rq, rf);
	double_lock_balance(rq, src);
	/* With the task's run queue locked, the link proves that it is in the class and may come.
	 */
	if (is_queued_on(src, p) && READ_ONCE(cpu->link) == se && !task_on_cpu(src, p)) {
		deactivate_task(src, p, 0);
		set_task_cpu(p, cpu->id);
		activate_task(rq, p, 0);
	}
	double_unlock_balance(rq, src);
	rq_repin_lock(rq, rf);
	/* The enqueue may have given this CPU another link, and __schedule() forgets that kick. */
	if (READ_ONCE(cpu->link) != se)
		irq_work_queue(&cpu->kick);
	return task_rq(p) == rq;
}

struct task_struct *litmus_pick_task(struct rq *rq)
{
	struct litmus_cpu *cpu = litmus_cpu(cpu_of(rq));
	struct litmus_cluster *cluster;
	struct litmus_entity *se;
	bool delayed;

	if (!litmus_enabled() || !litmus_wants_cpu(rq))
		return NULL;

	cluster = READ_ONCE(cpu->cluster);
	guard(raw_spinlock)(&cluster->lock);
	se = cpu->link;
	delayed = cpu->running && cpu->running != se &&
		  litmus_delay_preemption(litmus_task_of(cpu->running)->litmus);
	if (delayed)
		se = cpu->running;
	else if (se && !is_queued_on(rq, litmus_task_of(se)))
		se = NULL;

	cpu->running = se;
	cpu->busy = se;
	litmus_event(.type = LITMUS_EV_SWITCH, .pid = se ? litmus_task_of(se)->pid : 0,
		     .c = cpu->id, .cluster = cluster->id, .flags = delayed ? LITMUS_EVF_NP : 0);
	return se ? litmus_task_of(se) : NULL;
}

/* Before the current task, of any class, is blocked. @voluntary: it has called schedule(). */
void litmus_schedule_begin(struct rq *rq, bool voluntary)
{
	struct litmus_cpu *cpu = litmus_cpu(cpu_of(rq));
	struct task_struct *prev = rq->curr;
	struct litmus_task *lt = prev->litmus;

	if (unlikely(cpu->resched_stamped)) {
		cpu->resched_stamped = false;
		litmus_stamp_message(LITMUS_TS_SEND_RESCHED_END, cpu->id);
	}
	if (is_idle_task(prev))
		return;

	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		lt->in_rtlock = READ_ONCE(prev->__state) & TASK_RTLOCK_WAIT;
	if (lt->home)
		update_curr_common(rq);
	if (cpu->in_job)
		litmus_sched_trace(switch_away, prev);
	if (!lt->home)
		return;

	if (voluntary && lt->completion != LITMUS_JOB_GOES_ON) {
		litmus_job_completes(rq, prev);
	} else if (litmus_overruns_in_kernel(prev)) {
		litmus_next_job(prev, true);
		litmus_requeue(rq, prev);
	} else {
		litmus_check_budget(prev);
	}
}

static void note_sleep(struct task_struct *p)
{
	struct litmus_task *lt = p->litmus;

	if (!READ_ONCE(lt->gpusync) || lt->asleep || lt->between_jobs || lt->in_rtlock)
		return;
	lt->asleep = true;
	gpusync_task_event(p, GPUSYNC_TASK_BLOCK);
}

/* The stop class takes the CPU without asking this one. */
static void note_stopped(struct litmus_cpu *cpu)
{
	struct litmus_cluster *cluster = READ_ONCE(cpu->cluster);

	guard(raw_spinlock)(&cluster->lock);
	litmus_event(.type = LITMUS_EV_SWITCH, .c = cpu->id, .cluster = cluster->id);
}

/* @p, of any class, is runnable again. */
void litmus_task_woken(struct task_struct *p)
{
	struct litmus_task *lt = p->litmus;

	if (!lt || !lt->asleep)
		return;
	lt->asleep = false;
	gpusync_task_event(p, GPUSYNC_TASK_WAKE);
}

/* @next, of any class, has been picked to follow the current task, which it may be. */
void litmus_schedule_end(struct rq *rq, struct task_struct *next)
{
	struct litmus_cpu *cpu = litmus_cpu(cpu_of(rq));
	struct task_struct *prev = rq->curr;

	if (!task_on_rq_queued(prev) || prev->se.sched_delayed)
		note_sleep(prev);

	if (cpu->busy && next->sched_class == &stop_sched_class)
		note_stopped(cpu);

	cpu->in_job = litmus_policy(next->policy);
	if (cpu->in_job)
		litmus_sched_trace(switch_to, next);
	litmus_arm_budget_timer(cpu, next);
}
