// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The heaps, bitmaps and counts that spare the core its scans. A fault in one may show as a wrong
 * choice only many events later, so they are held against the facts that they index.
 */
#include "checker.h"

#define ARITY 4

enum heap_kind { TOP, REST, BUSY, STEAL, PUSH, ORDER, HEAP_KINDS };

static const char *const heap_names[] = { "TOP", "rest", "busy", "steal", "push", "order" };

/* Where an item stands in its heap, and a key that puts the first item lowest. */
struct entry {
	u32 position;
	u64 key[3];
};

static struct entry by_priority(const struct gpusync *gs, u32 position, u32 id)
{
	return (struct entry){ position, { gs->tasks[id].deadline, id } };
}

static bool describe_queue(const struct checker *checker, u32 gpu, u32 slot, struct entry *entry)
{
	const struct gpusync_queue *queue;
	bool by_load;

	if (slot >= checker->params->tokens_per_gpu)
		return false;
	queue = fq(checker->gs, gpu, slot);
	by_load = checker->params->affinity && queue->length < checker->gs->state->max_length;
	*entry = (struct entry){ queue->busy_pos,
				 { !by_load, by_load ? queue->load_ns : queue->length, slot } };
	return queue->length;
}

/* Returns whether @item belongs in heap number @which of its kind. */
static bool describe(const struct checker *checker, enum heap_kind kind, u32 which, u32 item,
		     struct entry *entry)
{
	const struct gpusync *gs = checker->gs;
	u32 id = kind == ORDER ? gpusync_node_task(item) : item;
	const struct gpusync_task *task;

	if (kind == BUSY)
		return describe_queue(checker, which, item, entry);
	if (id >= checker->params->max_tasks)
		return false;
	task = &gs->tasks[id];
	switch (kind) {
	case TOP:
		*entry = (struct entry){ task->rank_pos, { ~task->deadline, ~(u64)id } };
		return checker->in_top[id] && task->in_top;
	case REST:
		*entry = by_priority(gs, task->rank_pos, id);
		return has_request(task) && !checker->in_top[id] && !task->in_top;
	case STEAL:
		*entry = by_priority(gs, task->steal_pos, lent(gs, id));
		if (checker->params->affinity)
			*entry = (struct entry){ task->steal_pos,
						 { task->slot, task->gpu, task->ticket } };
		return task->place == GPUSYNC_WAITER &&
		       task->pinned_gpu == (which < checker->params->gpus ? which : GPUSYNC_NONE);
	case PUSH:
		*entry = by_priority(gs, task->push_pos, task->effective);
		return checker->target[id] == which;
	default:
		if (gpusync_node_link(item) >= GPUSYNC_CLAIMS)
			return false;
		*entry = by_priority(gs, claim_at(gs, item)->order_pos, task->effective);
		return claim_at(gs, item)->waiting && claim_at(gs, item)->lock == which;
	}
}

static bool in_order(const struct entry *parent, const struct entry *child)
{
	for (int i = 0; i < 3; i++) {
		if (parent->key[i] != child->key[i])
			return parent->key[i] < child->key[i];
	}
	return false;
}

/* The @count heaps at @words must hold @expected items in all, each once and in heap order. */
static bool check_heaps(const struct checker *checker, enum heap_kind kind, const u16 *words,
			u32 count, u32 expected)
{
	u32 found = 0;

	for (u32 which = 0; which < count; which++) {
		const u16 *heap = words + which * checker->gs->state->heap_stride;

		found += heap[0];
		for (u32 at = 0; at < heap[0] && found <= expected; at++) {
			struct entry entry, parent;
			bool sound = describe(checker, kind, which, heap[1 + at], &entry) &&
				     entry.position == at;

			if (sound && at)
				sound = describe(checker, kind, which, heap[1 + (at - 1) / ARITY],
						 &parent) &&
					in_order(&parent, &entry);
			if (!sound)
				return gpusync_violated(checker->violation,
							"index: %s heap %u is wrong at %u",
							heap_names[kind], which, at);
		}
	}
	if (found != expected)
		return gpusync_violated(checker->violation, "index: %s heaps have %u items, not %u",
					heap_names[kind], found, expected);
	return true;
}

static bool has_bit(const struct gpusync_bitmap *map, u32 n)
{
	return (map->summary >> (n / 32)) & (map->words[n / 32] >> (n % 32)) & 1;
}

static bool check_gpu(const struct checker *checker, u32 gpu, u32 residents)
{
	const struct gpusync_gpu *state = &checker->gs->gpus[gpu];

	if (state->residents != residents)
		return gpusync_violated(checker->violation, "index: GPU %u miscounts its tasks",
					gpu);
	for (u32 slot = 0; slot < checker->params->tokens_per_gpu; slot++) {
		if (has_bit(&state->free_slots, slot) != !fq(checker->gs, gpu, slot)->length)
			return gpusync_violated(checker->violation,
						"index: GPU %u has the wrong free tokens", gpu);
	}
	return true;
}

bool gpusync_check_indexes(struct checker *checker)
{
	const struct gpusync *gs = checker->gs;
	u32 gpus = checker->params->gpus, locks = gs->state->nr_locks;
	u16 residents[GPUSYNC_MAX_GPUS] = { 0 };
	u32 items[HEAP_KINDS] = { 0 };

	for (u32 id = 0; id < checker->params->max_tasks; id++) {
		const struct gpusync_task *task = &gs->tasks[id];

		items[checker->in_top[id] ? TOP : REST] += has_request(task);
		items[BUSY] += task->place == GPUSYNC_HOLDER;
		items[STEAL] += task->place == GPUSYNC_WAITER;
		items[PUSH] += checker->target[id] != GPUSYNC_NONE;
		items[ORDER] += task->claims[0].waiting + task->claims[1].waiting;
		if (task->last_gpu != GPUSYNC_NONE)
			residents[task->last_gpu]++;
	}
	for (u32 gpu = 0; gpu < gpus; gpu++) {
		if (!check_gpu(checker, gpu, residents[gpu]))
			return false;
	}
	if (gs->state->retry_head != GPUSYNC_NONE)
		return gpusync_violated(checker->violation, "index: a lock was left to retry");
	return check_heaps(checker, TOP, gs->top, 1, items[TOP]) &&
	       check_heaps(checker, REST, gs->rest, 1, items[REST]) &&
	       check_heaps(checker, BUSY, gs->busy_heaps, gpus, items[BUSY]) &&
	       check_heaps(checker, STEAL, gs->steal_heaps, gpus + 1, items[STEAL]) &&
	       check_heaps(checker, PUSH, gs->push_heaps, locks, items[PUSH]) &&
	       (checker->params->engine_order == GPUSYNC_ORDER_FIFO ||
		check_heaps(checker, ORDER, gs->order_heaps, locks, items[ORDER]));
}
