/* SPDX-License-Identifier: GPL-2.0-only */
/* What the core scheduler calls in the class. All is dormant until a plugin is active. */
#ifndef _KERNEL_SCHED_LITMUS_HOOKS_H
#define _KERNEL_SCHED_LITMUS_HOOKS_H

#include <linux/sched/litmus.h>

struct affinity_context;
struct rq;
struct rq_flags;
struct sched_attr;

/* Call these behind litmus_enabled(), with @rq or @p's run queue locked. */

void litmus_schedule_begin(struct rq *rq, bool voluntary);
void litmus_schedule_end(struct rq *rq, struct task_struct *next);
bool litmus_wants_cpu(struct rq *rq);
bool litmus_balance(struct rq *rq, struct rq_flags *rf);
bool litmus_needs_tick(struct rq *rq);
void litmus_task_woken(struct task_struct *p);

/* For rt_mutex_setprio(). The first needs p->pi_lock only, and tells whether to call the second. */

bool litmus_pi_involved(struct task_struct *p, struct task_struct *pi_task);
bool litmus_pi_update(struct task_struct *p);

/* For __sched_setscheduler(), in this order. The first and the last run without locks. */

int __litmus_check_request(struct task_struct *p, int policy, const struct sched_attr *attr);
int litmus_check_admission(struct task_struct *p, const struct sched_attr *attr);
bool litmus_takes_guest(struct task_struct *p, int policy, const struct sched_attr *attr);
void litmus_policy_changed(struct task_struct *p);
void litmus_policy_left(struct task_struct *p, bool may_sleep);

static inline int litmus_check_request(struct task_struct *p, int policy,
				       const struct sched_attr *attr)
{
	if (litmus_policy(policy) || litmus_policy(READ_ONCE(p->policy)))
		return __litmus_check_request(p, policy, attr);
	return 0;
}

int litmus_defer_affinity(struct task_struct *p, const struct affinity_context *ctx);

#endif /* _KERNEL_SCHED_LITMUS_HOOKS_H */
