/* SPDX-License-Identifier: GPL-2.0-only */
/* Writing the event and schedule traces. Any context but NMI will do, under any lock. */
#ifndef _KERNEL_SCHED_LITMUS_TRACE_H
#define _KERNEL_SCHED_LITMUS_TRACE_H

#include <linux/sched/litmus.h>
#include <litmus/events.h>
#include <litmus/rt_param.h>

struct task_struct;

DECLARE_STATIC_KEY_FALSE(litmus_events_key);
DECLARE_STATIC_KEY_FALSE(litmus_sched_trace_key);

void litmus_event_write(struct litmus_event *event);

/*
 * Takes designated initialisers for struct litmus_event, less seq, time_ns and cpu. They are not
 * evaluated unless the device is open.
 */
#define litmus_event(...)                                                          \
	do {                                                                       \
		if (litmus_key_on(&litmus_events_key))                             \
			litmus_event_write(&(struct litmus_event){ __VA_ARGS__ }); \
	} while (0)

/* Calls litmus_st_@what() if a sched_trace device is open. */
#define litmus_sched_trace(what, ...)                       \
	do {                                                \
		if (litmus_key_on(&litmus_sched_trace_key)) \
			litmus_st_##what(__VA_ARGS__);      \
	} while (0)

void litmus_st_admission(struct task_struct *p);
void litmus_st_release(struct task_struct *p);
void litmus_st_switch_to(struct task_struct *p);
void litmus_st_switch_away(struct task_struct *p);
void litmus_st_completion(struct task_struct *p, bool forced);
void litmus_st_sporadic_completion(struct task_struct *p);
void litmus_st_block(struct task_struct *p);
void litmus_st_resume(struct task_struct *p);
void litmus_st_sys_release(lt_t start);

#endif /* _KERNEL_SCHED_LITMUS_TRACE_H */
