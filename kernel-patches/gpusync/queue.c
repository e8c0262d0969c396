// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The token lock's FIFO queues, what their holders inherit (P1, P2), and the indexes from which
 * placement.c chooses: per GPU its free tokens and its busy FQs, and the waiters to steal.
 */
#include "heap.h"
#include "list.h"

/* Under H1, FQs with room come first, by load. All others go by length. Ties: the lower token. */
static bool better_to_join(const struct gpusync_heap *heap, u32 slot_a, u32 slot_b)
{
	const struct gpusync_state *state = heap->gs->state;
	const struct gpusync_queue *a = queue_at(heap->gs, heap->gpu, slot_a);
	const struct gpusync_queue *b = queue_at(heap->gs, heap->gpu, slot_b);

	if (state->params.affinity && max32(a->length, b->length) < state->max_length)
		return a->load_ns != b->load_ns ? a->load_ns < b->load_ns : slot_a < slot_b;
	return a->length != b->length ? a->length < b->length : slot_a < slot_b;
}

static u16 *busy_position(const struct gpusync_heap *heap, u32 slot)
{
	return &queue_at(heap->gs, heap->gpu, slot)->busy_pos;
}

/* F3's order, or under H2 the order of its ties. */
static bool better_to_steal(const struct gpusync_heap *heap, u32 a, u32 b)
{
	const struct gpusync *gs = heap->gs;

	if (gs->state->params.affinity)
		return waits_ahead(&gs->tasks[a], &gs->tasks[b]);
	return gpusync_outranks(gs, lender_of(gs, a), lender_of(gs, b));
}

static u16 *steal_position(const struct gpusync_heap *heap, u32 id)
{
	return &heap->gs->tasks[id].steal_pos;
}

static const struct gpusync_heap_ops busy_ops = { better_to_join, busy_position };
static const struct gpusync_heap_ops steal_ops = { better_to_steal, steal_position };

static struct gpusync_heap busy_heap(const struct gpusync *gs, u32 gpu)
{
	return (struct gpusync_heap){ gs, heap_at(gs, gs->busy_heaps, gpu), gpu };
}

static struct gpusync_heap steal_heap(const struct gpusync *gs, u32 id)
{
	u32 which = min32(gs->tasks[id].pinned_gpu, gs->state->params.gpus);

	return (struct gpusync_heap){ .gs = gs, .words = heap_at(gs, gs->steal_heaps, which) };
}

static void resort_queue(const struct gpusync *gs, struct gpusync_fq fq)
{
	struct gpusync_heap heap = busy_heap(gs, fq.gpu);

	heap_update(&heap, &busy_ops, fq.slot);
}

static void forget_waiter(const struct gpusync *gs, u32 id)
{
	struct gpusync_heap heap = steal_heap(gs, id);

	heap_remove(&heap, &steal_ops, id);
}

static void set_queue_best(const struct gpusync *gs, u32 holder, u32 best)
{
	set16(gs, &gs->tasks[holder].queue_best, best);
	gpusync_inherit(gs, holder);
}

/* P2, for an FQ that is not empty. The walk is as long as the FQ, which I2 limits. */
void gpusync_queue_refresh(const struct gpusync *gs, struct gpusync_fq fq)
{
	u32 head = queue_at(gs, fq.gpu, fq.slot)->requests.head;
	u32 best = lender_of(gs, gpusync_node_task(head));

	for (u32 node = link_of(gs, head)->next; node != GPUSYNC_NONE;
	     node = link_of(gs, node)->next) {
		u32 lender = lender_of(gs, gpusync_node_task(node));

		if (gpusync_outranks(gs, lender, best))
			best = lender;
	}
	set_queue_best(gs, gpusync_node_task(head), best);
}

static void join_as_holder(const struct gpusync *gs, u32 id, struct gpusync_fq fq)
{
	struct gpusync_heap heap = busy_heap(gs, fq.gpu);

	set16(gs, &gs->tasks[id].place, GPUSYNC_HOLDER);
	bits_drop(gs, &gs->gpus[fq.gpu].free_slots, fq.slot);
	heap_insert(&heap, &busy_ops, fq.slot);
	if (lender_of(gs, id) != id)
		set_queue_best(gs, id, lender_of(gs, id));
}

static void join_as_waiter(const struct gpusync *gs, u32 id, struct gpusync_fq fq)
{
	u32 holder = gpusync_node_task(queue_at(gs, fq.gpu, fq.slot)->requests.head);
	struct gpusync_heap heap = steal_heap(gs, id);

	set16(gs, &gs->tasks[id].place, GPUSYNC_WAITER);
	set64(gs, &gs->tasks[id].ticket, gs->state->next_ticket);
	set64(gs, &gs->state->next_ticket, gs->state->next_ticket + 1);
	heap_insert(&heap, &steal_ops, id);
	resort_queue(gs, fq);
	if (gpusync_outranks(gs, lender_of(gs, id), gs->tasks[holder].queue_best))
		set_queue_best(gs, holder, lender_of(gs, id));
}

/* Appends @id. If that gives it the token, waking it is up to the caller. */
void gpusync_queue_join(const struct gpusync *gs, u32 id, struct gpusync_fq fq)
{
	struct gpusync_queue *queue = queue_at(gs, fq.gpu, fq.slot);
	struct gpusync_task *task = &gs->tasks[id];

	set16(gs, &task->gpu, fq.gpu);
	set16(gs, &task->slot, fq.slot);
	set16(gs, &task->distance, distance_to(gs, id, fq.gpu));
	set64(gs, &task->charged_ns, gpusync_estimate_ns(gs, id, task->distance));
	set64(gs, &queue->load_ns, queue->load_ns + task->charged_ns);
	set16(gs, &queue->length, queue->length + 1U);
	node_append(gs, &queue->requests, gpusync_node(id, GPUSYNC_FQ_LINK));
	if (queue->length == 1)
		join_as_holder(gs, id, fq);
	else
		join_as_waiter(gs, id, fq);
}

/* Takes @id out of its FQ, and hands the token on. The caller gives @id its next place. */
void gpusync_queue_leave(const struct gpusync *gs, u32 id)
{
	struct gpusync_fq fq = fq_of(gs, id);
	struct gpusync_queue *queue = queue_at(gs, fq.gpu, fq.slot);
	bool held = gpusync_holds_token(gs, id);

	node_unlink(gs, &queue->requests, gpusync_node(id, GPUSYNC_FQ_LINK));
	set16(gs, &queue->length, queue->length - 1U);
	set64(gs, &queue->load_ns, queue->load_ns - gs->tasks[id].charged_ns);
	if (held)
		set_queue_best(gs, id, id); /* P4 */
	else
		forget_waiter(gs, id);

	if (queue->requests.head == GPUSYNC_NONE) {
		struct gpusync_heap heap = busy_heap(gs, fq.gpu);

		heap_remove(&heap, &busy_ops, fq.slot);
		bits_add(gs, &gs->gpus[fq.gpu].free_slots, fq.slot);
		return;
	}
	if (held) {
		u32 next = gpusync_node_task(queue->requests.head);

		forget_waiter(gs, next);
		set16(gs, &gs->tasks[next].place, GPUSYNC_HOLDER);
		mark_changed(gs, next);
	}
	resort_queue(gs, fq);
	gpusync_queue_refresh(gs, fq);
}

/* P1: queued request @id now lends the priority of @donor, or its own for GPUSYNC_NONE. */
void gpusync_queue_set_donor(const struct gpusync *gs, u32 id, u32 donor)
{
	set16(gs, &gs->tasks[id].partner, donor);
	if (!gpusync_holds_token(gs, id)) {
		struct gpusync_heap heap = steal_heap(gs, id);

		heap_update(&heap, &steal_ops, id);
	}
	gpusync_queue_refresh(gs, fq_of(gs, id));
}
