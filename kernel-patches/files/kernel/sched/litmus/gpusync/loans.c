// SPDX-License-Identifier: GPL-2.0-only
/*
 * Lending priorities to threads: to members that inherit, and to their helpers.
 *
 * One thread may help many members, even of different objects, as the threads of a GPU's runtime
 * serve a whole process. So a thread has a list of loans, and the scheduler is given the best.
 */
#include <linux/capability.h>
#include <linux/kthread.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "host.h"

static bool is_same(const struct litmus_prio *a, const struct litmus_prio *b)
{
	return !litmus_prio_higher(a, b) && !litmus_prio_higher(b, a) && a->cpu == b->cpu;
}

static struct litmus_prio best_loan(const struct gpusync_thread *heir)
{
	struct litmus_prio best = LITMUS_PRIO_NONE;
	const struct gpusync_loan *loan;

	list_for_each_entry(loan, &heir->loans, link)
		if (litmus_prio_higher(&loan->prio, &best))
			best = loan->prio;
	return best;
}

static void set_loan(struct gpusync_loan *loan, struct litmus_prio prio)
{
	struct gpusync_thread *heir = loan->heir;

	if (is_same(&prio, &loan->prio))
		return;

	raw_spin_lock(&heir->loans_lock);
	if (loan->prio.level)
		list_del(&loan->link);
	loan->prio = prio;
	if (loan->prio.level)
		list_add(&loan->link, &heir->loans);
	litmus_inherit(heir->task, LITMUS_FROM_LENDER, best_loan(heir));
	raw_spin_unlock(&heir->loans_lock);
}

static bool needs_helper(struct gpusync_member *member, const struct gpusync_helper *helper)
{
	const struct gpusync *gs = &member->object->core;

	if (!gpusync_holds_token(gs, member->id) || gpusync_waits_for_engine(gs, member->id))
		return false;
	if (helper->gpu == GPUSYNC_NONE)
		return READ_ONCE(thread_of(member)->asleep_since_ns);
	return helper->gpu == gpusync_gpu_of(gs, member->id);
}

/* Gives @member its effective priority, and its helpers too while it needs them. */
void gpusync_lend(struct gpusync_member *member)
{
	const struct gpusync_member *source = member->object->members[member->source];
	struct litmus_prio inherited = source == member ? LITMUS_PRIO_NONE : source->base;
	struct gpusync_helper *helper;

	lockdep_assert_held(&member->object->lock);

	if (!is_same(&inherited, &member->inherited)) {
		member->inherited = inherited;
		litmus_inherit(task_of_member(member), LITMUS_FROM_GPUSYNC, inherited);
	}
	list_for_each_entry(helper, &member->helpers, link)
		set_loan(&helper->loan,
			 needs_helper(member, helper) ? source->base : LITMUS_PRIO_NONE);
}

static struct gpusync_helper *find_helper(const struct gpusync_member *member,
					  const struct litmus_gpusync_helper *which)
{
	struct gpusync_helper *helper;

	list_for_each_entry(helper, &member->helpers, link)
		if (helper->tid == which->tid && helper->gpu == which->gpu)
			return helper;
	return NULL;
}

static int check_helper(struct task_struct *p)
{
	if (p == current)
		return litmus_refuse(-EINVAL, "a thread cannot be its own helper");
	if (p->flags & PF_KTHREAD && !capable(CAP_SYS_NICE))
		return litmus_refuse(-EPERM, "a kernel thread as a helper needs CAP_SYS_NICE");
	/* It would be moved to the cluster of the task that it helps. */
	if (p->flags & PF_WQ_WORKER || (p->flags & PF_KTHREAD && kthread_is_per_cpu(p)))
		return litmus_refuse(-EINVAL, "a worker or a per-CPU thread cannot be a helper");
	return litmus_check_may_change(p);
}

int gpusync_helper_add(struct gpusync_member *member, const struct litmus_gpusync_helper *which)
{
	struct gpusync_object *object = member->object;
	struct gpusync_helper *helper;
	struct gpusync_thread *heir;
	struct task_struct *p;
	int err;

	if (which->gpu != GPUSYNC_NONE && which->gpu >= object->config.params.gpus)
		return litmus_refuse(-EINVAL, "a helper's GPU %u does not exist", which->gpu);
	if (find_helper(member, which))
		return litmus_refuse(-EEXIST, "thread %d is a helper already", which->tid);
	if (member->nr_helpers == LITMUS_GPUSYNC_MAX_HELPERS)
		return litmus_refuse(-ENOSPC, "a member has %d helpers at most",
				     LITMUS_GPUSYNC_MAX_HELPERS);
	p = find_get_task_by_vpid(which->tid);
	if (!p)
		return litmus_refuse(-ESRCH, "there is no thread %d to be a helper", which->tid);
	err = check_helper(p);
	if (err)
		goto put_task;

	heir = gpusync_thread_get(p);
	helper = heir ? kzalloc(sizeof(*helper), GFP_KERNEL_ACCOUNT) : NULL;
	if (!helper) {
		err = -ENOMEM;
		goto put_task;
	}
	helper->tid = which->tid;
	helper->gpu = which->gpu;
	helper->loan.heir = heir;

	raw_spin_lock_irq(&object->lock);
	list_add_tail(&helper->link, &member->helpers);
	WRITE_ONCE(member->nr_helpers, member->nr_helpers + 1);
	gpusync_lend(member);
	raw_spin_unlock_irq(&object->lock);
	return 0;

put_task:
	put_task_struct(p);
	return err;
}

static void remove_helper(struct gpusync_member *member, struct gpusync_helper *helper)
{
	scoped_guard(raw_spinlock_irq, &member->object->lock) {
		set_loan(&helper->loan, LITMUS_PRIO_NONE);
		list_del(&helper->link);
		WRITE_ONCE(member->nr_helpers, member->nr_helpers - 1);
	}
	put_task_struct(helper->loan.heir->task);
	kfree(helper);
}

int gpusync_helper_remove(struct gpusync_member *member, const struct litmus_gpusync_helper *which)
{
	struct gpusync_helper *helper = find_helper(member, which);

	if (!helper)
		return litmus_refuse(-ENOENT, "thread %d is not a helper", which->tid);
	remove_helper(member, helper);
	return 0;
}

void gpusync_helpers_remove_all(struct gpusync_member *member)
{
	struct gpusync_helper *helper, *next;

	list_for_each_entry_safe(helper, next, &member->helpers, link)
		remove_helper(member, helper);
}
