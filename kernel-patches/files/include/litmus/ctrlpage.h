/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The control page and the calls of /dev/litmus/ctrl, shared with user space.
 *
 * liblitmus copies this file out of the tree and compiles it after rt_param.h. Its names and
 * layouts are fixed.
 */
#ifndef _LITMUS_CTRLPAGE_H
#define _LITMUS_CTRLPAGE_H

#include <litmus/rt_param.h>

union np_flag {
	uint32_t raw;
	struct {
		uint32_t flag : 31; /* the task's: depth of non-preemptive sections */
		uint32_t preempt : 1; /* the kernel's: call sched_yield() on leaving the last */
	} np;
};

struct control_page {
	volatile union np_flag sched;
	volatile uint64_t irq_count; /* interrupts taken while the thread ran */

	/* For overhead tracing, the thread may store its cycle and irq_count ahead of a call. */
	uint64_t ts_syscall_start;
	uint64_t irq_syscall_start;

	/* The current job. The kernel writes these and never reads them back. */
	lt_t deadline;
	lt_t release;
	uint64_t job_index;
};

#define LITMUS_CP_OFFSET_SCHED 0
#define LITMUS_CP_OFFSET_IRQ_COUNT 8
#define LITMUS_CP_OFFSET_TS_SC_START 16
#define LITMUS_CP_OFFSET_IRQ_SC_START 24
#define LITMUS_CP_OFFSET_DEADLINE 32
#define LITMUS_CP_OFFSET_RELEASE 40
#define LITMUS_CP_OFFSET_JOB_INDEX 48

/* ioctl numbers */
typedef enum {
	LRT_null_call = 2006,
	LRT_set_rt_task_param,
	LRT_get_rt_task_param,
	LRT_reservation_create,
	LRT_complete_job,
	LRT_od_open,
	LRT_od_close,
	LRT_litmus_lock,
	LRT_litmus_unlock,
	LRT_wait_for_job_release,
	LRT_wait_for_ts_release,
	LRT_release_ts,
	LRT_get_current_budget,
} litmus_syscall_id_t;

/* Passed by address to the calls that take more than one argument. */
union litmus_syscall_args {
	struct {
		pid_t pid;
		struct rt_task __user *param;
	} get_set_task_param;
	struct {
		uint32_t type;
		void __user *config;
	} reservation_create;
	struct {
		uint32_t fd;
		uint32_t obj_type;
		uint32_t obj_id;
		void __user *config;
	} od_open;
	struct {
		lt_t __user *expended;
		lt_t __user *remaining;
	} get_current_budget;
};

#endif /* _LITMUS_CTRLPAGE_H */
