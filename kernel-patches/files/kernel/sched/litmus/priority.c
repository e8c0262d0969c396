// SPDX-License-Identifier: GPL-2.0-only
/* Effective priorities: what tasks inherit from the locking protocols and through rt_mutexes. */
#include <linux/moduleparam.h>
#include <linux/sched/rt.h>
#include <uapi/linux/sched/types.h>

#include "class.h"

#ifdef CONFIG_LITMUS_DEBUG
#undef MODULE_PARAM_PREFIX
#define MODULE_PARAM_PREFIX "litmus."
static bool inheritance = true;
module_param(inheritance, bool, 0644);
#else
static const bool inheritance = true;
#endif

static struct litmus_prio base_prio(const struct litmus_task *lt)
{
	if (!lt->home)
		return LITMUS_PRIO_NONE;
	return (struct litmus_prio){
		.deadline = lt->job.deadline,
		.rank = lt->rank,
		.pid = lt->task->pid,
		.cpu = cpumask_first(&lt->home->cpus),
		.level = LITMUS_LEVEL_EDF,
	};
}

/* The highest of @prio and what @lt inherits, were it in @policy. */
static struct litmus_prio with_inherited(const struct litmus_task *lt, int policy,
					 struct litmus_prio prio)
{
	if (!inheritance || dl_policy(policy))
		return prio;
	for (int source = 0; source < LITMUS_NR_SOURCES; source++) {
		if (source == LITMUS_FROM_FMLP && !litmus_policy(policy))
			continue;
		if (litmus_prio_higher(&lt->inherited[source], &prio))
			prio = lt->inherited[source];
	}
	return prio;
}

/* Returns whether it has changed. If the task is runnable, the caller requeues it. */
bool litmus_update_effective(struct litmus_task *lt)
{
	struct litmus_prio prio = with_inherited(lt, lt->task->policy, base_prio(lt));

	if (litmus_prio_same(&prio, &lt->effective))
		return false;
	raw_write_seqcount_begin(&lt->effective_seq);
	lt->effective = prio;
	raw_write_seqcount_end(&lt->effective_seq);
	return true;
}

struct litmus_prio litmus_effective(const struct litmus_task *lt)
{
	struct litmus_prio prio;
	unsigned int seq;

	do {
		seq = raw_read_seqcount_begin(&lt->effective_seq);
		prio = lt->effective;
	} while (read_seqcount_retry(&lt->effective_seq, seq));
	return prio;
}

/* Sorts the waiters of an rt_mutex. The time of a boost lies in the past, so it sorts early too. */
u64 litmus_effective_deadline(struct task_struct *p)
{
	return litmus_effective(p->litmus).deadline;
}

static void set_inherited(struct litmus_task *lt, enum litmus_source source,
			  struct litmus_prio prio)
{
	lockdep_assert_held(&lt->task->pi_lock);

	if (prio.level)
		prio.inherited = true;
	else
		prio = LITMUS_PRIO_NONE;
	if (litmus_prio_same(&prio, &lt->inherited[source]))
		return;
	lt->inherited[source] = prio;
	litmus_event(.type = LITMUS_EV_INHERIT, .pid = lt->task->pid, .a = prio.deadline,
		     .b = litmus_event_tie(&prio), .c = source, .flags = litmus_event_flags(&prio),
		     .cluster = lt->home ? lt->home->id : LITMUS_EVENT_NO_CLUSTER);
}

bool litmus_pi_involved(struct task_struct *p, struct task_struct *pi_task)
{
	if (is_idle_task(p) || p->sched_class == &stop_sched_class)
		return false;
	return task_on_litmus(p) || (pi_task && task_on_litmus(pi_task)) ||
	       p->litmus->effective.level || p->litmus->inherited[LITMUS_FROM_RT_MUTEX].level;
}

/* Takes over the priority of @p's top waiter. If this returns true, @p must end up in the class. */
bool litmus_pi_update(struct task_struct *p)
{
	struct task_struct *waiter = p->pi_top_task;
	struct litmus_task *lt = p->litmus;

	set_inherited(lt, LITMUS_FROM_RT_MUTEX,
		      waiter && task_on_litmus(waiter) ? litmus_effective(waiter->litmus) :
							 LITMUS_PRIO_NONE);
	litmus_update_effective(lt);
	return lt->effective.level && READ_ONCE(p->__state) != TASK_DEAD && litmus_enter_class(lt);
}

/* Whether @p is a guest once it takes up @policy. If so, it must end up in the class. */
bool litmus_takes_guest(struct task_struct *p, int policy, const struct sched_attr *attr)
{
	if (attr->sched_flags & SCHED_FLAG_KEEP_PARAMS)
		return task_on_litmus(p);
	return !is_idle_task(p) && with_inherited(p->litmus, policy, LITMUS_PRIO_NONE).level &&
	       READ_ONCE(p->__state) != TASK_DEAD && litmus_enter_class(p->litmus);
}

static int walk_chain(void *arg)
{
	struct task_struct *p = arg;

	scoped_guard(raw_spinlock_irq, &p->pi_lock)
		p->litmus->chain_stale = false;
	rt_mutex_adjust_pi(p);
	put_task_struct(p);
	return 0;
}

/*
 * Acts on a change to what @p's priority is made of, and drops the locks of task_rq_lock().
 *
 * If @p waits for an rt_mutex, the owner must follow. That walk needs interrupts on, which the
 * caller may not have, and must not wait behind any job. So this CPU's stopper does it.
 */
static void apply_and_unlock(struct rq *rq, struct task_struct *p, struct rq_flags *rf)
{
	struct litmus_task *lt = p->litmus;
	bool changed = litmus_update_effective(lt);
	bool in_class = p->sched_class == &litmus_sched_class;
	bool belongs = lt->effective.level, walk;

	if (changed && in_class && belongs && task_on_rq_queued(p))
		litmus_requeue(rq, p);
	__task_rq_unlock(rq, rf);

	if (in_class != belongs && READ_ONCE(p->__state) != TASK_DEAD)
		rt_mutex_setprio(p, p->pi_top_task);

	walk = changed && p->pi_blocked_on && !lt->chain_stale;
	if (walk)
		lt->chain_stale = true;
	raw_spin_unlock(&p->pi_lock);

	if (walk)
		stop_one_cpu_nowait(smp_processor_id(), walk_chain, get_task_struct(p),
				    &lt->chain_work);
	local_irq_restore(rf->flags);
}

void litmus_inherit(struct task_struct *p, enum litmus_source source, struct litmus_prio prio)
{
	struct rq_flags rf;
	struct rq *rq;

	guard(preempt)();
	rq = task_rq_lock(p, &rf);
	set_inherited(p->litmus, source, prio);
	apply_and_unlock(rq, p, &rf);
}

void litmus_set_rank(struct task_struct *p, u32 rank)
{
	struct rq_flags rf;
	struct rq *rq;

	guard(preempt)();
	rq = task_rq_lock(p, &rf);
	p->litmus->rank = rank;
	apply_and_unlock(rq, p, &rf);
}

bool litmus_task_info(struct task_struct *p, struct litmus_task_info *info)
{
	struct litmus_task *lt = p->litmus;

	CLASS(task_rq_lock, locked)(p);

	*info = (struct litmus_task_info){};
	if (p->sched_class == &litmus_sched_class)
		info->effective = lt->effective;
	if (!lt->home)
		return false;

	if (task_current(locked.rq, p) && task_on_rq_queued(p)) {
		update_rq_clock(locked.rq);
		update_curr_common(locked.rq);
	}
	info->base = base_prio(lt);
	info->job = lt->job.number;
	info->job_runtime_ns = litmus_job_runtime(p);
	info->cluster = lt->home->id;
	info->cluster_cpus = lt->home->nr_cpus;
	return true;
}
