/* SPDX-License-Identifier: GPL-2.0-only */
/* The parts of /dev/litmus/ctrl. */
#ifndef _KERNEL_SCHED_LITMUS_CTRL_H
#define _KERNEL_SCHED_LITMUS_CTRL_H

#include "control.h"

struct file;
struct vm_area_struct;

/* 73 years. A start time, a phase and a period of this size still add up to a valid ktime_t. */
#define LITMUS_MAX_TIME_NS BIT_ULL(61)

int litmus_ctrl_mmap(struct file *file, struct vm_area_struct *vma);

int litmus_set_params(pid_t tid, const struct rt_task __user *from);
int litmus_get_params(pid_t tid, struct rt_task __user *to);

int litmus_wait_for_release(void);
/* Returns the number of tasks released. */
int litmus_release_waiters(const lt_t __user *start);
unsigned int litmus_nr_release_waiters(void);

#endif /* _KERNEL_SCHED_LITMUS_CTRL_H */
