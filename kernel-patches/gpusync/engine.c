// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Engine locks: who may ask for which, and who gets them when (E1, E2, E4 to E8).
 *
 * Between events a lock with a waiter is full, unless it stands idle for the head of its queue
 * (E7). A lock without waiters lends no priority, so taking or leaving it touches nothing else.
 */
#include "heap.h"
#include "list.h"

static __always_inline bool is_contended(const struct gpusync_lock *lock)
{
	return lock->waiters.head != GPUSYNC_NONE;
}

static __always_inline bool is_available(const struct gpusync *gs, u32 lock)
{
	return !is_contended(&gs->locks[lock]) && has_room(gs, &gs->locks[lock]);
}

static __always_inline void own(const struct gpusync *gs, u32 node, u32 number)
{
	struct gpusync_lock *lock = &gs->locks[number];

	set16(gs, &claim_of(gs, node)->lock, number);
	set16(gs, &lock->nr_owners, lock->nr_owners + 1U);
	node_append(gs, &lock->owners, node);
}

static __always_inline void disown(const struct gpusync *gs, u32 node, u32 number)
{
	struct gpusync_lock *lock = &gs->locks[number];

	set16(gs, &claim_of(gs, node)->lock, GPUSYNC_NONE);
	set16(gs, &lock->nr_owners, lock->nr_owners - 1U);
	node_unlink(gs, &lock->owners, node);
}

static void start_waiting(const struct gpusync *gs, u32 node, u32 lock)
{
	struct gpusync_claim *claim = claim_of(gs, node);

	set16(gs, &claim->lock, lock);
	set16(gs, &claim->waiting, 1);
	node_append(gs, &gs->locks[lock].waiters, node);
	if (priority_ordered(gs))
		gpusync_order_insert(gs, node);
	gpusync_retry_later(gs, lock);
}

static void stop_waiting(const struct gpusync *gs, u32 node)
{
	struct gpusync_claim *claim = claim_of(gs, node);

	if (priority_ordered(gs))
		gpusync_order_remove(gs, node);
	node_unlink(gs, &gs->locks[claim->lock].waiters, node);
	set16(gs, &claim->waiting, 0);
}

static void grant(const struct gpusync *gs, u32 node)
{
	stop_waiting(gs, node);
	own(gs, node, claim_of(gs, node)->lock);
}

static u32 first_in_line(const struct gpusync *gs, u32 lock)
{
	if (priority_ordered(gs))
		return heap_first(heap_at(gs, gs->order_heaps, lock));
	return gs->locks[lock].waiters.head;
}

/* The waiting node that is next in line, if @lock has room for it. */
static u32 next_owner(const struct gpusync *gs, u32 lock)
{
	return has_room(gs, &gs->locks[lock]) ? first_in_line(gs, lock) : GPUSYNC_NONE;
}

u32 gpusync_engine_successor(const struct gpusync *gs, u32 lock)
{
	u32 node = first_in_line(gs, lock);

	return node == GPUSYNC_NONE ? GPUSYNC_NONE : gpusync_node_task(node);
}

bool gpusync_engine_may_keep(const struct gpusync *gs, u32 id, u32 lock)
{
	u32 successor = gpusync_engine_successor(gs, lock);

	/* A priority that the owner has from the successor does not outrank itself. */
	return successor == GPUSYNC_NONE ||
	       (priority_ordered(gs) &&
		gpusync_outranks(gs, gpusync_effective(gs, id), gpusync_effective(gs, successor)));
}

/* E7: a group gets both of its locks or neither. Returns whether @node may have its own. */
static bool grant_sibling(const struct gpusync *gs, u32 node)
{
	u32 sibling = node ^ 1;
	u32 lock = claim_of(gs, sibling)->lock;

	if (!priority_ordered(gs) || !claim_of(gs, sibling)->waiting)
		return true;
	if (next_owner(gs, lock) != sibling)
		return false;
	grant(gs, sibling);
	gpusync_retry_later(gs, lock);
	return true;
}

/* A task for which a lock stands idle gains nothing by pushing on it. */
static void reserve(const struct gpusync *gs, u32 lock, u32 id)
{
	u32 previous = gs->locks[lock].reserved_for;

	if (previous == id)
		return;
	set16(gs, &gs->locks[lock].reserved_for, id);
	if (previous != GPUSYNC_NONE)
		gpusync_retarget(gs, previous);
	if (id != GPUSYNC_NONE)
		gpusync_retarget(gs, id);
}

static void hand_on(const struct gpusync *gs, u32 lock, u32 requester)
{
	u32 node = next_owner(gs, lock);

	for (; node != GPUSYNC_NONE && grant_sibling(gs, node); node = next_owner(gs, lock)) {
		u32 id = gpusync_node_task(node);

		grant(gs, node);
		gpusync_retarget(gs, id);
		gpusync_inherit(gs, id);
		if (id != requester && !gpusync_waits_for_engine(gs, id))
			mark_changed(gs, id);
	}
	reserve(gs, lock, node == GPUSYNC_NONE ? GPUSYNC_NONE : gpusync_node_task(node));
}

/* Ends an event: makes every grant that has become possible. @requester needs no waking. */
void gpusync_engines_settle(const struct gpusync *gs, u32 requester)
{
	while (gs->state->retry_head != GPUSYNC_NONE) {
		u32 lock = gs->state->retry_head;
		u32 next = gs->locks[lock].retry_next;

		set16(gs, &gs->state->retry_head, next == lock ? GPUSYNC_NONE : next);
		set16(gs, &gs->locks[lock].retry_next, GPUSYNC_NONE);
		hand_on(gs, lock, requester);
	}
}

#define CLAIM(i) (1U << (i))
#define ALL_CLAIMS (CLAIM(0) | CLAIM(1))

/* Gives up the claims in the mask @claims, owned or not. The caller settles. */
static void leave(const struct gpusync *gs, u32 id, u32 claims)
{
	u32 owned[GPUSYNC_CLAIMS] = { GPUSYNC_NONE, GPUSYNC_NONE };

	for (u32 i = 0; i < GPUSYNC_CLAIMS; i++) {
		u32 node = gpusync_node(id, i);
		struct gpusync_claim *claim = claim_of(gs, node);
		u32 lock = claim->lock;

		if (!(claims & CLAIM(i)) || lock == GPUSYNC_NONE)
			continue;
		if (claim->waiting) {
			stop_waiting(gs, node);
			set16(gs, &claim->lock, GPUSYNC_NONE);
		} else {
			disown(gs, node, lock);
			owned[i] = lock;
		}
		gpusync_retry_later(gs, lock);
	}
	gpusync_retarget(gs, id);
	gpusync_inherit(gs, id);
	for (u32 i = 0; i < GPUSYNC_CLAIMS; i++)
		gpusync_inherit_lock(gs, owned[i]);
}

void gpusync_engines_leave(const struct gpusync *gs, u32 id)
{
	leave(gs, id, ALL_CLAIMS);
}

static int leave_and_settle(const struct gpusync *gs, u32 id, u32 claims)
{
	leave(gs, id, claims);
	gpusync_engines_settle(gs, GPUSYNC_NONE);
	return GPUSYNC_OK;
}

/* Ends a request whose claims have joined their queues. */
static int finish_request(const struct gpusync *gs, u32 id)
{
	gpusync_engines_settle(gs, id);
	gpusync_retarget(gs, id);
	return gpusync_waits_for_engine(gs, id) ? GPUSYNC_WAITING : GPUSYNC_GRANTED;
}

/* Requests and releases come from a token holder that is awake. */
static __always_inline int check_caller(const struct gpusync *gs, u32 id)
{
	if (!is_task(gs, id))
		return GPUSYNC_ERR_NO_TASK;
	if (!gpusync_holds_token(gs, id))
		return GPUSYNC_ERR_NO_TOKEN;
	if (gpusync_waits_for_engine(gs, id))
		return GPUSYNC_ERR_WAITS_FOR_ENGINE;
	return GPUSYNC_OK;
}

/* A task's state comes from its last GPU, but what other tasks hand it may lie on any. */
static bool is_source(const struct gpusync *gs, const struct gpusync_task *task, u32 lock)
{
	for (u32 gpu = 0; gpu < gs->state->params.gpus; gpu++) {
		if (gpu != task->gpu && lock == gs->gpus[gpu].engines.outbound)
			return true;
	}
	return false;
}

/* E1 */
static __always_inline bool may_lock(const struct gpusync *gs, const struct gpusync_task *task,
				     u32 lock)
{
	const struct gpusync_engines *engines = &gs->gpus[task->gpu].engines;

	return lock == engines->execution || lock == engines->inbound ||
	       lock == engines->outbound || is_source(gs, task, lock);
}

/* E1, for a task that wants locks @a and @b together, by the means @how. */
static int check_pair(const struct gpusync *gs, const struct gpusync_task *task, u32 a, u32 b,
		      enum gpusync_two_locks how)
{
	u32 inbound = gs->gpus[task->gpu].engines.inbound;

	if (!may_lock(gs, task, a) || !may_lock(gs, task, b))
		return GPUSYNC_ERR_FOREIGN_ENGINE;
	if (a == b)
		return GPUSYNC_ERR_SAME_LOCK;
	if (!(a == inbound && is_source(gs, task, b)) && !(b == inbound && is_source(gs, task, a)))
		return GPUSYNC_ERR_NOT_A_MIGRATION;
	if (gs->state->params.two_locks != how)
		return GPUSYNC_ERR_TWO_LOCKS;
	return GPUSYNC_OK;
}

static __always_inline int request_one(const struct gpusync *gs, u32 node, u32 lock)
{
	if (is_available(gs, lock)) {
		own(gs, node, lock);
		return GPUSYNC_GRANTED;
	}
	start_waiting(gs, node, lock);
	return finish_request(gs, gpusync_node_task(node));
}

static int request_nested(const struct gpusync *gs, u32 id, u32 lock)
{
	const struct gpusync_task *task = &gs->tasks[id];
	u32 unused = task->claims[0].lock == GPUSYNC_NONE ? 0 : 1;
	u32 outer = task->claims[1 - unused].lock;
	int error;

	if (task->claims[unused].lock != GPUSYNC_NONE)
		return GPUSYNC_ERR_HOLDS_ENGINE;
	error = check_pair(gs, task, outer, lock, GPUSYNC_TWO_LOCKS_NESTED);
	if (error)
		return error;
	if (!gpusync_lock_precedes(gs, outer, lock))
		return GPUSYNC_ERR_LOCK_ORDER;
	return request_one(gs, gpusync_node(id, unused), lock);
}

int gpusync_engine_request(const struct gpusync *gs, u32 id, u32 lock)
{
	int error = check_caller(gs, id);

	if (error)
		return error;
	if (has_claims(&gs->tasks[id]))
		return request_nested(gs, id, lock);
	if (!may_lock(gs, &gs->tasks[id], lock))
		return GPUSYNC_ERR_FOREIGN_ENGINE;
	return request_one(gs, gpusync_node(id, 0), lock);
}

int gpusync_engine_request_group(const struct gpusync *gs, u32 id, u32 lock_a, u32 lock_b)
{
	int error = check_caller(gs, id);

	if (error)
		return error;
	if (has_claims(&gs->tasks[id]))
		return GPUSYNC_ERR_HOLDS_ENGINE;
	error = check_pair(gs, &gs->tasks[id], lock_a, lock_b, GPUSYNC_TWO_LOCKS_GROUP);
	if (error)
		return error;

	if (is_available(gs, lock_a) && is_available(gs, lock_b)) {
		own(gs, gpusync_node(id, 0), lock_a);
		own(gs, gpusync_node(id, 1), lock_b);
		return GPUSYNC_GRANTED;
	}
	start_waiting(gs, gpusync_node(id, 0), lock_a);
	start_waiting(gs, gpusync_node(id, 1), lock_b);
	return finish_request(gs, id);
}

/* E6. The outer lock of a nested pair came from an earlier request, so it stays. */
int gpusync_engine_abort(const struct gpusync *gs, u32 id)
{
	if (!is_task(gs, id))
		return GPUSYNC_ERR_NO_TASK;
	if (!has_claims(&gs->tasks[id]))
		return GPUSYNC_ERR_NO_REQUEST;
	if (!gpusync_waits_for_engine(gs, id))
		return GPUSYNC_GRANTED;
	if (gs->state->params.two_locks == GPUSYNC_TWO_LOCKS_GROUP)
		return leave_and_settle(gs, id, ALL_CLAIMS);
	return leave_and_settle(gs, id, gs->tasks[id].claims[0].waiting ? CLAIM(0) : CLAIM(1));
}

static __always_inline int release_one(const struct gpusync *gs, u32 id, u32 i)
{
	u32 lock = gs->tasks[id].claims[i].lock;

	if (is_contended(&gs->locks[lock]))
		return leave_and_settle(gs, id, CLAIM(i));
	disown(gs, gpusync_node(id, i), lock);
	return GPUSYNC_OK;
}

int gpusync_engine_release(const struct gpusync *gs, u32 id, u32 lock)
{
	int error = check_caller(gs, id);

	if (error)
		return error;
	if (!gpusync_owns(gs, id, lock))
		return GPUSYNC_ERR_NOT_OWNER;
	return release_one(gs, id, gs->tasks[id].claims[0].lock == lock ? 0 : 1);
}

int gpusync_engine_release_all(const struct gpusync *gs, u32 id)
{
	int error = check_caller(gs, id);

	if (error)
		return error;
	if (!has_claims(&gs->tasks[id]))
		return GPUSYNC_ERR_NOT_OWNER;
	if (gs->tasks[id].claims[1].lock == GPUSYNC_NONE)
		return release_one(gs, id, 0);
	return leave_and_settle(gs, id, ALL_CLAIMS);
}
