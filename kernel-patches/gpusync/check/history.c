// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What only two successive states can show: I6, I7, and the order of engine grants. */
#include <stdlib.h>

#include "checker.h"

struct record {
	u64 deadline;
	u16 place;
	u16 donee;
	u16 ahead; /* in its FQ */
	u16 ahead_at_lock[GPUSYNC_CLAIMS]; /* among the waiters, by arrival */
	struct gpusync_claim claims[GPUSYNC_CLAIMS];
};

struct gpusync_history {
	struct record *before;
	struct record *after;
	struct record records[];
};

static void take_records(const struct gpusync *gs, struct record *records)
{
	u16 nodes[GPUSYNC_MAX_TASKS];

	for (u32 id = 0; id < gs->state->params.max_tasks; id++) {
		const struct gpusync_task *task = &gs->tasks[id];

		records[id] = (struct record){
			.deadline = task->deadline,
			.place = task->place,
			.donee = (u16)gpusync_donee_of(gs, id),
			.claims = { task->claims[0], task->claims[1] },
		};
	}
	for (u32 id = 0; id < gs->state->params.max_tasks; id++) {
		const struct gpusync_task *task = &gs->tasks[id];
		int count = 0;

		if (task->place == GPUSYNC_HOLDER)
			count = gpusync_read_list(gs, &fq(gs, task->gpu, task->slot)->requests,
						  nodes);
		for (int i = 0; i < count; i++)
			records[gpusync_node_task(nodes[i])].ahead = (u16)i;
	}
	for (u32 lock = 0; lock < gs->state->nr_locks; lock++) {
		int count = gpusync_read_list(gs, &gs->locks[lock].waiters, nodes);

		for (int i = 0; i < count; i++) {
			struct record *record = &records[gpusync_node_task(nodes[i])];

			record->ahead_at_lock[gpusync_node_link(nodes[i]) % GPUSYNC_CLAIMS] =
				(u16)i;
		}
	}
}

struct gpusync_history *gpusync_history_create(const struct gpusync *gs)
{
	size_t tasks = gs->state->params.max_tasks;
	struct gpusync_history *history;

	history = malloc(sizeof(*history) + 2 * tasks * sizeof(struct record));
	if (!history)
		return NULL;
	history->before = history->records;
	history->after = history->records + tasks;
	take_records(gs, history->before);
	return history;
}

void gpusync_history_destroy(struct gpusync_history *history)
{
	free(history);
}

/* One event, as seen from one task. */
struct change {
	const struct gpusync *gs;
	const struct gpusync_history *history;
	struct gpusync_violation *violation;
	u32 id;
	bool named; /* the event was its own */
	const struct record *before;
	const struct record *after;
};

static bool check_progress(const struct change *change)
{
	const struct record *before = change->before, *after = change->after;
	bool ended = after->place <= GPUSYNC_IDLE;
	bool renewed = before->deadline != after->deadline && before->place != GPUSYNC_HOLDER;

	if (change->named && (ended || renewed))
		return true;
	if (ended != (before->place <= GPUSYNC_IDLE) && !change->named)
		return gpusync_violated(change->violation,
					"I1: the request of task %u came or went by itself",
					change->id);
	if (before->place >= GPUSYNC_WAITER &&
	    (after->place < GPUSYNC_WAITER || after->ahead > before->ahead))
		return gpusync_violated(change->violation, "I6: task %u lost its place in the FQs",
					change->id);
	return true;
}

/* One interval and one donee: a request starts to donate only at the moment that it is made. */
static bool check_donation(const struct change *change)
{
	if (change->after->donee == GPUSYNC_NONE || change->after->donee == change->before->donee ||
	    (change->named && change->before->place == GPUSYNC_IDLE))
		return true;
	return gpusync_violated(change->violation, "I7: task %u began a second or a late donation",
				change->id);
}

/* Whether a claim that still waits should have had the lock that claim @i has just been given. */
static bool passed_over(const struct change *change, u32 i, u32 node)
{
	const struct gpusync *gs = change->gs;
	u32 waiter = gpusync_node_task(node), link = gpusync_node_link(node) % GPUSYNC_CLAIMS;
	const struct record *earlier = &change->history->before[waiter];

	/* A waiter that outranked the new owner is still above it, or has raised it to its level.
	 */
	if (gs->state->params.engine_order == GPUSYNC_ORDER_PRIORITY)
		return !above(gs, gs->tasks[change->id].effective, gs->tasks[waiter].effective);
	return !change->before->claims[i].waiting ||
	       earlier->ahead_at_lock[link] < change->before->ahead_at_lock[i];
}

static bool check_grant(const struct change *change, u32 i)
{
	u32 lock = change->after->claims[i].lock;
	u16 nodes[GPUSYNC_MAX_TASKS];
	int count = gpusync_read_list(change->gs, &change->gs->locks[lock].waiters, nodes);

	for (int at = 0; at < count; at++) {
		if (passed_over(change, i, nodes[at]))
			return gpusync_violated(change->violation,
						"E2: task %u got lock %u ahead of task %u",
						change->id, lock, gpusync_node_task(nodes[at]));
	}
	return true;
}

static bool check_claim(const struct change *change, u32 i, bool order_is_visible)
{
	const struct gpusync_claim *before = &change->before->claims[i];
	const struct gpusync_claim *after = &change->after->claims[i];
	bool kept = before->lock == after->lock;

	if (!kept && !change->named)
		return gpusync_violated(change->violation,
					"E2: a claim of task %u came or went by itself",
					change->id);
	if (kept && (after->waiting > before->waiting ||
		     change->after->ahead_at_lock[i] > change->before->ahead_at_lock[i]))
		return gpusync_violated(change->violation, "E2: task %u lost its place at lock %u",
					change->id, after->lock);
	if (after->lock == GPUSYNC_NONE || after->waiting || (kept && !before->waiting))
		return true;
	return !order_is_visible || check_grant(change, i);
}

/*
 * When both of a nested pair of deep locks are given up at once, the grant of the outer one can
 * lower a task that has just won the inner one. Its priority at that moment is then gone.
 */
static bool hides_grant_order(const struct gpusync_params *params, const struct record *named)
{
	return params->engine_order == GPUSYNC_ORDER_PRIORITY && params->engine_depth > 1 &&
	       params->two_locks == GPUSYNC_TWO_LOCKS_NESTED &&
	       named->claims[0].lock != GPUSYNC_NONE && named->claims[1].lock != GPUSYNC_NONE;
}

static bool check_changes(const struct gpusync_history *history, const struct gpusync *gs,
			  u32 named, struct gpusync_violation *violation)
{
	const struct record *before = &history->before[named], *after = &history->after[named];
	bool a3 = before->place == GPUSYNC_DONOR && after->place <= GPUSYNC_IDLE;
	bool a5 = before->place > GPUSYNC_IDLE && before->deadline != after->deadline;
	bool visible = !hides_grant_order(&gs->state->params, before);

	for (u32 id = 0; id < gs->state->params.max_tasks; id++) {
		struct change change = {
			.gs = gs,
			.history = history,
			.violation = violation,
			.id = id,
			.named = id == named,
			.before = &history->before[id],
			.after = &history->after[id],
		};

		if (!check_progress(&change) || !(a3 || a5 || check_donation(&change)) ||
		    !check_claim(&change, 0, visible) || !check_claim(&change, 1, visible))
			return false;
	}
	return true;
}

bool gpusync_check_event(struct gpusync_history *history, const struct gpusync *gs, u32 id,
			 struct gpusync_violation *violation)
{
	struct record *spare = history->before;
	bool sound;

	if (id >= gs->state->params.max_tasks)
		return gpusync_violated(violation, "range: the event names no task");
	violation->text[0] = '\0';
	take_records(gs, history->after);
	sound = check_changes(history, gs, id, violation);
	history->before = history->after;
	history->after = spare;
	return sound;
}
