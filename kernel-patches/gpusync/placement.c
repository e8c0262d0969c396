// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Which FQ a request joins (Admit, H1), and which waiter a free token steals (F3, H2). */
#include "heap.h"

/* One GPU's best FQ. Its fields are in the order in which they decide, lower being better. */
struct offer {
	u64 cost;
	u32 away; /* 0 on the task's last GPU */
	u32 residents;
	u32 holders;
	struct gpusync_fq fq;
};

/* A free token beats every busy one of its GPU, by length and by load alike. */
static u32 best_slot(const struct gpusync *gs, u32 gpu)
{
	u32 slot = gpusync_bitmap_next(&gs->gpus[gpu].free_slots, 0);

	return slot != GPUSYNC_NONE ? slot : heap_first(heap_at(gs, gs->busy_heaps, gpu));
}

/* Offers come in order of GPU, so of two with the same slot the earlier has the lower token. */
static bool beats(const struct offer *a, const struct offer *b)
{
	if (a->cost != b->cost)
		return a->cost < b->cost;
	if (a->away != b->away)
		return a->away < b->away;
	if (a->residents != b->residents)
		return a->residents < b->residents;
	if (a->holders != b->holders)
		return a->holders < b->holders;
	return a->fq.slot < b->fq.slot;
}

/* Fewer than M <= kc requests are queued, so some FQ is shorter than c. */
struct gpusync_fq gpusync_choose_queue(const struct gpusync *gs, u32 id)
{
	const struct gpusync_task *task = &gs->tasks[id];
	const struct gpusync_state *state = gs->state;
	struct offer best = { .cost = ~0ULL };

	if (task->pinned_gpu != GPUSYNC_NONE)
		return (struct gpusync_fq){ task->pinned_gpu, best_slot(gs, task->pinned_gpu) };

	for (u32 gpu = 0; gpu < state->params.gpus; gpu++) {
		u32 slot = best_slot(gs, gpu);
		const struct gpusync_queue *queue = queue_at(gs, gpu, slot);
		struct offer offer = {
			.cost = queue->length,
			.holders = heap_size(heap_at(gs, gs->busy_heaps, gpu)),
			.fq = { gpu, slot },
		};

		if (queue->length >= state->max_length)
			continue;
		if (state->params.affinity) {
			offer.cost = queue->load_ns +
				     gpusync_estimate_ns(gs, id, distance_to(gs, id, gpu));
			offer.away = gpu != task->last_gpu;
			offer.residents = gs->gpus[gpu].residents;
		}
		if (beats(&offer, &best))
			best = offer;
	}
	return best.fq;
}

/* How many classes nearer to its state waiter @id would be on @gpu. It may be negative. */
static int gain(const struct gpusync *gs, u32 id, u32 gpu)
{
	return (int)gs->tasks[id].distance - (int)distance_to(gs, id, gpu);
}

/*
 * H2. The gain depends on the freed GPU, so no one order of the waiters serves. But an unpinned
 * request waits in an FQ only if k < M, so by default there are fewer of them than CPUs.
 */
static u32 steal_nearest(const struct gpusync *gs, u32 gpu, u32 best, const u16 *unpinned)
{
	int best_gain = 0; /* that of a waiter pinned to @gpu */

	for (u32 i = 0; i < heap_size(unpinned); i++) {
		u32 id = heap_items(unpinned)[i];
		int nearer = gain(gs, id, gpu);

		if (best == GPUSYNC_NONE || nearer > best_gain ||
		    (nearer == best_gain && waits_ahead(&gs->tasks[id], &gs->tasks[best]))) {
			best = id;
			best_gain = nearer;
		}
	}
	return best;
}

/* The waiter that gets a free token of @gpu, or GPUSYNC_NONE if none may use it. */
u32 gpusync_choose_steal(const struct gpusync *gs, u32 gpu)
{
	const u16 *unpinned = heap_at(gs, gs->steal_heaps, gs->state->params.gpus);
	u32 pinned = heap_first(heap_at(gs, gs->steal_heaps, gpu));
	u32 other = heap_first(unpinned);

	if (other == GPUSYNC_NONE)
		return pinned;
	if (gs->state->params.affinity)
		return steal_nearest(gs, gpu, pinned, unpinned);
	if (pinned == GPUSYNC_NONE)
		return other;
	return gpusync_outranks(gs, lender_of(gs, pinned), lender_of(gs, other)) ? pinned : other;
}
