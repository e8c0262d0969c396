// SPDX-License-Identifier: GPL-2.0-only
/*
 * The FMLP's long resources (Block, Leontyev, Brandenburg and Anderson, RTCSA 2007): a mutex whose
 * waiters suspend in FIFO order, and which does not nest.
 *
 * So that waiters make progress, the owner inherits the highest of their priorities under GSN-EDF.
 * Under PSN-EDF, where a deadline means nothing on another CPU, it is boosted above all deadlines.
 */
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "control.h"
#include "object.h"
#include "trace.h"

/* There are no waiters without an owner. An owner cannot exit without taking @lock. */
struct fmlp {
	struct litmus_object base;
	raw_spinlock_t lock;
	struct task_struct *owner;
	struct list_head waiters;
};

struct fmlp_waiter {
	struct list_head link;
	struct task_struct *task;
	struct litmus_prio prio; /* at the time of its request */
};

static struct fmlp *fmlp_of(struct litmus_object *object)
{
	return container_of(object, struct fmlp, base);
}

static bool owners_are_boosted(void)
{
	return litmus_active_plugin() == LITMUS_PLUGIN_PSN_EDF;
}

bool litmus_fmlp_offered(void)
{
	return owners_are_boosted() || litmus_active_plugin() == LITMUS_PLUGIN_GSN_EDF;
}

static void note(const struct fmlp *fmlp, enum litmus_event_type type, const struct task_struct *p)
{
	litmus_event(.type = type, .pid = p->pid, .a = fmlp->base.serial, .c = fmlp->base.id,
		     .cluster = LITMUS_EVENT_NO_CLUSTER);
}

static void inherit_from_waiters(const struct fmlp *fmlp, struct task_struct *owner)
{
	struct litmus_prio highest = LITMUS_PRIO_NONE;
	const struct fmlp_waiter *waiter;

	lockdep_assert_held(&fmlp->lock);
	list_for_each_entry(waiter, &fmlp->waiters, link)
		if (litmus_prio_higher(&waiter->prio, &highest))
			highest = waiter->prio;
	litmus_inherit(owner, LITMUS_FROM_FMLP, highest);
}

static void boost(struct task_struct *owner)
{
	struct litmus_prio prio = {
		.level = LITMUS_LEVEL_BOOSTED,
		.deadline = ktime_get_ns(),
		.rank = LITMUS_NO_RANK,
		.pid = owner->pid,
		.cpu = task_cpu(owner),
	};

	litmus_inherit(owner, LITMUS_FROM_FMLP, prio);
}

static void grant(struct fmlp *fmlp, struct task_struct *p)
{
	note(fmlp, LITMUS_EV_FMLP_ACQUIRE, p);
	if (owners_are_boosted())
		boost(p);
	else if (!list_empty(&fmlp->waiters))
		inherit_from_waiters(fmlp, p);
	/* Pairs with the acquire in sleep_until_owner(). */
	smp_store_release(&fmlp->owner, p);
}

static void waiters_changed(const struct fmlp *fmlp)
{
	if (!owners_are_boosted())
		inherit_from_waiters(fmlp, fmlp->owner);
}

/*
 * Returns false if the caller is killed first. Preemption stays off until it sleeps: the owner now
 * has its priority, and the two would otherwise compete for two CPUs with it.
 */
static bool sleep_until_owner(struct fmlp *fmlp)
{
	bool owns;

	for (;;) {
		set_current_state(TASK_KILLABLE | TASK_FREEZABLE);
		/* Pairs with the release in grant(). */
		owns = smp_load_acquire(&fmlp->owner) == current;
		if (owns || fatal_signal_pending(current))
			break;
		schedule_preempt_disabled();
	}
	__set_current_state(TASK_RUNNING);
	return owns;
}

/* A grant that has come meanwhile stands. */
static int withdraw(struct fmlp *fmlp, struct fmlp_waiter *waiter)
{
	guard(raw_spinlock_irq)(&fmlp->lock);
	if (fmlp->owner == current)
		return 0;
	list_del(&waiter->link);
	note(fmlp, LITMUS_EV_FMLP_ABORT, current);
	waiters_changed(fmlp);
	return -EINTR;
}

/* Unlocks @fmlp->lock. */
static int wait_in_line(struct fmlp *fmlp)
{
	struct fmlp_waiter waiter = { .task = current };
	struct litmus_task_info info;
	bool owns;

	litmus_task_info(current, &info);
	waiter.prio = info.effective;
	waiter.prio.inherited = true;
	list_add_tail(&waiter.link, &fmlp->waiters);
	waiters_changed(fmlp);

	/* As upstream, GSN-EDF lets a late handover start a sporadic job. */
	WRITE_ONCE(current->litmus->keep_job, owners_are_boosted());
	litmus_stamp(LITMUS_TS_LOCK_SUSPEND, current);
	preempt_disable();
	raw_spin_unlock_irq(&fmlp->lock);
	owns = sleep_until_owner(fmlp);
	preempt_enable();
	litmus_stamp(LITMUS_TS_LOCK_RESUME, current);
	WRITE_ONCE(current->litmus->keep_job, false);

	return owns ? 0 : withdraw(fmlp, &waiter);
}

static int fmlp_lock(struct litmus_od *od)
{
	struct fmlp *fmlp = fmlp_of(od->object);
	int err = 0;

	if (!litmus_fmlp_offered())
		return litmus_refuse(-ENXIO, "the active plugin does not offer the FMLP");
	if (current->litmus->holds_fmlp)
		return litmus_refuse(-EBUSY, "FMLP locks do not nest");

	raw_spin_lock_irq(&fmlp->lock);
	note(fmlp, LITMUS_EV_FMLP_REQUEST, current);
	if (fmlp->owner) {
		err = wait_in_line(fmlp);
	} else {
		grant(fmlp, current);
		raw_spin_unlock_irq(&fmlp->lock);
	}
	current->litmus->holds_fmlp = !err;
	return err;
}

/*
 * Returns false unless the caller was the owner. It gives its priority up before the next owner
 * wakes, or for a moment both would have it, and displace a third task from its CPU.
 */
static bool hand_on(struct fmlp *fmlp)
{
	struct fmlp_waiter *waiter;
	struct task_struct *next;

	guard(raw_spinlock_irq)(&fmlp->lock);
	if (fmlp->owner != current)
		return false;
	note(fmlp, LITMUS_EV_FMLP_RELEASE, current);
	current->litmus->holds_fmlp = false;
	/* Only this lock's holder writes it, and usually there is nothing to give up. */
	if (current->litmus->inherited[LITMUS_FROM_FMLP].level != LITMUS_LEVEL_NONE)
		litmus_inherit(current, LITMUS_FROM_FMLP, LITMUS_PRIO_NONE);

	waiter = list_first_entry_or_null(&fmlp->waiters, struct fmlp_waiter, link);
	if (!waiter) {
		WRITE_ONCE(fmlp->owner, NULL);
		return true;
	}
	next = waiter->task;
	list_del(&waiter->link);
	grant(fmlp, next); /* @waiter may be gone from here on */
	wake_up_process(next);
	return true;
}

static int fmlp_unlock(struct litmus_od *od)
{
	if (!hand_on(fmlp_of(od->object)))
		return litmus_refuse(-EINVAL, "the thread does not hold this FMLP lock");
	return 0;
}

static void fmlp_close(struct litmus_od *od)
{
	hand_on(fmlp_of(od->object));
}

static struct litmus_object *fmlp_create(void __user *config)
{
	struct fmlp *fmlp = kzalloc(sizeof(*fmlp), GFP_KERNEL_ACCOUNT);

	if (!fmlp)
		return ERR_PTR(-ENOMEM);
	raw_spin_lock_init(&fmlp->lock);
	INIT_LIST_HEAD(&fmlp->waiters);
	return &fmlp->base;
}

static void fmlp_destroy(struct litmus_object *object)
{
	kfree(fmlp_of(object));
}

const struct litmus_object_ops litmus_fmlp_ops = {
	.create = fmlp_create,
	.destroy = fmlp_destroy,
	.close = fmlp_close,
	.lock = fmlp_lock,
	.unlock = fmlp_unlock,
};
