// SPDX-License-Identifier: GPL-2.0-only
/*
 * The scheduling class: between the core's run queues and the clusters.
 *
 * A task competes in a cluster from its wake-up until it blocks or leaves the class. The dequeue
 * and enqueue around a migration or a change of attributes do not interrupt that.
 */
#include "class.h"

/* @p's present CPU if it is in both masks, else the first that is, else nr_cpu_ids or more. */
static unsigned int nearest_cpu(struct task_struct *p, const struct cpumask *among)
{
	unsigned int cpu = task_cpu(p);

	if (cpumask_test_cpu(cpu, p->cpus_ptr) && cpumask_test_cpu(cpu, among))
		return cpu;
	return cpumask_first_and(p->cpus_ptr, among);
}

/*
 * Where @p competes at @prio. A guest keeps its affinity: it goes to its lender's cluster only if
 * it may. A task that may not use all of its cluster is pinned to one CPU.
 */
static struct litmus_cluster *place(struct task_struct *p, const struct litmus_prio *prio,
				    struct litmus_cpu **pinned)
{
	struct litmus_cluster *cluster = p->litmus->home;
	unsigned int cpu = nr_cpu_ids;

	*pinned = NULL;
	if (likely(cluster && p->cpus_ptr == &p->cpus_mask))
		return cluster;

	if (!cluster && cpu_online(prio->cpu))
		cluster = litmus_cpu(prio->cpu)->cluster;
	if (cluster)
		cpu = nearest_cpu(p, &cluster->cpus);
	if (cpu >= nr_cpu_ids)
		cpu = nearest_cpu(p, cpu_online_mask);
	if (cpu >= nr_cpu_ids)
		cpu = cpumask_first(cpu_online_mask);

	cluster = litmus_cpu(cpu)->cluster;
	if (!cpumask_subset(&cluster->cpus, p->cpus_ptr))
		*pinned = litmus_cpu(cpu);
	return cluster;
}

/* Tells the cluster of a runnable task what has changed about it. */
void litmus_requeue(struct rq *rq, struct task_struct *p)
{
	struct litmus_task *lt = p->litmus;
	struct litmus_cpu *pinned;
	struct litmus_cluster *cluster = place(p, &lt->effective, &pinned);

	litmus_compete(rq, lt, cluster, pinned);

	/* It came into the class, or into another cluster, while it ran. */
	if (task_current(rq, p) && litmus_cpu(cpu_of(rq))->running != &lt->se)
		resched_curr(rq);
}

/*
 * The CPU that @p is linked to may have failed to pull it. It gave up under @rq's lock, so its link
 * is visible here. Whoever makes a later link does the kicking.
 */
static void offer(struct rq *rq, struct task_struct *p)
{
	struct litmus_cpu *cpu = READ_ONCE(p->litmus->se.link);

	if (cpu)
		litmus_kick(rq, cpu);
}

static void enqueue_task_litmus(struct rq *rq, struct task_struct *p, int flags)
{
	litmus_cpu(cpu_of(rq))->nr_queued++;
	add_nr_running(rq, 1);

	if (flags & ENQUEUE_WAKEUP)
		litmus_job_resumes(p);
	litmus_requeue(rq, p);
	if (task_on_rq_migrating(p))
		offer(rq, p);
}

static bool dequeue_task_litmus(struct rq *rq, struct task_struct *p, int flags)
{
	struct litmus_cpu *cpu = litmus_cpu(cpu_of(rq));
	struct litmus_task *lt = p->litmus;

	cpu->nr_queued--;
	sub_nr_running(rq, 1);

	if (flags & DEQUEUE_SLEEP) {
		litmus_job_blocks(p);
		litmus_withdraw(rq, lt,
				lt->between_jobs ? LITMUS_UNREADY_UNRELEASED :
						   LITMUS_UNREADY_BLOCKED);
	} else if (task_on_rq_migrating(p) && cpu->running == &lt->se) {
		/* The stop class has the CPU, which has not asked this one since. */
		guard(raw_spinlock)(&cpu->cluster->lock);
		cpu->running = NULL;
	}
	return true;
}

/* Ends a non-preemptive section. The job goes on. */
static void yield_task_litmus(struct rq *rq)
{
	struct control_page *ctrl = rq->curr->litmus->ctrl;

	if (ctrl)
		ctrl->sched.np.preempt = 0;
}

/* The cluster has kicked whichever CPU it chose. */
static void wakeup_preempt_litmus(struct rq *rq, struct task_struct *p, int flags) {}

static void update_curr_litmus(struct rq *rq)
{
	update_curr_common(rq);
}

static void put_prev_task_litmus(struct rq *rq, struct task_struct *p, struct task_struct *next)
{
	update_curr_common(rq);

	/* If it is linked here, only the stop class can be next, and this CPU picks again after. */
	if (next && READ_ONCE(p->litmus->se.link) != litmus_cpu(cpu_of(rq)))
		offer(rq, p);
}

static void set_next_task_litmus(struct rq *rq, struct task_struct *p, bool first)
{
	p->se.exec_start = rq_clock_task(rq);
}

static int select_task_rq_litmus(struct task_struct *p, int cpu, int flags)
{
	struct litmus_prio prio = litmus_effective(p->litmus);
	struct litmus_cluster *cluster;
	struct litmus_cpu *pinned;

	if (flags & WF_EXEC)
		return cpu;
	cluster = place(p, &prio, &pinned);
	return pinned ? pinned->id : litmus_likely_cpu(cluster, &prio, cpu);
}

static void task_tick_litmus(struct rq *rq, struct task_struct *p, int queued)
{
	update_curr_common(rq);
	litmus_check_budget(p);

	/* User space updates its non-preemptive flag without atomics, and may wipe out a request.
	 */
	if (READ_ONCE(p->litmus->se.link) != litmus_cpu(cpu_of(rq)) || litmus_overruns_in_kernel(p))
		resched_curr(rq);
}

/* Only a guest dies in the class. */
static void task_dead_litmus(struct task_struct *p)
{
	litmus_leave_class(p->litmus);
}

static void switched_from_litmus(struct rq *rq, struct task_struct *p)
{
	litmus_withdraw(rq, p->litmus, LITMUS_UNREADY_GONE);
	litmus_leave_class(p->litmus);
}

/* For these two, the enqueue has done all. */
static void switched_to_litmus(struct rq *rq, struct task_struct *p) {}

static void prio_changed_litmus(struct rq *rq, struct task_struct *p, int oldprio) {}

DEFINE_SCHED_CLASS(litmus) = {
	.enqueue_task = enqueue_task_litmus,
	.dequeue_task = dequeue_task_litmus,
	.yield_task = yield_task_litmus,
	.wakeup_preempt = wakeup_preempt_litmus,

	.pick_task = litmus_pick_task,
	.put_prev_task = put_prev_task_litmus,
	.set_next_task = set_next_task_litmus,

	.select_task_rq = select_task_rq_litmus,
	.set_cpus_allowed = set_cpus_allowed_common,

	.task_tick = task_tick_litmus,
	.task_dead = task_dead_litmus,
	.switched_from = switched_from_litmus,
	.switched_to = switched_to_litmus,
	.prio_changed = prio_changed_litmus,
	.update_curr = update_curr_litmus,
};
