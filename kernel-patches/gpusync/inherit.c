// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Transitive priority inheritance through engine locks (E3).
 *
 * A waiter pushes on one lock, and one owner of a lock inherits: the oldest (E8). So a priority
 * travels along a single path, and reaches at most one task that can run (I5).
 */
#include "heap.h"

static bool runs_before(const struct gpusync_heap *heap, u32 a, u32 b)
{
	const struct gpusync_task *first = &heap->gs->tasks[a];
	const struct gpusync_task *second = &heap->gs->tasks[b];

	if (first->effective_deadline != second->effective_deadline)
		return first->effective_deadline < second->effective_deadline;
	return first->effective < second->effective;
}

static u16 *push_position(const struct gpusync_heap *heap, u32 id)
{
	return &heap->gs->tasks[id].push_pos;
}

static bool node_before(const struct gpusync_heap *heap, u32 a, u32 b)
{
	return runs_before(heap, gpusync_node_task(a), gpusync_node_task(b));
}

static u16 *order_position(const struct gpusync_heap *heap, u32 node)
{
	return &claim_of(heap->gs, node)->order_pos;
}

static const struct gpusync_heap_ops push_ops = { runs_before, push_position };
static const struct gpusync_heap_ops order_ops = { node_before, order_position };

static struct gpusync_heap push_heap(const struct gpusync *gs, u32 lock)
{
	return (struct gpusync_heap){ .gs = gs, .words = heap_at(gs, gs->push_heaps, lock) };
}

static struct gpusync_heap order_heap(const struct gpusync *gs, u32 node)
{
	u16 *words = heap_at(gs, gs->order_heaps, claim_of(gs, node)->lock);

	return (struct gpusync_heap){ .gs = gs, .words = words };
}

void gpusync_order_insert(const struct gpusync *gs, u32 node)
{
	struct gpusync_heap heap = order_heap(gs, node);

	heap_insert(&heap, &order_ops, node);
}

void gpusync_order_remove(const struct gpusync *gs, u32 node)
{
	struct gpusync_heap heap = order_heap(gs, node);

	heap_remove(&heap, &order_ops, node);
}

/*
 * Leaves @number for gpusync_engines_settle(), if that could have anything to do. Grants wait for
 * the end of the event, so that none rests on a priority that the same event changes again.
 */
void gpusync_retry_later(const struct gpusync *gs, u32 number)
{
	struct gpusync_lock *lock = &gs->locks[number];
	u32 head = gs->state->retry_head;
	bool may_grant = lock->waiters.head != GPUSYNC_NONE && has_room(gs, lock);

	if (lock->retry_next != GPUSYNC_NONE || (!may_grant && lock->reserved_for == GPUSYNC_NONE))
		return;
	set16(gs, &lock->retry_next, head == GPUSYNC_NONE ? number : head); /* the last: itself */
	set16(gs, &gs->state->retry_head, number);
}

/* E7: a waiter moves in its queues when its priority changes. */
static void reorder(const struct gpusync *gs, u32 id)
{
	for (u32 i = 0; i < GPUSYNC_CLAIMS; i++) {
		u32 node = gpusync_node(id, i);
		struct gpusync_heap heap;

		if (!claim_of(gs, node)->waiting)
			continue;
		heap = order_heap(gs, node);
		heap_update(&heap, &order_ops, node);
		gpusync_retry_later(gs, claim_of(gs, node)->lock);
	}
}

/* Works the priority of @id out from what it holds now. Returns whether that changed it. */
static bool recompute(const struct gpusync *gs, u32 id)
{
	struct gpusync_task *task = &gs->tasks[id];
	u32 best = task->queue_best;
	u64 deadline = gs->tasks[best].deadline;

	for (u32 i = 0; i < GPUSYNC_CLAIMS; i++) {
		u32 lock = task->claims[i].lock;
		const struct gpusync_task *pusher;
		u32 first;

		if (lock == GPUSYNC_NONE || gs->locks[lock].owners.head != gpusync_node(id, i))
			continue;
		first = heap_first(heap_at(gs, gs->push_heaps, lock));
		if (first == GPUSYNC_NONE)
			continue;
		pusher = &gs->tasks[first];
		if (pusher->effective_deadline < deadline ||
		    (pusher->effective_deadline == deadline && pusher->effective < best)) {
			best = pusher->effective;
			deadline = pusher->effective_deadline;
		}
	}
	if (best == task->effective && deadline == task->effective_deadline)
		return false;
	set16(gs, &task->effective, best);
	set64(gs, &task->effective_deadline, deadline);
	return true;
}

static u32 heir_of(const struct gpusync *gs, u32 lock)
{
	u32 oldest = gs->locks[lock].owners.head;

	return oldest == GPUSYNC_NONE ? GPUSYNC_NONE : gpusync_node_task(oldest);
}

/* Something that @id inherits from has changed. Carries a raise or a drop down the chain. */
void gpusync_inherit(const struct gpusync *gs, u32 id)
{
	while (id != GPUSYNC_NONE && recompute(gs, id)) {
		u32 lock = gs->tasks[id].pushes_on;
		struct gpusync_heap heap;

		mark_changed(gs, id);
		if (priority_ordered(gs))
			reorder(gs, id);
		if (lock == GPUSYNC_NONE)
			return;
		heap = push_heap(gs, lock);
		heap_update(&heap, &push_ops, id);
		id = heir_of(gs, lock);
	}
}

/* The oldest owner of @lock, or the set of tasks that push on it, has changed. */
void gpusync_inherit_lock(const struct gpusync *gs, u32 lock)
{
	if (lock != GPUSYNC_NONE)
		gpusync_inherit(gs, heir_of(gs, lock));
}

/* E5: the highest-numbered lock that @id waits for, other than one that stands idle for it. */
static u32 push_target(const struct gpusync *gs, u32 id)
{
	u32 target = GPUSYNC_NONE;

	for (u32 i = 0; i < GPUSYNC_CLAIMS; i++) {
		const struct gpusync_claim *claim = &gs->tasks[id].claims[i];

		if (claim->waiting && gs->locks[claim->lock].reserved_for != id &&
		    (target == GPUSYNC_NONE || claim->lock > target))
			target = claim->lock;
	}
	return target;
}

/* The locks that @id waits for have changed. */
void gpusync_retarget(const struct gpusync *gs, u32 id)
{
	u32 from = gs->tasks[id].pushes_on;
	u32 to = push_target(gs, id);
	struct gpusync_heap heap;

	if (from == to)
		return;
	if (from != GPUSYNC_NONE) {
		heap = push_heap(gs, from);
		heap_remove(&heap, &push_ops, id);
	}
	if (to != GPUSYNC_NONE) {
		heap = push_heap(gs, to);
		heap_insert(&heap, &push_ops, id);
	}
	set16(gs, &gs->tasks[id].pushes_on, to);
	gpusync_inherit_lock(gs, from);
	gpusync_inherit_lock(gs, to);
}
