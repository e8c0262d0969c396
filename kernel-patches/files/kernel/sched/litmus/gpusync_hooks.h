/* SPDX-License-Identifier: GPL-2.0-only */
/* What the scheduler tells GPUSync. */
#ifndef _KERNEL_SCHED_LITMUS_GPUSYNC_HOOKS_H
#define _KERNEL_SCHED_LITMUS_GPUSYNC_HOOKS_H

#include <linux/errno.h>
#include <linux/types.h>

struct litmus_object_ops;
struct task_struct;

enum gpusync_task_event {
	GPUSYNC_TASK_BLOCK, /* a thread of any class has really suspended */
	GPUSYNC_TASK_WAKE, /* once after each BLOCK */
	GPUSYNC_TASK_NEW_JOB, /* admission included */
	GPUSYNC_TASK_LEAVE, /* it leaves policy 7, perhaps at another task's call */
};

#ifdef CONFIG_LITMUS_GPUSYNC

/* For a type from LITMUS_FIRST_GPUSYNC_TYPE up; NULL if there is no such type. */
const struct litmus_object_ops *gpusync_object_ops(u32 type);

/* Gets every ioctl of /dev/litmus/ctrl that is not upstream's; -ENOTTY if it is unknown. */
long gpusync_ioctl(unsigned int cmd, unsigned long arg);

/* The rest are called only for a task whose litmus_task::gpusync is set. */

/* Under @p's rq->lock, so it can only take a note and queue an irq_work. */
void gpusync_task_event(struct task_struct *p, enum gpusync_task_event event);
/* The task_struct is being freed. Any context. */
void gpusync_task_free(void *gpusync);

/* These two may sleep, and come before the task's robust futexes are released. */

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
static inline void gpusync_task_event(struct task_struct *p, enum gpusync_task_event event) { }
static inline void gpusync_task_free(void *gpusync) { }
static inline void gpusync_task_exec(void) { }
static inline void gpusync_task_exit(void) { }
/* clang-format on */

#endif /* CONFIG_LITMUS_GPUSYNC */

#endif /* _KERNEL_SCHED_LITMUS_GPUSYNC_HOOKS_H */
