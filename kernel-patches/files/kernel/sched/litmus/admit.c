// SPDX-License-Identifier: GPL-2.0-only
/*
 * Entering and leaving policy 7.
 *
 * A task in the policy has its cluster for an affinity. Its own is put aside until it leaves.
 */
#include <linux/security.h>
#include <uapi/linux/sched/types.h>

#include "class.h"

#define REFUSAL_FORMAT KERN_INFO "litmus: %s[%d]: thread %d %s\n"

/* As litmus_refuse(), under a run queue's lock. */
static int refuse_locked(int err, const struct task_struct *p, const char *why)
{
	static DEFINE_RATELIMIT_STATE(limit, DEFAULT_RATELIMIT_INTERVAL, DEFAULT_RATELIMIT_BURST);

	if (__ratelimit(&limit))
		printk_deferred(REFUSAL_FORMAT, current->comm, current->pid, p->pid, why);
	return err;
}

bool litmus_may_change(struct task_struct *p)
{
	kuid_t euid = current_euid();

	return uid_eq(euid, task_euid(p)) || uid_eq(euid, task_uid(p)) || capable(CAP_SYS_NICE);
}

int litmus_check_may_change(struct task_struct *p)
{
	int err;

	if (!litmus_may_change(p))
		return litmus_refuse(-EPERM, "changing another user's thread needs CAP_SYS_NICE");
	err = security_task_setscheduler(p);
	if (err)
		return litmus_refuse(err, "thread %d has rights that the caller lacks", p->pid);
	return 0;
}

/* For a call from user space that puts @p into policy 7, or takes it out. */
int __litmus_check_request(struct task_struct *p, int policy, const struct sched_attr *attr)
{
	int err = litmus_check_may_change(p);

	if (err || !litmus_policy(policy))
		return err;
	if (attr->sched_priority)
		return litmus_refuse(-EINVAL, "policy 7 takes a priority of 0");
	if (!task_rlimit(p, RLIMIT_RTPRIO) && !capable(CAP_SYS_NICE))
		return litmus_refuse(-EPERM,
				     "policy 7 needs CAP_SYS_NICE or an RLIMIT_RTPRIO above 0");
	return 0;
}

/* The cluster that @p's parameters name, or NULL. */
static struct litmus_cluster *chosen_cluster(struct task_struct *p)
{
	unsigned int cpu = p->litmus->params.cpu;

	if (litmus_active_plugin() == LITMUS_PLUGIN_GSN_EDF)
		cpu = cpumask_first(cpu_online_mask);
	return cpu < nr_cpu_ids && cpu_online(cpu) ? litmus_cpu(cpu)->cluster : NULL;
}

static bool is_in_cluster(struct task_struct *p, const struct litmus_cluster *cluster)
{
	if (cpumask_test_cpu(task_cpu(p), &cluster->cpus))
		return true;
	/* A change of affinity moves a sleeping task only when it wakes. */
	return !p->on_rq && !p->on_cpu && READ_ONCE(p->__state) != TASK_WAKING &&
	       cpumask_subset(p->cpus_ptr, &cluster->cpus);
}

static const char *why_not_in_cluster(struct task_struct *p)
{
	struct litmus_cluster *cluster = chosen_cluster(p);

	if (!cluster)
		return "has parameters that name no online CPU";
	if (!is_in_cluster(p, cluster))
		return "is outside the cluster that its parameters name: set its affinity first";
	if (!cpumask_subset(&cluster->cpus, task_cpu_possible_mask(p)))
		return "cannot run on every CPU of its cluster";
	return NULL;
}

/* The last check of a call that asks for policy 7: after success, @p must end up in the class. */
int litmus_check_admission(struct task_struct *p, const struct sched_attr *attr)
{
	struct litmus_task *lt = p->litmus;
	const char *why;

	if (p->flags & (PF_KTHREAD | PF_NO_SETAFFINITY | PF_EXITING))
		return refuse_locked(-EINVAL, p, "belongs to the kernel, or is exiting");
	if (lt->home)
		return refuse_locked(-EINVAL, p, "is in policy 7 already");
	if (!lt->params.period)
		return refuse_locked(-EINVAL, p, "has no parameters: set them first");
	if (attr->sched_flags & SCHED_FLAG_KEEP_PARAMS)
		return refuse_locked(-EINVAL, p, "cannot enter with SCHED_FLAG_KEEP_PARAMS");
	if (!litmus_enter_class(lt))
		return refuse_locked(-EINVAL, p, "needs a plugin: see /proc/litmus/active_plugin");

	why = why_not_in_cluster(p);
	if (!why)
		return 0;
	if (!task_on_litmus(p))
		litmus_leave_class(lt);
	return refuse_locked(-EINVAL, p, why);
}

static void admit(struct task_struct *p)
{
	struct litmus_task *lt = p->litmus;
	struct litmus_cluster *home = chosen_cluster(p);

	cpumask_copy(to_cpumask(lt->saved_affinity), &p->cpus_mask);
	set_cpus_allowed_common(p, &(struct affinity_context){ .new_mask = &home->cpus });
	WRITE_ONCE(lt->home, home);
	atomic_inc(&litmus_task_count);

	litmus_event(.type = LITMUS_EV_ADMIT, .pid = p->pid, .a = lt->params.period,
		     .b = lt->params.relative_deadline, .cluster = home->id);
	litmus_first_job(p);
	litmus_sched_trace(admission, p);
}

static void leave(struct task_struct *p)
{
	struct litmus_task *lt = p->litmus;

	litmus_sched_trace(completion, p, true);
	litmus_event(.type = LITMUS_EV_LEAVE, .pid = p->pid, .cluster = lt->home->id);
	WRITE_ONCE(lt->home, NULL);
	atomic_dec(&litmus_task_count);
	litmus_tell_gpusync(p, GPUSYNC_TASK_LEAVE);
}

/* @p has its new policy, from any to any, and is off its run queue for the change. */
void litmus_policy_changed(struct task_struct *p)
{
	if (is_idle_task(p))
		return;
	if (litmus_policy(p->policy))
		admit(p);
	else if (p->litmus->home)
		leave(p);
	litmus_update_effective(p->litmus);
#ifdef CONFIG_RT_MUTEXES
	/* With the class's p->prio, nothing else would undo a deadline waiter's boost. */
	if (p->litmus->effective.level)
		p->dl.pi_se = &p->dl;
#endif
}

/* What could not be done under the locks. Only SysRq may not sleep. */
void litmus_policy_left(struct task_struct *p, bool may_sleep)
{
	struct litmus_task *lt = p->litmus;

	/* Pairs with set_current_state() in litmus_end_job(), which then sees that home is gone. */
	smp_mb();
	if (READ_ONCE(lt->between_jobs))
		wake_up_process(p);

	/* A deadline task was admitted on the strength of the affinity that it has now. */
	if (may_sleep && !(p->flags & PF_EXITING) && !task_has_dl_policy(p))
		set_cpus_allowed_ptr(p, to_cpumask(lt->saved_affinity));
}

/* @p is in policy 7. What the kernel asks for, as for a cpuset, holds once it has left. */
int litmus_defer_affinity(struct task_struct *p, const struct affinity_context *ctx)
{
	if (ctx->flags & SCA_USER)
		return refuse_locked(-EPERM, p, "cannot change its affinity while in policy 7");
	cpumask_copy(to_cpumask(p->litmus->saved_affinity), ctx->new_mask);
	return 0;
}
