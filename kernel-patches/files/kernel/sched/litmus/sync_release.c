// SPDX-License-Identifier: GPL-2.0-only
/* Synchronous releases: tasks wait until one call gives them all the same start time. */
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/sched/wake_q.h>
#include <linux/timekeeping.h>
#include <linux/uaccess.h>

#include "ctrl.h"
#include "trace.h"

/* Old callers pass a delay, which reads as a time long past. They get this one. */
#define LATE_START_DELAY_NS NSEC_PER_SEC

struct release_waiter {
	struct list_head link;
	struct task_struct *task;
	lt_t start; /* 0 while it is in the list */
};

static DEFINE_SPINLOCK(waiters_lock);
static LIST_HEAD(waiters);
static unsigned int nr_waiters;

unsigned int litmus_nr_release_waiters(void)
{
	return READ_ONCE(nr_waiters);
}

static void unlist(struct release_waiter *waiter)
{
	lockdep_assert_held(&waiters_lock);
	list_del(&waiter->link);
	WRITE_ONCE(nr_waiters, nr_waiters - 1);
}

/* Returns the start time, or 0 if a signal came first. */
static lt_t sleep_until_released(void)
{
	struct release_waiter waiter = { .task = current };
	lt_t start;

	scoped_guard(spinlock, &waiters_lock) {
		list_add_tail(&waiter.link, &waiters);
		WRITE_ONCE(nr_waiters, nr_waiters + 1);
	}
	for (;;) {
		set_current_state(TASK_INTERRUPTIBLE | TASK_FREEZABLE);
		/* Pairs with the release in take_waiters(). */
		start = smp_load_acquire(&waiter.start);
		if (start || signal_pending(current))
			break;
		schedule();
	}
	__set_current_state(TASK_RUNNING);
	if (start)
		return start;

	guard(spinlock)(&waiters_lock);
	if (!waiter.start)
		unlist(&waiter);
	return waiter.start;
}

int litmus_wait_for_release(void)
{
	struct litmus_task *lt = current->litmus;
	lt_t start;

	if (!litmus_policy(READ_ONCE(current->policy)))
		return litmus_refuse(-EPERM, "only a real-time task can wait for a release");

	WRITE_ONCE(lt->keep_job, true);
	start = sleep_until_released();
	WRITE_ONCE(lt->keep_job, false);
	if (!start)
		return -ERESTARTSYS;
	return litmus_complete_job_until(start + READ_ONCE(lt->params.phase));
}

/* Another user's tasks go on waiting, unless the caller may change them. */
static int take_waiters(lt_t start, struct wake_q_head *to_wake)
{
	struct release_waiter *waiter, *next;
	int count = 0;

	guard(spinlock)(&waiters_lock);
	list_for_each_entry_safe(waiter, next, &waiters, link) {
		struct task_struct *p = waiter->task;

		if (!litmus_may_change(p))
			continue;
		unlist(waiter);
		get_task_struct(p);
		/* Pairs with the acquire in sleep_until_released(). Then @waiter may be gone. */
		smp_store_release(&waiter->start, start);
		wake_q_add_safe(to_wake, p);
		count++;
	}
	if (nr_waiters)
		return litmus_refuse(count, "releasing other users' tasks needs CAP_SYS_NICE");
	return count;
}

int litmus_release_waiters(const lt_t __user *from)
{
	DEFINE_WAKE_Q(to_wake);
	lt_t start, now;
	int count;

	if (get_user(start, from))
		return litmus_refuse(-EFAULT, "the release time cannot be read");
	if (start > LITMUS_MAX_TIME_NS)
		return litmus_refuse(-EINVAL, "the release time must not exceed %llu ns",
				     LITMUS_MAX_TIME_NS);
	now = ktime_get_ns();
	if (start < now)
		start = now + LATE_START_DELAY_NS;

	count = take_waiters(start, &to_wake);
	/* Tools take their origin from this record, so a bystander must not be able to add one. */
	if (count || has_capability_noaudit(current, CAP_SYS_NICE))
		litmus_sched_trace(sys_release, start);
	/* The first task to wake outranks the caller, and could keep it from waking the rest. */
	scoped_guard(preempt)
		wake_up_q(&to_wake);
	return count;
}
