/* SPDX-License-Identifier: GPL-2.0-only */
/* What the scheduler tells GPUSync. No scheduler lock is held in any of these. */
#ifndef _KERNEL_SCHED_LITMUS_GPUSYNC_HOOKS_H
#define _KERNEL_SCHED_LITMUS_GPUSYNC_HOOKS_H

#include <linux/errno.h>
#include <linux/types.h>

struct litmus_object_ops;
struct task_struct;

#ifdef CONFIG_LITMUS_GPUSYNC

/* For a type from LITMUS_FIRST_GPUSYNC_TYPE up; NULL if there is no such type. */
const struct litmus_object_ops *gpusync_object_ops(u32 type);

/* Gets every ioctl of /dev/litmus/ctrl that is not upstream's; -ENOTTY if it is unknown. */
long gpusync_ioctl(unsigned int cmd, unsigned long arg);

/*
 * The next three are called only while litmus_task::watched is set. Set it with WRITE_ONCE(), then
 * call litmus_task_info(): a job that begins after that view is reported. None may sleep.
 */

/* @p has a new job. Called in hard interrupt context soon after; several may be reported as one. */
void gpusync_job_changed(struct task_struct *p);
/* The current task is about to block in schedule(). Its state is set already. */
void gpusync_task_sleeps(void);
/* The current task is back from schedule(), whether or not it has slept. */
void gpusync_task_resumes(void);

/* @p has left policy 7, perhaps at another task's call and while it waits. Must not sleep. */
void gpusync_task_left(struct task_struct *p);
/* The current task, of any policy, is past the point of no return. Its descriptors stay open. */
void gpusync_task_exec(void);
/* The current task, of any policy, exits. Next its descriptors close, then it leaves policy 7. */
void gpusync_task_exit(void);

#else /* !CONFIG_LITMUS_GPUSYNC */

static inline const struct litmus_object_ops *gpusync_object_ops(u32 type)
{
	return NULL;
}

static inline long gpusync_ioctl(unsigned int cmd, unsigned long arg)
{
	return -ENOTTY;
}

/* clang-format off */
static inline void gpusync_job_changed(struct task_struct *p) { }
static inline void gpusync_task_sleeps(void) { }
static inline void gpusync_task_resumes(void) { }
static inline void gpusync_task_left(struct task_struct *p) { }
static inline void gpusync_task_exec(void) { }
static inline void gpusync_task_exit(void) { }
/* clang-format on */

#endif /* CONFIG_LITMUS_GPUSYNC */

#endif /* _KERNEL_SCHED_LITMUS_GPUSYNC_HOOKS_H */
