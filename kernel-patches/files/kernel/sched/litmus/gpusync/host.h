/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The kernel as a host of the GPUSync protocol core in core/. The core decides who holds what and
 * who runs at whose priority; this side suspends and wakes threads, and tells the scheduler.
 *
 * Lock order:
 *
 *	gpusync_object::lock
 *	  gpusync_thread::loans_lock
 *	    the scheduler's locks
 *
 * So the scheduler cannot call in. It leaves a note, and an irq_work acts on it: see thread.c.
 */
#ifndef _LITMUS_GPUSYNC_HOST_H
#define _LITMUS_GPUSYNC_HOST_H

#include <linux/irq_work.h>
#include <linux/litmus_gpusync.h>
#include <linux/seqlock.h>

#include "../litmus.h"
#include "../object.h"
#include "../trace.h"
#include "core/gpusync.h"

#define NO_CLUSTER LITMUS_EVENT_NO_CLUSTER

/**
 * struct gpusync_object - the GPUs of one cluster
 * @base: its place in the table of objects
 * @lock: guards all that changes here, in @core and in the members
 * @steps: odd while @state may be changing, for gpusync_peek(), which does not take @lock
 * @core: the protocol's state, which lives in @state
 * @waiters: members that wait for a token or an engine
 * @nr_requests: members that hold a token or wait for one
 * @cluster: where the real-time ones among them run; NO_CLUSTER until one has asked
 * @state: the core's memory
 * @state_bytes: and its size
 * @config: as its first opener gave it
 * @members: by id
 */
struct gpusync_object {
	struct litmus_object base;
	raw_spinlock_t lock;
	seqcount_raw_spinlock_t steps;
	struct gpusync core;
	struct list_head waiters;
	unsigned int nr_requests;
	unsigned int cluster;
	void *state;
	size_t state_bytes;
	struct gpusync_config config;
	struct gpusync_member *members[];
};

/* A priority lent to a helper. Written under the lender's object lock and the heir's loans_lock. */
struct gpusync_loan {
	struct gpusync_thread *heir;
	struct list_head link; /* in the heir's loans while it is lent; under loans_lock alone */
	struct litmus_prio prio; /* LITMUS_PRIO_NONE while nothing is lent */
};

struct gpusync_helper {
	struct list_head link; /* in the member's helpers */
	struct gpusync_loan loan; /* holds a reference to the heir's task */
	pid_t tid;
	u16 gpu;
};

/* A member's latest token, kept so that it need not take the lock again once it is granted one. */
struct gpusync_token {
	u64 predicted_ns;
	u16 gpu;
	u16 distance;
};

/* What the trace has last been told about a member. */
struct gpusync_traced {
	u32 token;
	u16 locks[GPUSYNC_CLAIMS];
	u16 donee;
};

enum gpusync_wait { GPUSYNC_NO_WAIT, GPUSYNC_TOKEN_WAIT, GPUSYNC_ENGINE_WAIT };

/**
 * struct gpusync_member - a thread's part in an object
 * @object: NULL unless it is a member; only its own thread writes this
 * @od: the descriptor through which it joined; private to its thread
 * @id: in the core
 * @pinned_gpu: or GPUSYNC_NONE
 * @source: the member at whose priority it runs, as last carried out
 * @has_request: it holds a token or waits for one; the scheduler's hook reads this too
 * @base: while that is so, its job's priority; none if it is best-effort
 * @inherited: what the scheduler has been told that it inherits
 * @helpers: only its own thread changes this list
 * @nr_helpers: and its length
 * @wait_link: in the object's waiters
 * @wait_result: -EINPROGRESS for as long as that is so
 * @paused: the wait that its thread has yet to resume; private to that thread
 * @granted_ns: when its last wait ended, if that was in a grant
 * @token: see there
 * @traced: see there
 */
struct gpusync_member {
	struct gpusync_object *object;
	struct litmus_od *od;
	u16 id;
	u16 pinned_gpu;
	u16 source;
	bool has_request;
	struct litmus_prio base;
	struct litmus_prio inherited;
	struct list_head helpers;
	unsigned int nr_helpers;
	struct list_head wait_link;
	int wait_result;
	enum gpusync_wait paused;
	u64 granted_ns;
	struct gpusync_token token;
	struct gpusync_traced traced;
};

/**
 * struct gpusync_thread - a thread that is, or has been, a member or a helper
 * @task: this struct is freed with that one
 * @member: see there
 * @loans_lock: guards @loans
 * @loans: what it is lent now; it runs at the best of them
 * @events: a bit for each enum gpusync_task_event that is yet to be acted on
 * @work: acts on them
 * @in_lock_wait: its sleeps are not sleeps on the GPU; only the thread itself writes this
 * @asleep_since_ns: 0 unless it sleeps on the GPU; written under its rq->lock
 * @asleep_ns: the sum of such sleeps; likewise
 * @cost_at_grant_ns: gpusync_cost_ns() when its hold began; private to the thread
 * @rcu: irq_work touches @work after its function has returned
 */
struct gpusync_thread {
	struct task_struct *task;
	struct gpusync_member member;
	raw_spinlock_t loans_lock;
	struct list_head loans;
	atomic_t events;
	struct irq_work work;
	bool in_lock_wait;
	u64 asleep_since_ns;
	u64 asleep_ns;
	u64 cost_at_grant_ns;
	struct rcu_head rcu;
};

static inline struct gpusync_thread *thread_of(struct gpusync_member *member)
{
	return container_of(member, struct gpusync_thread, member);
}

static inline struct task_struct *task_of_member(struct gpusync_member *member)
{
	return thread_of(member)->task;
}

static inline struct gpusync_object *object_of(struct litmus_object *base)
{
	return container_of(base, struct gpusync_object, base);
}

/* Takes the object's lock, in order to give the core events. */
static inline void gpusync_begin_step(struct gpusync_object *object)
{
	raw_spin_lock_irq(&object->lock);
	write_seqcount_begin(&object->steps);
}

static inline void gpusync_end_step(struct gpusync_object *object)
{
	write_seqcount_end(&object->steps);
	raw_spin_unlock_irq(&object->lock);
}

/* thread.c */
struct gpusync_thread *gpusync_thread_get(struct task_struct *p);
struct gpusync_member *gpusync_current_member(void);
u64 gpusync_cost_ns(void);
bool gpusync_adopt_job(struct gpusync_member *member);
void gpusync_catch_up(struct gpusync_member *member, struct litmus_gpusync_call *call);

/* effects.c; the object's lock is held */
void gpusync_note(struct gpusync_member *member, enum litmus_gpusync_event type, u64 a, u64 b);
void gpusync_settle(struct gpusync_member *actor, struct litmus_gpusync_call *call, u64 now_ns);
void gpusync_abort(struct gpusync_member *member, int result);
void gpusync_give_up_all(struct gpusync_member *member);

/* loans.c */
void gpusync_lend(struct gpusync_member *member);
int gpusync_helper_add(struct gpusync_member *member, const struct litmus_gpusync_helper *which);
int gpusync_helper_remove(struct gpusync_member *member, const struct litmus_gpusync_helper *which);
void gpusync_helpers_remove_all(struct gpusync_member *member);

/* locks.c; @member is the caller's, and @call's request has been checked */
int gpusync_check_paused(const struct gpusync_member *member, bool resumes);
int gpusync_resume(struct gpusync_member *member, struct litmus_gpusync_call *call);
int gpusync_acquire(struct gpusync_member *member, struct litmus_gpusync_call *call);
int gpusync_release(struct gpusync_member *member, struct litmus_gpusync_call *call);
int gpusync_lock(struct gpusync_member *member, struct litmus_gpusync_call *call);
int gpusync_unlock(struct gpusync_member *member, struct litmus_gpusync_call *call);

/* object.c */
void gpusync_leave(struct gpusync_member *member);

/* inspect.c */
long gpusync_snapshot(const struct litmus_gpusync_snapshot *request);
long gpusync_peek(const struct litmus_gpusync_peek *request);

#endif /* _LITMUS_GPUSYNC_HOST_H */
