// SPDX-License-Identifier: MIT
#include "posix/ranks.h"

#include <string.h>

#define VACANT UINT16_MAX
#define STRIDE 3 /* leaves room for two jobs between neighbours */

void ranks_reset(struct ranks *ranks, int highest)
{
	ranks->highest = highest;
	ranks->jobs = 0;
	memset(ranks->holder, 0xff, sizeof(ranks->holder));
	ranks->overflow = ranks->idle = ranks->heirs = ranks->moved = (struct task_set){ 0 };
	memset(ranks->of, 0, sizeof(ranks->of));
	memset(ranks->uses, 0xff, sizeof(ranks->uses));
	memset(ranks->users, 0, sizeof(ranks->users));
}

static bool is_earlier(const struct ranks *ranks, unsigned int a, unsigned int b)
{
	uint64_t a_ns = ranks->deadline_ns[a], b_ns = ranks->deadline_ns[b];

	return a_ns != b_ns ? a_ns < b_ns : a < b;
}

static int levels(const struct ranks *ranks)
{
	return ranks->highest - LOWEST_JOB_RANK + 1;
}

static void give(struct ranks *ranks, unsigned int id, int rank)
{
	ranks->of[id] = (uint8_t)rank;
	task_set_add(&ranks->moved, id);
	if (rank == OVERFLOW_RANK)
		task_set_add(&ranks->overflow, id);
	else if (rank <= ranks->highest)
		ranks->holder[rank] = (uint16_t)id;
}

/* Jobs in EDF order: at most one for each rank, and one that is left over. */
struct order {
	int count;
	uint16_t ids[MAX_TOP_RANK + 1];
};

/* Leaves every rank vacant. */
static struct order take_holders(struct ranks *ranks)
{
	struct order order = { 0 };

	for (int rank = ranks->highest; rank >= LOWEST_JOB_RANK; rank--) {
		if (ranks->holder[rank] != VACANT)
			order.ids[order.count++] = ranks->holder[rank];
		ranks->holder[rank] = VACANT;
	}
	return order;
}

/* If that would make more than @most, the latest is left out. */
static void sort_in(const struct ranks *ranks, struct order *order, unsigned int id, int most)
{
	int at = order->count;

	for (; at && is_earlier(ranks, id, order->ids[at - 1]); at--)
		if (at < most)
			order->ids[at] = order->ids[at - 1];
	if (at < most)
		order->ids[at] = (uint16_t)id;
	order->count += order->count < most;
}

/*
 * New jobs mostly have the latest deadline, or else come just after the @newest. So the jobs take
 * up half the ranks if they fit, and the rest is left in those two places.
 */
static void renumber(struct ranks *ranks, const struct order *order, unsigned int newest)
{
	int stride = levels(ranks) / (2 * order->count + 1), rank;

	stride = stride < 1 ? 1 : stride > STRIDE ? STRIDE : stride;
	rank = ranks->highest - (stride - 1);
	for (int i = 0; i < order->count; i++, rank -= stride) {
		task_set_remove(&ranks->overflow, order->ids[i]);
		give(ranks, order->ids[i], rank);
		if (order->ids[i] == newest)
			rank -= (levels(ranks) - order->count * stride) / 2;
	}
}

/* While any job overflows, at least this many have a rank. */
static int fewest_ranked(const struct ranks *ranks)
{
	return (int)min_u64(levels(ranks) / 2 + ranks->cpus, levels(ranks));
}

/* For more jobs than ranks: the latest overflow, so as to leave gaps evenly among the others. */
static void thin_out(struct ranks *ranks, const struct order *order)
{
	int kept = (levels(ranks) + fewest_ranked(ranks)) / 2;

	for (int i = 0; i < order->count; i++)
		give(ranks, order->ids[i],
		     i < kept ? ranks->highest - i * levels(ranks) / kept : OVERFLOW_RANK);
}

static bool is_vacant(const struct ranks *ranks, int rank)
{
	return rank >= LOWEST_JOB_RANK && rank <= ranks->highest && ranks->holder[rank] == VACANT;
}

/* Puts @id just above the rank @below, and moves its neighbours towards the nearest gap. */
static void squeeze_in(struct ranks *ranks, unsigned int id, int below)
{
	int up = below + 1, down = below;

	while (!is_vacant(ranks, up) && !is_vacant(ranks, down))
		up++, down--;
	if (is_vacant(ranks, down)) {
		for (; down < below; down++)
			give(ranks, ranks->holder[down + 1], down);
		give(ranks, id, below);
	} else {
		for (; up > below + 1; up--)
			give(ranks, ranks->holder[up - 1], up);
		give(ranks, id, below + 1);
	}
}

static int count_ranked(const struct ranks *ranks)
{
	int count = 0;

	for (int rank = LOWEST_JOB_RANK; rank <= ranks->highest; rank++)
		count += ranks->holder[rank] != VACANT;
	return count;
}

static bool overflows(const struct ranks *ranks)
{
	return !task_set_is_empty(&ranks->overflow);
}

/* For a job that belongs just above the rank @below, where there is no gap. */
static void make_room(struct ranks *ranks, unsigned int id, int below)
{
	bool is_full = count_ranked(ranks) == levels(ranks);
	struct order order;

	if (!is_full && overflows(ranks)) {
		squeeze_in(ranks, id, below);
		return;
	}
	order = take_holders(ranks);
	sort_in(ranks, &order, id, levels(ranks) + 1);
	if (is_full)
		thin_out(ranks, &order);
	else
		renumber(ranks, &order, id);
}

static void place(struct ranks *ranks, unsigned int id)
{
	int above = ranks->highest + 1, below = LOWEST_JOB_RANK - 1, count = 0, step;
	bool earliest, latest;

	for (int rank = ranks->highest; rank > below; rank--) {
		if (ranks->holder[rank] == VACANT)
			continue;
		if (is_earlier(ranks, ranks->holder[rank], id))
			above = rank, count++;
		else
			below = rank;
	}
	earliest = above > ranks->highest;
	latest = below < LOWEST_JOB_RANK;
	step = (int)min_u64((above - below) / 2, STRIDE);

	if (latest && (count == levels(ranks) || overflows(ranks)))
		give(ranks, id, OVERFLOW_RANK);
	else if (!step)
		make_room(ranks, id, below);
	else if (earliest && latest)
		give(ranks, id, ranks->highest - levels(ranks) / 4);
	else
		give(ranks, id, earliest ? below + step : above - step);
}

void ranks_insert(struct ranks *ranks, unsigned int id, uint64_t deadline_ns)
{
	ranks->deadline_ns[id] = deadline_ns;
	ranks->jobs++;
	place(ranks, id);
	if (!ranks->users[id])
		task_set_add(&ranks->idle, id);
}

static void vacate(struct ranks *ranks, unsigned int id)
{
	ranks->holder[ranks->of[id]] = VACANT;
	ranks->of[id] = 0;
	task_set_remove(&ranks->overflow, id);
	task_set_remove(&ranks->idle, id);
}

static void refill(struct ranks *ranks)
{
	struct order order;

	if (!overflows(ranks) || count_ranked(ranks) >= fewest_ranked(ranks))
		return;
	order = take_holders(ranks);
	for_each_task(id, &ranks->overflow)
		sort_in(ranks, &order, id, levels(ranks));
	renumber(ranks, &order, VACANT);
}

void ranks_remove(struct ranks *ranks, unsigned int id)
{
	ranks->jobs -= ranks->of[id] != 0;
	vacate(ranks, id);
	refill(ranks);
}

void ranks_follow(struct ranks *ranks, unsigned int id, unsigned int source, bool can_run)
{
	unsigned int used = ranks->uses[id];

	(source == id ? task_set_remove : task_set_add)(&ranks->heirs, id);
	ranks->uses[id] = can_run ? (uint16_t)source : VACANT;
	if (used != VACANT && !--ranks->users[used] && ranks->of[used])
		task_set_add(&ranks->idle, used);
	if (!can_run || ranks->users[source]++)
		return;
	task_set_remove(&ranks->idle, source);
	if (ranks_is_aside(ranks, source))
		place(ranks, source);
}

void ranks_set_idle_aside(struct ranks *ranks)
{
	if (task_set_is_empty(&ranks->idle) || (ranks->jobs <= levels(ranks) && !overflows(ranks)))
		return;
	for_each_task(id, &ranks->idle) {
		vacate(ranks, id);
		give(ranks, id, top_rank_over(ranks->highest));
	}
	refill(ranks);
}

bool ranks_are_in_range(const struct ranks *ranks, unsigned int tasks)
{
	for (int rank = 0; rank <= MAX_TOP_RANK; rank++)
		if (ranks->holder[rank] != VACANT && ranks->holder[rank] >= tasks)
			return false;
	for (unsigned int id = 0; id < tasks; id++)
		if (ranks->of[id] > top_rank_over(ranks->highest) ||
		    (ranks->uses[id] != VACANT && ranks->uses[id] >= tasks))
			return false;
	return task_set_next(&ranks->overflow, tasks) == LGPU_MAX_TASKS &&
	       task_set_next(&ranks->idle, tasks) == LGPU_MAX_TASKS;
}
