/* SPDX-License-Identifier: MIT */
/* A binary heap of tasks, least key first, from which any member can be removed. */
#ifndef SIM_HEAP_H
#define SIM_HEAP_H

#include "gpusync_types.h"

/* Compared field by field, so that no two are equal and no order depends on the heap's shape. */
struct heap_entry {
	u64 key;
	u16 tie;
	u16 id;
};

struct heap {
	struct heap_entry *entries;
	u16 *positions; /* by id; heaps that never have a member in common may share it */
	u32 size;
};

static inline bool entry_precedes(struct heap_entry a, struct heap_entry b)
{
	if (a.key != b.key)
		return a.key < b.key;
	return ((u32)a.tie << 16 | a.id) < ((u32)b.tie << 16 | b.id);
}

/* For a heap that has the greatest first. It is its own inverse. */
static inline struct heap_entry entry_reversed(struct heap_entry entry)
{
	return (struct heap_entry){ ~entry.key, (u16)~entry.tie, entry.id };
}

static inline void heap_put(struct heap *heap, u32 at, struct heap_entry entry)
{
	heap->entries[at] = entry;
	heap->positions[entry.id] = (u16)at;
}

static inline void heap_sift_up(struct heap *heap, u32 at, struct heap_entry entry)
{
	for (; at && entry_precedes(entry, heap->entries[(at - 1) / 2]); at = (at - 1) / 2)
		heap_put(heap, at, heap->entries[(at - 1) / 2]);
	heap_put(heap, at, entry);
}

/* What fills a hole mostly belongs near the leaves: go there with one comparison a level. */
static inline void heap_fill(struct heap *heap, u32 at, struct heap_entry entry)
{
	for (u32 child; (child = 2 * at + 1) < heap->size; at = child) {
		if (child + 1 < heap->size)
			child += entry_precedes(heap->entries[child + 1], heap->entries[child]);
		heap_put(heap, at, heap->entries[child]);
	}
	heap_sift_up(heap, at, entry);
}

static inline void heap_push(struct heap *heap, struct heap_entry entry)
{
	heap_sift_up(heap, heap->size++, entry);
}

/* Gives a member a new key. */
static inline void heap_update(struct heap *heap, struct heap_entry entry)
{
	heap_fill(heap, heap->positions[entry.id], entry);
}

static inline void heap_remove(struct heap *heap, u32 id)
{
	if (heap->positions[id] != --heap->size)
		heap_fill(heap, heap->positions[id], heap->entries[heap->size]);
}

static inline struct heap_entry heap_first(const struct heap *heap)
{
	return heap->entries[0];
}

static inline struct heap_entry heap_pop(struct heap *heap)
{
	struct heap_entry first = heap_first(heap);

	heap_remove(heap, first.id);
	return first;
}

#endif
