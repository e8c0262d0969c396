// SPDX-License-Identifier: GPL-2.0-only
/* Following a thread as the scheduler sees it: its jobs, its sleeps, and the end of its locks. */
#include <linux/sched/cputime.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "../gpusync_hooks.h"
#include "host.h"

/* A best-effort request ranks by its time plus this: below every deadline, and oldest first. */
#define BEST_EFFORT_NS BIT_ULL(63)

static void gpusync_work(struct irq_work *work);

/* Allocates it if need be. The caller keeps @p from being freed. */
struct gpusync_thread *gpusync_thread_get(struct task_struct *p)
{
	struct gpusync_thread *thread = READ_ONCE(p->litmus->gpusync), *other;

	if (thread)
		return thread;
	thread = kzalloc(sizeof(*thread), GFP_KERNEL_ACCOUNT);
	if (!thread)
		return NULL;
	thread->task = p;
	raw_spin_lock_init(&thread->loans_lock);
	INIT_LIST_HEAD(&thread->loans);
	INIT_LIST_HEAD(&thread->member.helpers);
	INIT_LIST_HEAD(&thread->member.wait_link);
	thread->work = IRQ_WORK_INIT_HARD(gpusync_work);

	other = cmpxchg(&p->litmus->gpusync, NULL, thread);
	if (other)
		kfree(thread);
	return other ?: thread;
}

struct gpusync_member *gpusync_current_member(void)
{
	struct gpusync_thread *thread = READ_ONCE(current->litmus->gpusync);

	return thread && thread->member.object ? &thread->member : NULL;
}

/*
 * A clock for the cost of the current task's holds. It runs while the task has a CPU or sleeps on
 * the GPU, and stands while it is preempted or waits for a lock.
 */
u64 gpusync_cost_ns(void)
{
	struct gpusync_thread *thread = current->litmus->gpusync;

	return task_sched_runtime(current) + thread->asleep_ns;
}

/*
 * Gives the core the priority of @member's present job. Does nothing and returns false if the GPUs
 * are in use by another cluster: the bounds, and inheritance itself, need tasks that share CPUs.
 */
bool gpusync_adopt_job(struct gpusync_member *member)
{
	struct gpusync_object *object = member->object;
	struct litmus_task_info info;
	u64 deadline;

	lockdep_assert_held(&object->lock);

	if (litmus_task_info(task_of_member(member), &info)) {
		if (object->cluster != NO_CLUSTER && object->cluster != info.cluster)
			return false;
		object->cluster = info.cluster;
		deadline = max_t(s64, info.base.deadline, 0);
	} else {
		deadline = BEST_EFFORT_NS + ktime_get_ns();
	}
	member->base = info.base;
	gpusync_task_set_deadline(&object->core, member->id, deadline);
	return true;
}

/* A5. A request that waits is made again at the new priority. */
static void follow_job(struct gpusync_member *member)
{
	const struct gpusync *gs = &member->object->core;
	bool waits = gpusync_waits_for_token(gs, member->id);
	u64 deadline = gpusync_deadline(gs, member->id);

	if (!gpusync_adopt_job(member)) {
		gpusync_give_up_all(member);
	} else if (waits && deadline != gpusync_deadline(gs, member->id)) {
		gpusync_note(member, LITMUS_EV_TOKEN_ABORT, 0, 0);
		gpusync_note(member, LITMUS_EV_TOKEN_REQUEST, member->pinned_gpu, 0);
	}
}

/* Acts on the scheduler's notes. For a sleep or a wake-up, settling is all there is to do. */
void gpusync_catch_up(struct gpusync_member *member, struct litmus_gpusync_call *call)
{
	int events = atomic_xchg(&thread_of(member)->events, 0);

	if (!member->has_request)
		return;
	if (events & BIT(GPUSYNC_TASK_LEAVE))
		gpusync_give_up_all(member);
	else if (events & BIT(GPUSYNC_TASK_NEW_JOB))
		follow_job(member);
	gpusync_settle(member, call, 0);
}

/* The thread may be leaving its object meanwhile, but RCU keeps that from being destroyed. */
static void gpusync_work(struct irq_work *work)
{
	struct gpusync_thread *thread = container_of(work, struct gpusync_thread, work);
	struct gpusync_object *object;

	guard(rcu)();
	object = READ_ONCE(thread->member.object);
	if (object) {
		guard(raw_spinlock)(&object->lock);
		if (READ_ONCE(thread->member.object) == object) {
			write_seqcount_begin(&object->steps);
			gpusync_catch_up(&thread->member, NULL);
			write_seqcount_end(&object->steps);
		}
	}
	put_task_struct(thread->task);
}

/* A holder that sleeps, other than on a lock, is taken to wait for its GPU. */
static bool account_sleep(struct gpusync_thread *thread, bool falls_asleep)
{
	u64 since_ns = thread->asleep_since_ns;

	if (falls_asleep ? READ_ONCE(thread->in_lock_wait) : !since_ns)
		return false;
	if (!falls_asleep)
		thread->asleep_ns += ktime_get_ns() - since_ns;
	WRITE_ONCE(thread->asleep_since_ns, falls_asleep ? ktime_get_ns() : 0);
	return true;
}

void gpusync_task_event(struct task_struct *p, enum gpusync_task_event event)
{
	struct gpusync_thread *thread = p->litmus->gpusync;
	bool is_sleep = event == GPUSYNC_TASK_BLOCK || event == GPUSYNC_TASK_WAKE;

	/* A task can be made to give up its request while it sleeps, and the sleep still ends. */
	if (event != GPUSYNC_TASK_WAKE && !READ_ONCE(thread->member.has_request))
		return;
	if (is_sleep && !(account_sleep(thread, event == GPUSYNC_TASK_BLOCK) &&
			  READ_ONCE(thread->member.nr_helpers)))
		return;

	atomic_or(BIT(event), &thread->events);
	get_task_struct(p);
	if (!irq_work_queue(&thread->work))
		put_task_struct(p); /* never the last reference: @p is on its run queue's books */
}

void gpusync_task_free(void *gpusync)
{
	struct gpusync_thread *thread = gpusync;

	kfree_rcu(thread, rcu);
}

/* The new program knows nothing of the locks or the id. The descriptor stays, as an observer's. */
void gpusync_task_exec(void)
{
	gpusync_task_exit();
}

void gpusync_task_exit(void)
{
	struct gpusync_member *member = gpusync_current_member();

	if (member)
		gpusync_leave(member);
}
