/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Heaps of 16-bit items, each of which knows its position. They are 4-ary because each level
 * costs two logged stores. Unlike an amortised structure they bound the work of every single
 * event, which the size of the undo log relies on.
 *
 * Everything is inlined, so that the calls through struct gpusync_heap_ops become direct.
 */
#ifndef GPUSYNC_HEAP_H
#define GPUSYNC_HEAP_H

#include "core.h"

#define GPUSYNC_HEAP_ARITY 4U

struct gpusync_heap {
	const struct gpusync *gs;
	u16 *words; /* the size, then the items */
	u32 gpu; /* for items that only have a meaning within one GPU */
};

struct gpusync_heap_ops {
	bool (*before)(const struct gpusync_heap *heap, u32 a, u32 b);
	u16 *(*position)(const struct gpusync_heap *heap, u32 item);
};

static inline u32 heap_size(const u16 *words)
{
	return words[0];
}

static inline const u16 *heap_items(const u16 *words)
{
	return words + 1;
}

static inline u32 heap_first(const u16 *words)
{
	return heap_size(words) ? heap_items(words)[0] : GPUSYNC_NONE;
}

static __always_inline void heap_put(const struct gpusync_heap *heap,
				     const struct gpusync_heap_ops *ops, u32 at, u32 item)
{
	set16(heap->gs, &heap->words[1 + at], item);
	set16(heap->gs, ops->position(heap, item), at);
}

/* Returns where the hole at @at ends, once the items that @item goes before are moved down. */
static __always_inline u32 heap_rise(const struct gpusync_heap *heap,
				     const struct gpusync_heap_ops *ops, u32 at, u32 item)
{
	const u16 *items = heap_items(heap->words);

	while (at) {
		u32 parent = (at - 1) / GPUSYNC_HEAP_ARITY;

		if (!ops->before(heap, item, items[parent]))
			break;
		heap_put(heap, ops, at, items[parent]);
		at = parent;
	}
	return at;
}

static __always_inline u32 heap_sink(const struct gpusync_heap *heap,
				     const struct gpusync_heap_ops *ops, u32 at, u32 item)
{
	const u16 *items = heap_items(heap->words);
	u32 size = heap_size(heap->words);

	while (at * GPUSYNC_HEAP_ARITY + 1 < size) {
		u32 best = at * GPUSYNC_HEAP_ARITY + 1;
		u32 end = min32(best + GPUSYNC_HEAP_ARITY, size);

		for (u32 child = best + 1; child < end; child++)
			best = ops->before(heap, items[child], items[best]) ? child : best;
		if (!ops->before(heap, items[best], item))
			break;
		heap_put(heap, ops, at, items[best]);
		at = best;
	}
	return at;
}

static __always_inline void heap_fill(const struct gpusync_heap *heap,
				      const struct gpusync_heap_ops *ops, u32 hole, u32 item)
{
	u32 at = heap_rise(heap, ops, hole, item);

	if (at == hole)
		at = heap_sink(heap, ops, hole, item);
	heap_put(heap, ops, at, item);
}

static __always_inline void heap_insert(const struct gpusync_heap *heap,
					const struct gpusync_heap_ops *ops, u32 item)
{
	u32 size = heap_size(heap->words);

	set16(heap->gs, &heap->words[0], size + 1);
	heap_put(heap, ops, heap_rise(heap, ops, size, item), item);
}

/* The key of @item is not looked at, so it may have changed. */
static __always_inline void heap_remove(const struct gpusync_heap *heap,
					const struct gpusync_heap_ops *ops, u32 item)
{
	u32 last = heap_size(heap->words) - 1;
	u32 hole = *ops->position(heap, item);

	set16(heap->gs, &heap->words[0], last);
	if (hole != last)
		heap_fill(heap, ops, hole, heap_items(heap->words)[last]);
}

/* The key of @item has changed, and no other. */
static __always_inline void heap_update(const struct gpusync_heap *heap,
					const struct gpusync_heap_ops *ops, u32 item)
{
	heap_fill(heap, ops, *ops->position(heap, item), item);
}

#endif /* GPUSYNC_HEAP_H */
