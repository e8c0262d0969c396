// SPDX-License-Identifier: GPL-2.0-only
/* Fork, exec and exit, for tasks of every policy. */
#include <linux/slab.h>
#include <uapi/linux/sched/types.h>

#include "class.h"
#include "object.h"

/* The child of a task in policy 7 is an ordinary one. Any other gets its parent's parameters. */
static void inherit_from_parent(struct task_struct *p)
{
	struct litmus_task *parent = current->litmus;

	guard(raw_spinlock_irqsave)(&current->pi_lock);
	if (litmus_policy(p->policy)) {
		p->sched_reset_on_fork = 1;
		cpumask_copy(&p->cpus_mask, to_cpumask(parent->saved_affinity));
		p->nr_cpus_allowed = cpumask_weight(&p->cpus_mask);
	} else if (parent) {
		p->litmus->params = parent->params;
	}
}

int __litmus_fork(struct task_struct *p)
{
	struct litmus_task *lt = kzalloc(sizeof(*lt) + cpumask_size(), GFP_KERNEL_ACCOUNT);

	p->litmus = lt;
	if (!lt)
		return -ENOMEM;
	lt->task = p;
	lt->rank = LITMUS_NO_RANK;
	seqcount_init(&lt->effective_seq);
	litmus_init_jobs(lt);
	litmus_init_budget(lt);
	inherit_from_parent(p);
	return 0;
}

void __litmus_exec(void)
{
	if (READ_ONCE(current->litmus->gpusync))
		gpusync_task_exec();
	litmus_ctrl_exec();
}

/* A task that a signal kills comes here twice: ahead of any core dump, and in do_exit(). */
void __litmus_exit(void)
{
	struct litmus_task *lt = current->litmus;
	bool admitted;

	if (READ_ONCE(lt->gpusync))
		gpusync_task_exit();
	litmus_od_close_all();

	/* Once PF_EXITING is set, an admission has either happened by now or will be refused. */
	scoped_guard(raw_spinlock_irq, &current->pi_lock)
		admitted = lt->home;
	if (admitted)
		sched_set_normal(current, task_nice(current));
}

void __litmus_free(struct task_struct *p)
{
	struct litmus_task *lt = p->litmus;

	if (!lt)
		return;
	if (lt->gpusync)
		gpusync_task_free(lt->gpusync);
	litmus_ctrl_free(lt);
	kfree(lt);
}
