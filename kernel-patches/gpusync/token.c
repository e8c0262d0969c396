// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The R2DGLP's rules for requests, donation, refills and aborts (R1 to R3, F1 to F3, A1 to A5).
 *
 * Every request is in one of two heaps: TOP, or the rest, which by I3 are PQ and the donees. An
 * event moves at most one request across the boundary each way, and the rules repair I3 around it.
 */
#include "heap.h"

static bool higher(const struct gpusync_heap *heap, u32 a, u32 b)
{
	return gpusync_outranks(heap->gs, a, b);
}

static bool lower(const struct gpusync_heap *heap, u32 a, u32 b)
{
	return gpusync_outranks(heap->gs, b, a);
}

static u16 *rank_position(const struct gpusync_heap *heap, u32 id)
{
	return &heap->gs->tasks[id].rank_pos;
}

static const struct gpusync_heap_ops top_ops = { lower, rank_position };
static const struct gpusync_heap_ops rest_ops = { higher, rank_position };

static void rank(const struct gpusync *gs, u32 id, bool in_top)
{
	struct gpusync_heap heap = { .gs = gs, .words = in_top ? gs->top : gs->rest };

	set16(gs, &gs->tasks[id].in_top, in_top);
	if (in_top)
		heap_insert(&heap, &top_ops, id);
	else
		heap_insert(&heap, &rest_ops, id);
}

static void unrank(const struct gpusync *gs, u32 id)
{
	bool in_top = gs->tasks[id].in_top;
	struct gpusync_heap heap = { .gs = gs, .words = in_top ? gs->top : gs->rest };

	if (in_top)
		heap_remove(&heap, &top_ops, id);
	else
		heap_remove(&heap, &rest_ops, id);
}

static void cross_boundary(const struct gpusync *gs, u32 id)
{
	unrank(gs, id);
	rank(gs, id, !gs->tasks[id].in_top);
}

/* Forgets the rank of @id. Returns the request that enters TOP in its place, if any does. */
static u32 leave_ranks(const struct gpusync *gs, u32 id)
{
	u32 entering = gs->tasks[id].in_top ? heap_first(gs->rest) : GPUSYNC_NONE;

	unrank(gs, id);
	if (entering != GPUSYNC_NONE)
		cross_boundary(gs, entering);
	return entering;
}

/* Ranks @id while TOP is full. Returns the request that it pushes out of TOP, if it does. */
static u32 contest_top(const struct gpusync *gs, u32 id)
{
	u32 lowest = heap_first(gs->top);
	bool wins = gpusync_outranks(gs, id, lowest);

	if (wins)
		cross_boundary(gs, lowest);
	rank(gs, id, wins);
	return wins ? lowest : GPUSYNC_NONE;
}

/* For a request outside the FQs. A donee that it had is the caller's to see to. */
static void set_place(const struct gpusync *gs, u32 id, enum gpusync_place place, u32 donee)
{
	set16(gs, &gs->tasks[id].place, place);
	set16(gs, &gs->tasks[id].partner, donee);
}

static void donate(const struct gpusync *gs, u32 donor, u32 donee)
{
	set_place(gs, donor, GPUSYNC_DONOR, donee);
	gpusync_queue_set_donor(gs, donee, donor);
}

/* R3: @donor is in TOP without a donee, and @ousted has just left TOP. */
static void displace(const struct gpusync *gs, u32 donor, u32 ousted)
{
	u32 donee = gpusync_donee_of(gs, ousted);

	if (donee == GPUSYNC_NONE)
		donee = ousted;
	else
		set_place(gs, ousted, GPUSYNC_IN_PQ, GPUSYNC_NONE);
	donate(gs, donor, donee);
}

/* A3: @donee has lost its donor or its place in TOP, and @entering has just entered TOP. */
static void find_donor(const struct gpusync *gs, u32 donee, u32 entering)
{
	u32 donor = entering;

	if (gpusync_place_of(gs, entering) != GPUSYNC_IN_PQ) {
		donor = gpusync_donor_of(gs, entering);
		gpusync_queue_set_donor(gs, entering, GPUSYNC_NONE);
	}
	if (entering != donee)
		donate(gs, donor, donee);
}

/* R1 to R3. By I2, fewer than M requests are queued exactly when TOP is not full. */
void gpusync_token_enter(const struct gpusync *gs, u32 id)
{
	u32 ousted;

	if (heap_size(gs->top) < gs->state->params.max_queued) {
		rank(gs, id, true);
		gpusync_queue_join(gs, id, gpusync_choose_queue(gs, id));
		return;
	}
	ousted = contest_top(gs, id);
	if (ousted == GPUSYNC_NONE)
		set_place(gs, id, GPUSYNC_IN_PQ, GPUSYNC_NONE);
	else
		displace(gs, id, ousted);
}

static void admit(const struct gpusync *gs, u32 id)
{
	set16(gs, &gs->tasks[id].partner, GPUSYNC_NONE);
	gpusync_queue_join(gs, id, gpusync_choose_queue(gs, id));
	if (gpusync_holds_token(gs, id))
		mark_changed(gs, id);
}

/* F3 */
static void steal(const struct gpusync *gs, struct gpusync_fq fq)
{
	u32 id = gpusync_choose_steal(gs, fq.gpu);

	if (id == GPUSYNC_NONE)
		return;
	gpusync_queue_leave(gs, id);
	gpusync_queue_join(gs, id, fq);
	mark_changed(gs, id);
}

/* F1 to F3: a request has left @fq. It had @donor, or else @entering may have entered TOP. */
static void refill(const struct gpusync *gs, struct gpusync_fq fq, u32 donor, u32 entering)
{
	u32 next = donor;

	if (entering != GPUSYNC_NONE) {
		u32 donee;

		next = gpusync_choose_refill(gs, entering);
		donee = gpusync_donee_of(gs, next);
		if (donee != GPUSYNC_NONE)
			gpusync_queue_set_donor(gs, donee, GPUSYNC_NONE);
	}
	if (next != GPUSYNC_NONE) {
		admit(gs, next);
		/* If H1 was free to take the token and passed it over, a steal would undo that. */
		if (gs->state->params.affinity && gs->tasks[next].pinned_gpu == GPUSYNC_NONE)
			return;
	}
	if (!queue_at(gs, fq.gpu, fq.slot)->length)
		steal(gs, fq);
}

/* Ends the request of @id, wherever it is: a release, or A1 to A3. It has no engine claims. */
void gpusync_token_withdraw(const struct gpusync *gs, u32 id)
{
	enum gpusync_place place = gpusync_place_of(gs, id);
	u32 partner = gs->tasks[id].partner;
	u32 entering = leave_ranks(gs, id);
	bool queued = place >= GPUSYNC_WAITER;

	if (queued)
		gpusync_queue_leave(gs, id);
	set_place(gs, id, GPUSYNC_IDLE, GPUSYNC_NONE);
	if (queued)
		refill(gs, fq_of(gs, id), partner, entering);
	else if (place == GPUSYNC_DONOR)
		find_donor(gs, partner, entering);
}

/* A5: the base priority of holder @id has changed. It competes for TOP as if it were new. */
void gpusync_token_rerank(const struct gpusync *gs, u32 id)
{
	u32 donor = gpusync_donor_of(gs, id);
	u32 entering, ousted;

	gpusync_queue_refresh(gs, fq_of(gs, id));
	entering = leave_ranks(gs, id);
	if (donor == GPUSYNC_NONE && entering == GPUSYNC_NONE) {
		rank(gs, id, true); /* there are no more than M requests */
		return;
	}
	ousted = contest_top(gs, id);
	if (donor == GPUSYNC_NONE) {
		if (ousted == GPUSYNC_NONE)
			find_donor(gs, id, entering);
	} else if (ousted != GPUSYNC_NONE) {
		gpusync_queue_set_donor(gs, id, GPUSYNC_NONE);
		if (ousted == donor)
			set_place(gs, donor, GPUSYNC_IN_PQ, GPUSYNC_NONE);
		else
			displace(gs, donor, ousted);
	}
}
