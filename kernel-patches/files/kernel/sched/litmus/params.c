// SPDX-License-Identifier: GPL-2.0-only
/* A thread's real-time parameters, which are set ahead of its admission. */
#include <linux/sched/task.h>
#include <linux/uaccess.h>

#include "ctrl.h"

/* Admission checks the CPU against the plugin. EDF has no use for the priority. */
static int check_params(const struct rt_task *params)
{
	if (!params->exec_cost || !params->period)
		return litmus_refuse(-EINVAL, "the cost and the period must not be 0");
	if (params->period > LITMUS_MAX_TIME_NS || params->phase > LITMUS_MAX_TIME_NS)
		return litmus_refuse(-EINVAL, "the period and the phase must not exceed %llu ns",
				     LITMUS_MAX_TIME_NS);
	/* liblitmus makes a deadline in the past with one that wraps. */
	if (min(params->relative_deadline, -params->relative_deadline) > LITMUS_MAX_TIME_NS)
		return litmus_refuse(-EINVAL, "the relative deadline must not exceed %llu ns",
				     LITMUS_MAX_TIME_NS);
	if (params->exec_cost > min(params->period, params->relative_deadline))
		return litmus_refuse(
			-EINVAL, "a cost of %llu ns exceeds the period or the relative deadline",
			params->exec_cost);
	if (params->cls > RT_CLASS_BEST_EFFORT)
		return litmus_refuse(-EINVAL, "there is no task class %u", params->cls);
	if (params->budget_policy > PRECISE_ENFORCEMENT)
		return litmus_refuse(-EINVAL, "there is no budget policy %u",
				     params->budget_policy);
	if (params->release_policy > TASK_EARLY)
		return litmus_refuse(-EINVAL, "there is no release policy %u",
				     params->release_policy);
	return 0;
}

static int check_arguments(pid_t tid, const struct rt_task __user *params)
{
	if (tid < 0 || !params)
		return litmus_refuse(-EINVAL, "parameters need a thread id and an address");
	return 0;
}

/* Unlike elsewhere, 0 does not stand for the caller. */
static struct task_struct *get_thread(pid_t tid)
{
	return find_get_task_by_vpid(tid) ?:
		       litmus_refuse((struct task_struct *)NULL, "there is no thread %d", tid);
}

/* Returns false if @p is in policy 7. */
static bool store(struct task_struct *p, const struct rt_task *params)
{
	guard(raw_spinlock_irq)(&p->pi_lock);
	if (p->litmus->home)
		return false;
	memcpy(&p->litmus->params, params, sizeof(*params));
	return true;
}

int litmus_set_params(pid_t tid, const struct rt_task __user *from)
{
	struct task_struct *p __free(put_task) = NULL;
	struct rt_task params;
	int err = check_arguments(tid, from);

	if (err)
		return err;
	if (copy_from_user(&params, from, sizeof(params)))
		return litmus_refuse(-EFAULT, "the parameters cannot be read");
	memset_after(&params, 0, release_policy); /* anyone may read the padding back */
	p = get_thread(tid);
	if (!p)
		return -ESRCH;
	err = litmus_check_may_change(p);
	if (err)
		return err;

	if (!params.relative_deadline)
		params.relative_deadline = params.period;
	err = check_params(&params);
	if (err)
		return err;
	if (!store(p, &params))
		return litmus_refuse(-EBUSY, "thread %d must leave real-time mode first", tid);
	return 0;
}

int litmus_get_params(pid_t tid, struct rt_task __user *to)
{
	struct task_struct *p __free(put_task) = NULL;
	struct rt_task params;
	int err = check_arguments(tid, to);

	if (err)
		return err;
	p = get_thread(tid);
	if (!p)
		return -ESRCH;
	/* By bytes, so that no padding comes from the stack. */
	scoped_guard(raw_spinlock_irq, &p->pi_lock)
		memcpy(&params, &p->litmus->params, sizeof(params));
	if (copy_to_user(to, &params, sizeof(params)))
		return litmus_refuse(-EFAULT, "the parameters cannot be written");
	return 0;
}
