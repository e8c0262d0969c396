// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * How many stores one event can make. The count follows the code, so keep the two together.
 *
 * There are at most q = min(tasks, M) queued requests and h = min(q, k) holders. An operation on a
 * heap of L levels writes its size, and an item and its position on each level: 2L + 1 stores.
 *
 * One step of gpusync_inherit() writes the priority (2) and the changed set (2). For a waiter it
 * also updates a push heap and, under E7, for each claim an order heap and the retry list (2 to
 * join, 2 to leave). A chain of steps visits no lock twice, for there is no deadlock, and only
 * owners of copy locks can wait. So it has at most min(h, copy locks) + 1 steps. With
 * all-or-nothing groups no owner waits, and it has 2.
 *
 * Every event is at most one token part and one engine part, which are counted below.
 */
#include "heap.h"

struct costs {
	u32 engine_heap;
	u32 chain;
};

static u32 heap_stores(u32 items)
{
	u32 levels = 1;

	for (u32 room = 1; room < items; room = room * GPUSYNC_HEAP_ARITY + 1)
		levels++;
	return 2 * levels + 1;
}

/*
 * The longest token part is A5 for a waiter: leave an FQ, end a donation, admit, steal (leave and
 * join), and request again (join or donate). Each of these 6 moves has at most one chain, 2 heap
 * operations and 20 other stores. TOP changes twice, by 4 heap operations at most. A holder that
 * leaves has no engine, so its own drop is one step. That step, the marks of TOP and of donors,
 * the predictor, a new task's fields and two changes of the last GPU come to under 64 stores.
 */
static u32 token_part(const struct gpusync_params *params, const struct costs *costs)
{
	return 6 * (costs->chain + 20) + (6 * 2 + 2 * 4) * heap_stores(params->max_tasks) + 64;
}

/* Moving a claim in or out takes 16 stores for lists, counts and retries, and an order heap. */
static u32 claim_move(const struct costs *costs)
{
	return 16 + costs->engine_heap;
}

/*
 * Unless locks stand idle, a lock with a waiter is full. So an event frees at most 2 places, and
 * makes at most 2 grants: 4 claim moves in all. The task that the event names, and each grant,
 * retarget once (2 heap operations, 1 store, 2 chains). The oldest owners of 2 locks inherit
 * anew (2 chains), and so do the named task and the 2 granted ones (3 chains, 2 marks).
 */
static u32 engine_part(const struct costs *costs)
{
	return 4 * claim_move(costs) + 3 * (2 * costs->engine_heap + 1) + 11 * costs->chain + 4;
}

/*
 * E7 with groups: a grant changes the heads of two queues, which can allow further grants, though
 * never more than the locks have places. Owners do not wait here, so each inherits in one step of
 * 4 stores. A grant moves 2 claims, retargets, inherits and is marked. It retries 2 locks, as do
 * the named task and each of the token part's 6 chains. A retry can move a reservation, which is 1
 * store and 2 retargets.
 */
static u32 cascade(u32 grants, const struct costs *costs)
{
	u32 retarget = 2 * costs->engine_heap + 1 + 2 * 4;
	u32 retries = 2 * (grants + 1 + 6);

	return grants * (2 * claim_move(costs) + retarget + 4 + 2) + retries * (1 + 2 * retarget);
}

u32 gpusync_worst_event(const struct gpusync_params *params, u32 nr_locks)
{
	u32 queued = min32(params->max_tasks, gpusync_max_queued(params));
	u32 holders = min32(queued, params->gpus * params->tokens_per_gpu);
	bool ordered = params->engine_order == GPUSYNC_ORDER_PRIORITY;
	bool idling = ordered && params->two_locks == GPUSYNC_TWO_LOCKS_GROUP;
	u32 copy_locks = min32(nr_locks - 1, 2 * params->gpus);
	u32 steps = idling ? 2 : min32(holders, copy_locks) + 1;
	u32 places = nr_locks * min32(params->engine_depth, holders);
	struct costs costs = { .engine_heap = heap_stores(holders) };
	u32 step = 4 + costs.engine_heap;

	if (ordered)
		step += (idling ? 2 : 1) * (costs.engine_heap + 4);
	costs.chain = steps * step;
	return token_part(params, &costs) + engine_part(&costs) +
	       (idling ? cascade(min32(holders, places), &costs) : 0);
}

u32 gpusync_undo_capacity(const struct gpusync_config *config)
{
	if (gpusync_config_check(config))
		return 0;
	return gpusync_worst_event(&config->params, gpusync_count_locks(config));
}
