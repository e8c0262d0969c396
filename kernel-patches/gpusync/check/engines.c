// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The state of the engine locks, and I5. */
#include "checker.h"

static bool check_list(const struct checker *checker, u32 number, bool waiting, u32 *listed)
{
	const struct gpusync_lock *lock = &checker->gs->locks[number];
	u16 nodes[GPUSYNC_MAX_TASKS];
	int count = gpusync_read_list(checker->gs, waiting ? &lock->waiters : &lock->owners, nodes);
	bool sound = count >= 0 && (waiting || count == lock->nr_owners);

	for (int i = 0; sound && i < count; i++) {
		sound = gpusync_node_link(nodes[i]) < GPUSYNC_CLAIMS &&
			claim_at(checker->gs, nodes[i])->lock == number &&
			claim_at(checker->gs, nodes[i])->waiting == waiting;
	}
	if (!sound)
		return gpusync_violated(checker->violation, "E2: a list of lock %u is broken",
					number);
	*listed += (u32)count;
	return true;
}

static bool leaves_another_gpu(const struct checker *checker, u32 own_gpu, u32 lock)
{
	for (u32 gpu = 0; gpu < checker->params->gpus; gpu++) {
		if (gpu != own_gpu && checker->gs->gpus[gpu].engines.outbound == lock)
			return true;
	}
	return false;
}

/* E1 and E4 */
static bool claims_allowed(const struct checker *checker, const struct gpusync_task *task)
{
	const struct gpusync *gs = checker->gs;
	const struct gpusync_engines *own = &gs->gpus[task->gpu].engines;
	u32 a = task->claims[0].lock, b = task->claims[1].lock;

	if (task->place != GPUSYNC_HOLDER)
		return false;
	if (a == GPUSYNC_NONE || b == GPUSYNC_NONE) {
		u32 only = a == GPUSYNC_NONE ? b : a;

		return only == own->execution || only == own->inbound || only == own->outbound ||
		       leaves_another_gpu(checker, task->gpu, only);
	}
	if (a == b || (a != own->inbound && b != own->inbound) ||
	    !leaves_another_gpu(checker, task->gpu, a == own->inbound ? b : a))
		return false;
	if (checker->params->two_locks == GPUSYNC_TWO_LOCKS_GROUP)
		return checker->params->engine_order == GPUSYNC_ORDER_FIFO ||
		       task->claims[0].waiting == task->claims[1].waiting;
	return !task->claims[gpusync_lock_precedes(gs, a, b) ? 0 : 1].waiting;
}

static bool check_claims(const struct checker *checker)
{
	u32 listed = 0, claims = 0;

	for (u32 lock = 0; lock < checker->gs->state->nr_locks; lock++) {
		if (!check_list(checker, lock, false, &listed) ||
		    !check_list(checker, lock, true, &listed))
			return false;
		if (checker->gs->locks[lock].nr_owners > checker->params->engine_depth)
			return gpusync_violated(checker->violation,
						"E8: lock %u has too many owners", lock);
	}
	for (u32 id = 0; id < checker->params->max_tasks; id++) {
		const struct gpusync_task *task = &checker->gs->tasks[id];
		u32 used = 0;

		for (u32 i = 0; i < GPUSYNC_CLAIMS; i++) {
			if (task->claims[i].lock != GPUSYNC_NONE)
				used++;
			else if (task->claims[i].waiting)
				return gpusync_violated(checker->violation,
							"E2: task %u waits for no lock", id);
		}
		if (used && !claims_allowed(checker, task))
			return gpusync_violated(checker->violation,
						"E1: task %u may not have the locks that it has",
						id);
		claims += used;
	}
	if (claims != listed)
		return gpusync_violated(checker->violation, "E2: %u claims, but the locks have %u",
					claims, listed);
	return true;
}

/*
 * The waiter for which @number has room. Under E7 that rests on the recorded priorities, which in
 * turn are held against the pushes that follow from it.
 */
static u32 idles_for(const struct checker *checker, u32 number)
{
	const struct gpusync *gs = checker->gs;
	u16 nodes[GPUSYNC_MAX_TASKS];
	u32 best = GPUSYNC_NONE;
	int count;

	if (gs->locks[number].nr_owners == checker->params->engine_depth)
		return GPUSYNC_NONE;
	count = gpusync_read_list(gs, &gs->locks[number].waiters, nodes);
	for (int i = 0; i < count; i++) {
		u32 id = gpusync_node_task(nodes[i]);

		if (best == GPUSYNC_NONE ||
		    above(gs, gs->tasks[id].effective, gs->tasks[best].effective))
			best = id;
	}
	return best;
}

/* Finds the lock that each waiter pushes on. A waiter without one should have been granted. */
static bool check_waiting(struct checker *checker)
{
	const struct gpusync *gs = checker->gs;
	u16 reserved[GPUSYNC_MAX_LOCKS];

	for (u32 lock = 0; lock < gs->state->nr_locks; lock++) {
		reserved[lock] = (u16)idles_for(checker, lock);
		if (reserved[lock] != GPUSYNC_NONE &&
		    checker->params->engine_order == GPUSYNC_ORDER_FIFO)
			return gpusync_violated(checker->violation,
						"E2: lock %u has room and a waiter", lock);
		if (reserved[lock] != gs->locks[lock].reserved_for)
			return gpusync_violated(checker->violation,
						"E7: lock %u is reserved for the wrong task", lock);
	}
	for (u32 id = 0; id < checker->params->max_tasks; id++) {
		int target = -1;

		for (u32 i = 0; i < GPUSYNC_CLAIMS; i++) {
			const struct gpusync_claim *claim = &gs->tasks[id].claims[i];

			if (claim->waiting && claim->lock < gs->state->nr_locks &&
			    reserved[claim->lock] != id && claim->lock > target)
				target = claim->lock;
		}
		if (target < 0 && gpusync_waits_for_engine(gs, id))
			return gpusync_violated(checker->violation,
						"E7: task %u waits although it could be granted",
						id);
		checker->target[id] = target < 0 ? GPUSYNC_NONE : (u16)target;
		if (checker->target[id] != gs->tasks[id].pushes_on)
			return gpusync_violated(checker->violation,
						"E5: task %u pushes on the wrong lock", id);
	}
	return true;
}

/* Offers the P2 value of @id to every task down its chain. */
static bool spread(const struct checker *checker, u32 id, u16 *effective)
{
	const struct gpusync *gs = checker->gs;
	u16 priority = checker->by_queue[id];
	u32 steps = 0;

	for (u32 at = id;; steps++) {
		u32 lock = checker->target[at];

		if (above(gs, priority, effective[at]))
			effective[at] = priority;
		if (lock == GPUSYNC_NONE || gs->locks[lock].owners.head == GPUSYNC_NONE)
			return true;
		if (steps == gs->state->nr_locks)
			return gpusync_violated(checker->violation, "E4: task %u is deadlocked",
						id);
		at = gpusync_node_task(gs->locks[lock].owners.head);
	}
}

static bool check_priorities(const struct checker *checker)
{
	const struct gpusync *gs = checker->gs;
	u32 max_tasks = checker->params->max_tasks;
	u16 effective[GPUSYNC_MAX_TASKS];
	bool in_use[GPUSYNC_MAX_TASKS];

	for (u32 id = 0; id < max_tasks; id++) {
		effective[id] = (u16)id;
		in_use[id] = false;
	}
	for (u32 id = 0; id < max_tasks; id++) {
		if (!spread(checker, id, effective))
			return false;
	}
	for (u32 id = 0; id < max_tasks; id++) {
		const struct gpusync_task *task = &gs->tasks[id];

		if (task->effective != effective[id] || task->queue_best != checker->by_queue[id] ||
		    task->effective_deadline != gs->tasks[effective[id]].deadline)
			return gpusync_violated(checker->violation,
						"I5: task %u runs at the priority of %u, not of %u",
						id, task->effective, effective[id]);
		if (task->place == GPUSYNC_ABSENT || gpusync_waits(gs, id))
			continue;
		if (in_use[effective[id]])
			return gpusync_violated(checker->violation,
						"I5: two runnable tasks have the priority of %u",
						effective[id]);
		in_use[effective[id]] = true;
	}
	return true;
}

bool gpusync_check_engines(struct checker *checker)
{
	return check_claims(checker) && check_waiting(checker) && check_priorities(checker);
}
