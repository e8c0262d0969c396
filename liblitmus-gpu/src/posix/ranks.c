// SPDX-License-Identifier: MIT
#include "posix/ranks.h"

#include <string.h>

#define VACANT UINT16_MAX
#define STRIDE 3 /* leaves room for two jobs between neighbours */

void ranks_reset(struct ranks *ranks, int highest)
{
	ranks->highest = highest;
	memset(ranks->holder, 0xff, sizeof(ranks->holder));
	memset(&ranks->overflow, 0, sizeof(ranks->overflow));
	memset(ranks->of, 0, sizeof(ranks->of));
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
	if (rank == OVERFLOW_RANK)
		task_set_add(&ranks->overflow, id);
	else
		ranks->holder[rank] = (uint16_t)id;
}

/*
 * Numbers all afresh, with @id in its place. New jobs mostly have the latest deadline, so the jobs
 * go into the upper half where they fit, and the lower half is left for those to come.
 */
static void renumber(struct ranks *ranks, unsigned int id, int id_above)
{
	uint16_t order[MAX_TOP_RANK + 2];
	int count = 0, stride, rank;

	for (rank = ranks->highest; rank >= LOWEST_JOB_RANK - 1; rank--) {
		if (rank == id_above)
			order[count++] = (uint16_t)id;
		if (ranks->holder[rank] != VACANT)
			order[count++] = ranks->holder[rank];
		ranks->holder[rank] = VACANT;
	}
	stride = levels(ranks) / (2 * count + 1);
	stride = stride < 1 ? 1 : stride > STRIDE ? STRIDE : stride;
	rank = ranks->highest - (stride - 1);
	for (int i = 0; i < count; i++, rank -= stride)
		give(ranks, order[i], rank < LOWEST_JOB_RANK ? OVERFLOW_RANK : rank);
}

bool ranks_insert(struct ranks *ranks, unsigned int id, uint64_t deadline_ns)
{
	int above = ranks->highest + 1, below = LOWEST_JOB_RANK - 1, count = 0, step;
	bool earliest, latest;

	ranks->deadline_ns[id] = deadline_ns;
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
	step = (above - below) / 2;

	if (count == levels(ranks))
		give(ranks, id, OVERFLOW_RANK);
	else if (!step)
		renumber(ranks, id, below);
	else if (earliest && latest)
		give(ranks, id, ranks->highest - levels(ranks) / 4);
	else if (latest)
		give(ranks, id, above - (step < STRIDE ? step : STRIDE));
	else if (earliest)
		give(ranks, id, below + (step < STRIDE ? step : STRIDE));
	else
		give(ranks, id, below + step);
	return count != levels(ranks) && !step;
}

bool ranks_remove(struct ranks *ranks, unsigned int id)
{
	unsigned int heir = LGPU_MAX_TASKS;
	int rank = ranks->of[id];

	ranks->of[id] = 0;
	task_set_remove(&ranks->overflow, id);
	if (rank < LOWEST_JOB_RANK)
		return false;
	ranks->holder[rank] = VACANT;
	for_each_task(other, &ranks->overflow)
		if (heir == LGPU_MAX_TASKS || is_earlier(ranks, other, heir))
			heir = other;
	if (heir == LGPU_MAX_TASKS)
		return false;
	task_set_remove(&ranks->overflow, heir);
	ranks_insert(ranks, heir, ranks->deadline_ns[heir]);
	return true;
}
