/* SPDX-License-Identifier: GPL-2.0-only */
/* The scheduler's insides. */
#ifndef _KERNEL_SCHED_LITMUS_CLASS_H
#define _KERNEL_SCHED_LITMUS_CLASS_H

#include <linux/mmu_context.h>
#include <linux/sched/clock.h>
#include <linux/sched/cputime.h>

#include "../sched.h"
#include "control.h"
#include "gpusync_hooks.h"
#include "hooks.h"
#include "trace.h"

/**
 * struct litmus_cluster - CPUs that share one ready queue
 * @lock: guards the rest, and the links of its CPUs and entities
 * @linked: the entities that are to run, lowest priority first
 * @ready: the others that may run on any CPU, highest first
 * @nr_pinned: the entities in the @pinned trees of its CPUs
 * @lowest_cpu: while no CPU is free, the one that a new job would take; a hint for wake-ups
 * @lowest_deadline: the deadline to beat there; likewise
 * @id: N of /proc/litmus/domains/N
 * @nr_cpus: the weight of @cpus
 * @free: the CPUs without a link
 * @cpus: constant while any task is in the class, as are @id and @nr_cpus
 */
struct litmus_cluster {
	raw_spinlock_t lock;
	struct rb_root_cached linked;
	struct rb_root_cached ready;
	unsigned int nr_pinned;
	int lowest_cpu;
	s64 lowest_deadline;
	unsigned int id;
	unsigned int nr_cpus;
	struct cpumask free;
	struct cpumask cpus;
};

/**
 * struct litmus_cpu - a CPU as the class sees it
 * @cluster: never NULL once the CPU has been in one, so that a late reader finds a lock to take
 * @link: what it is to run; under the cluster's lock
 * @pinned: unlinked entities that can run only here, highest first; under the cluster's lock
 * @running: what it last picked, while that is queued here; written under both locks
 * @id: the CPU's number
 * @nr_queued: tasks of the class on its run queue; under rq->lock, as are the flags
 * @busy: its last pick was a task of the class
 * @in_job: the schedule trace has it running a task in policy 7
 * @resched_stamped: the overhead trace has a request to reschedule on its way here
 * @kick: makes it reschedule, for those that do not hold its rq->lock
 * @budget_timer: fires when the running job's precise budget is spent
 */
struct litmus_cpu {
	struct litmus_cluster *cluster;
	struct litmus_entity *link;
	struct rb_root_cached pinned;
	struct litmus_entity *running;
	int id;
	unsigned int nr_queued;
	bool busy;
	bool in_job;
	bool resched_stamped;
	struct irq_work kick;
	struct hrtimer budget_timer;
};

DECLARE_PER_CPU_SHARED_ALIGNED(struct litmus_cpu, litmus_cpus);

static inline struct litmus_cpu *litmus_cpu(int cpu)
{
	return per_cpu_ptr(&litmus_cpus, cpu);
}

static inline struct task_struct *litmus_task_of(struct litmus_entity *se)
{
	return container_of(se, struct litmus_task, se)->task;
}

/* Equal in rank, and leading a guest to the same cluster. */
static inline bool litmus_prio_same(const struct litmus_prio *a, const struct litmus_prio *b)
{
	return a->deadline == b->deadline && a->rank == b->rank && a->pid == b->pid &&
	       a->cpu == b->cpu && a->level == b->level && a->inherited == b->inherited;
}

/* The fields b and flags of an event that carries @prio. */
static inline u64 litmus_event_tie(const struct litmus_prio *prio)
{
	return (u64)prio->rank << 32 | (u32)prio->pid;
}

static inline u16 litmus_event_flags(const struct litmus_prio *prio)
{
	return (prio->level == LITMUS_LEVEL_BOOSTED ? LITMUS_EVF_BOOSTED : 0) |
	       (prio->inherited ? LITMUS_EVF_INHERITED : 0);
}

/* Whether the task is in a non-preemptive section. If so, asks it to yield at the end. */
static inline bool litmus_delay_preemption(struct litmus_task *lt)
{
	if (!lt->home || !lt->ctrl || !lt->ctrl->sched.np.flag)
		return false;
	lt->ctrl->sched.np.preempt = 1;
	return true;
}

static inline void litmus_tell_gpusync(struct task_struct *p, enum gpusync_task_event event)
{
	if (READ_ONCE(p->litmus->gpusync))
		gpusync_task_event(p, event);
}

/* Unless noted, the caller holds @rq's lock, which is that of the task. */

/* cluster.c */
void litmus_compete(struct rq *rq, struct litmus_task *lt, struct litmus_cluster *cluster,
		    struct litmus_cpu *pinned) __attribute__((nonnull(3)));
void litmus_withdraw(struct rq *rq, struct litmus_task *lt, enum litmus_unready_reason reason);
int litmus_likely_cpu(struct litmus_cluster *cluster, const struct litmus_prio *prio, int prev);

/* dispatch.c */
void litmus_init_dispatch(struct litmus_cpu *cpu);
void litmus_kick(struct rq *locked, struct litmus_cpu *cpu);
struct task_struct *litmus_pick_task(struct rq *rq);

/* class.c */
void litmus_requeue(struct rq *rq, struct task_struct *p);

/* priority.c */
bool litmus_update_effective(struct litmus_task *lt);
struct litmus_prio litmus_effective(const struct litmus_task *lt); /* needs no lock */

/* job.c */
void litmus_init_jobs(struct litmus_task *lt);
void litmus_first_job(struct task_struct *p);
void litmus_next_job(struct task_struct *p, bool forced);
void litmus_job_blocks(struct task_struct *p);
void litmus_job_resumes(struct task_struct *p);
void litmus_job_completes(struct rq *rq, struct task_struct *p);
int litmus_end_job(enum litmus_completion how); /* by the task itself, with no lock held */

/* budget.c */
void litmus_init_budget_timer(struct litmus_cpu *cpu);
void litmus_init_budget(struct litmus_task *lt);
void litmus_check_budget(struct task_struct *p);
bool litmus_overruns_in_kernel(struct task_struct *p);
void litmus_arm_budget_timer(struct litmus_cpu *cpu, struct task_struct *p);

/* plugin.c */
extern atomic_t litmus_task_count;
bool litmus_enter_class(struct litmus_task *lt);
void litmus_leave_class(struct litmus_task *lt);

#endif /* _KERNEL_SCHED_LITMUS_CLASS_H */
