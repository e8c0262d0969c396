/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the core's files share. Not for hosts. */
#ifndef GPUSYNC_CORE_H
#define GPUSYNC_CORE_H

#include "gpusync.h"

/* Names one FQ. */
struct gpusync_fq {
	u32 gpu;
	u32 slot;
};

static __always_inline void set16(const struct gpusync *gs, u16 *word, u32 value)
{
	gpusync_store16(gs->log, word, (u16)value);
}

static __always_inline void set64(const struct gpusync *gs, u64 *word, u64 value)
{
	gpusync_store64(gs->log, word, value);
}

static inline u32 min32(u32 a, u32 b)
{
	return a < b ? a : b;
}

static inline u32 max32(u32 a, u32 b)
{
	return a > b ? a : b;
}

static inline void bits_add(const struct gpusync *gs, struct gpusync_bitmap *map, u32 n)
{
	gpusync_store32(gs->log, &map->summary, map->summary | 1U << (n / 32));
	gpusync_store32(gs->log, &map->words[n / 32], map->words[n / 32] | 1U << (n % 32));
}

static inline void bits_drop(const struct gpusync *gs, struct gpusync_bitmap *map, u32 n)
{
	gpusync_store32(gs->log, &map->words[n / 32], map->words[n / 32] & ~(1U << (n % 32)));
	if (!map->words[n / 32])
		gpusync_store32(gs->log, &map->summary, map->summary & ~(1U << (n / 32)));
}

static inline void mark_changed(const struct gpusync *gs, u32 id)
{
	bits_add(gs, &gs->state->changed, id);
}

static inline bool is_task(const struct gpusync *gs, u32 id)
{
	return id < gs->state->params.max_tasks && gs->tasks[id].place != GPUSYNC_ABSENT;
}

static inline bool has_claims(const struct gpusync_task *task)
{
	return task->claims[0].lock != GPUSYNC_NONE || task->claims[1].lock != GPUSYNC_NONE;
}

static inline bool priority_ordered(const struct gpusync *gs)
{
	return gs->state->params.engine_order == GPUSYNC_ORDER_PRIORITY;
}

static inline bool has_room(const struct gpusync *gs, const struct gpusync_lock *lock)
{
	return lock->nr_owners < gs->state->params.engine_depth;
}

static inline struct gpusync_claim *claim_of(const struct gpusync *gs, u32 node)
{
	return &gs->tasks[gpusync_node_task(node)].claims[gpusync_node_link(node)];
}

static inline struct gpusync_fq fq_of(const struct gpusync *gs, u32 id)
{
	return (struct gpusync_fq){ gs->tasks[id].gpu, gs->tasks[id].slot };
}

static inline struct gpusync_queue *queue_at(const struct gpusync *gs, u32 gpu, u32 slot)
{
	return &gs->queues[gpu * gs->state->params.tokens_per_gpu + slot];
}

/* Heap number @i of one of the handle's arrays of heaps. */
static inline u16 *heap_at(const struct gpusync *gs, u16 *heaps, u32 i)
{
	return heaps + i * gs->state->heap_stride;
}

/* P1: the task whose base priority a queued request lends to its holder. */
static inline u32 lender_of(const struct gpusync *gs, u32 id)
{
	return gs->tasks[id].partner == GPUSYNC_NONE ? id : gs->tasks[id].partner;
}

/* The class of a hold of @id on @gpu; GPUSYNC_NONE if its state is nowhere. */
static inline u32 distance_to(const struct gpusync *gs, u32 id, u32 gpu)
{
	u32 from = gs->tasks[id].last_gpu;

	if (from == GPUSYNC_NONE)
		return GPUSYNC_NONE;
	return gs->distances[from * gs->state->params.gpus + gpu];
}

/* Token order, and within one FQ nearest the head first. Both tasks are waiters. */
static inline bool waits_ahead(const struct gpusync_task *a, const struct gpusync_task *b)
{
	if (a->slot != b->slot)
		return a->slot < b->slot;
	return a->gpu != b->gpu ? a->gpu < b->gpu : a->ticket < b->ticket;
}

/* config.c */
u32 gpusync_max_queued(const struct gpusync_params *params);
u32 gpusync_count_locks(const struct gpusync_config *config);

/* undo_capacity.c */
u32 gpusync_worst_event(const struct gpusync_params *params, u32 nr_locks);

/* predictor.c */
void gpusync_predictor_reset(const struct gpusync *gs, u32 id);
void gpusync_predictor_sample(const struct gpusync *gs, u32 id, u32 distance, u64 sample_ns);

/* inherit.c */
void gpusync_inherit(const struct gpusync *gs, u32 id);
void gpusync_inherit_lock(const struct gpusync *gs, u32 lock);
void gpusync_retarget(const struct gpusync *gs, u32 id);
void gpusync_order_insert(const struct gpusync *gs, u32 node);
void gpusync_order_remove(const struct gpusync *gs, u32 node);
void gpusync_retry_later(const struct gpusync *gs, u32 number);

/* engine.c */
void gpusync_engines_leave(const struct gpusync *gs, u32 id);
void gpusync_engines_settle(const struct gpusync *gs, u32 requester);

/* queue.c */
void gpusync_queue_join(const struct gpusync *gs, u32 id, struct gpusync_fq fq);
void gpusync_queue_leave(const struct gpusync *gs, u32 id);
void gpusync_queue_refresh(const struct gpusync *gs, struct gpusync_fq fq);
void gpusync_queue_set_donor(const struct gpusync *gs, u32 id, u32 donor);

/* placement.c */
struct gpusync_fq gpusync_choose_queue(const struct gpusync *gs, u32 id);
u32 gpusync_choose_steal(const struct gpusync *gs, u32 gpu);

/* refill.c */
u32 gpusync_choose_refill(const struct gpusync *gs, u32 entering);

/* token.c */
void gpusync_token_enter(const struct gpusync *gs, u32 id);
void gpusync_token_withdraw(const struct gpusync *gs, u32 id);
void gpusync_token_rerank(const struct gpusync *gs, u32 id);

#endif /* GPUSYNC_CORE_H */
