/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the rest of the kernel calls in LITMUS^RT. Hooks on hot paths sit behind static keys that
 * are off until a plugin is active or a trace device is open.
 */
#ifndef _LINUX_SCHED_LITMUS_H
#define _LINUX_SCHED_LITMUS_H

#include <linux/jump_label.h>
#include <linux/sched.h>

/*
 * p->prio of every task in the class. It makes the kernel treat the task as a real-time one, and
 * keeps it out of the deadline code, which a negative value would run.
 */
#define LITMUS_PRIO 0
/* Its rank among the waiters of an rt_mutex: ahead of deadline tasks, and sorted like them. */
#define LITMUS_WAITER_PRIO (MAX_DL_PRIO - 2)

/* Ids of the overhead trace, fixed by feather-trace-tools. */
enum litmus_stamp_id {
	LITMUS_TS_SYSCALL_IN_START = 10,
	LITMUS_TS_SYSCALL_IN_END = 11,
	LITMUS_TS_SYSCALL_OUT_START = 20,
	LITMUS_TS_LOCK_START = 30,
	LITMUS_TS_LOCK_END = 31,
	LITMUS_TS_LOCK_SUSPEND = 38,
	LITMUS_TS_LOCK_RESUME = 39,
	LITMUS_TS_UNLOCK_START = 40,
	LITMUS_TS_UNLOCK_END = 41,
	LITMUS_TS_SCHED_START = 100,
	LITMUS_TS_SCHED_END = 101,
	LITMUS_TS_SCHED2_START = 102,
	LITMUS_TS_SCHED2_END = 103,
	LITMUS_TS_CXS_START = 104,
	LITMUS_TS_CXS_END = 105,
	LITMUS_TS_RELEASE_START = 106,
	LITMUS_TS_RELEASE_END = 107,
	LITMUS_TS_XCALL_START = 108,
	LITMUS_TS_XCALL_END = 109,
	LITMUS_TS_TICK_START = 110,
	LITMUS_TS_TICK_END = 111,
	LITMUS_TS_SCHED_TIMER_START = 114,
	LITMUS_TS_SCHED_TIMER_END = 115,
	LITMUS_TS_SEND_RESCHED_START = 190,
	LITMUS_TS_SEND_RESCHED_END = 191,
	LITMUS_TS_SEND_XCALL_START = 192,
	LITMUS_TS_SEND_XCALL_END = 193,
	LITMUS_TS_RELEASE_LATENCY = 208,
	LITMUS_TS_TIMER_LATENCY = 209,
};

/*
 * A kernel for tests reads the keys and patches no code. Those flip while every CPU is in the
 * scheduler, and QEMU 7's multi-threaded emulation may then keep running the patch's breakpoint.
 */
#ifdef CONFIG_LITMUS_DEBUG
#define litmus_key_on(key) static_key_enabled(key)
#else
#define litmus_key_on(key) static_branch_unlikely(key)
#endif

/* The functions below are declared in any case. Without the option, no call to one is left. */
DECLARE_STATIC_KEY_FALSE(litmus_plugin_key);
DECLARE_STATIC_KEY_FALSE(litmus_overhead_key);

#define litmus_enabled() (IS_ENABLED(CONFIG_LITMUS_RT) && litmus_key_on(&litmus_plugin_key))
#define litmus_overheads_traced() \
	(IS_ENABLED(CONFIG_LITMUS_OVERHEAD_TRACE) && litmus_key_on(&litmus_overhead_key))

extern const struct sched_class litmus_sched_class;

static inline bool litmus_policy(int policy)
{
	return IS_ENABLED(CONFIG_LITMUS_RT) && policy == SCHED_LITMUS;
}

/* Whether the class schedules @p: by its policy, or as a guest that inherits a priority. */
static __always_inline bool task_on_litmus(const struct task_struct *p)
{
	return litmus_enabled() && READ_ONCE(p->sched_class) == &litmus_sched_class;
}

int __litmus_fork(struct task_struct *p);
void __litmus_exec(void);
void __litmus_exit(void);
void __litmus_free(struct task_struct *p);
void __litmus_sleep_until(ktime_t target);
void __litmus_count_irq(void);
void __litmus_stamp(enum litmus_stamp_id id, struct task_struct *p);
void __litmus_stamp_message(enum litmus_stamp_id id, int cpu);
void __litmus_stamp_latency(enum litmus_stamp_id id, u64 ns);
bool __litmus_refuses_hotplug(unsigned int cpu);
u64 litmus_effective_deadline(struct task_struct *p);

static inline int litmus_fork(struct task_struct *p)
{
	return IS_ENABLED(CONFIG_LITMUS_RT) ? __litmus_fork(p) : 0;
}

static inline void litmus_exec(void)
{
	if (IS_ENABLED(CONFIG_LITMUS_RT))
		__litmus_exec();
}

static inline void litmus_exit(void)
{
	if (IS_ENABLED(CONFIG_LITMUS_RT))
		__litmus_exit();
}

static inline void litmus_free(struct task_struct *p)
{
	if (IS_ENABLED(CONFIG_LITMUS_RT))
		__litmus_free(p);
}

/* The current task sleeps until @target on CLOCK_MONOTONIC; 0 when that is over. */
static inline void litmus_sleep_until(ktime_t target)
{
	if (litmus_enabled())
		__litmus_sleep_until(target);
}

/* The caller holds cpus_write_lock(). */
static inline bool litmus_refuses_hotplug(unsigned int cpu)
{
	return litmus_enabled() && __litmus_refuses_hotplug(cpu);
}

static __always_inline void litmus_count_irq(void)
{
	if (!IS_ENABLED(CONFIG_LITMUS_OVERHEAD_TRACE))
		return;
	if (litmus_overheads_traced() || litmus_enabled())
		__litmus_count_irq();
}

/* A record in this CPU's overhead trace, on behalf of @p. NULL is a task yet unknown. */
static __always_inline void litmus_stamp(enum litmus_stamp_id id, struct task_struct *p)
{
	if (litmus_overheads_traced())
		__litmus_stamp(id, p);
}

/* A record in the message trace of @cpu, the target of an IPI. */
#define litmus_stamp_message(id, cpu)                    \
	do {                                             \
		if (litmus_overheads_traced())           \
			__litmus_stamp_message(id, cpu); \
	} while (0)

/* A record of how late a timer fired. @ns is not evaluated unless overheads are traced. */
#define litmus_stamp_latency(id, ns)                    \
	do {                                            \
		if (litmus_overheads_traced())          \
			__litmus_stamp_latency(id, ns); \
	} while (0)

#endif /* _LINUX_SCHED_LITMUS_H */
