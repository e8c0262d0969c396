/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The store primitive, and the undo log that makes a run of stores atomic against the death of
 * the thread that makes them.
 *
 * The host serialises all use of a log. Whoever takes over from a dead thread calls
 * gpusync_undo_rollback() before it reads anything. Compiler barriers are enough: a thread dies
 * between two instructions, and the kernel orders what it stored before the news of its death.
 *
 * A host may log its own words too. Every logged word must be naturally aligned, and lie in the
 * same mapping as the log, within 2 GiB of it.
 */
#ifndef GPUSYNC_UNDO_H
#define GPUSYNC_UNDO_H

#include "gpusync_types.h"

struct gpusync_undo_entry {
	s32 offset; /* of the word from the log, so any process can follow it */
	u32 bytes;
	u64 old;
};

/* Aligned to 8 bytes, and followed in memory by @capacity entries. */
struct gpusync_undo {
	u32 count;
	u32 capacity;
};

static inline size_t gpusync_undo_bytes(u32 capacity)
{
	return sizeof(struct gpusync_undo) + capacity * sizeof(struct gpusync_undo_entry);
}

static inline void gpusync_undo_init(struct gpusync_undo *log, u32 capacity)
{
	log->count = 0;
	log->capacity = capacity;
}

static inline struct gpusync_undo_entry *gpusync_undo_entries(struct gpusync_undo *log)
{
	return (struct gpusync_undo_entry *)(log + 1);
}

/* The entry is whole before the count covers it, and covered before its word changes. */
static __always_inline void gpusync_undo_record(struct gpusync_undo *log, void *word, u32 bytes,
						u64 old)
{
	u32 count = log->count;
	struct gpusync_undo_entry *entry = gpusync_undo_entries(log) + count;

	/* The log was sized wrongly. Dying here still leaves a state that can be rolled back. */
	if (count >= log->capacity)
		__builtin_trap();
	entry->offset = (s32)((uintptr_t)word - (uintptr_t)log);
	entry->bytes = bytes;
	entry->old = old;
	gpusync_barrier(); /* pairs with the read of the entry in gpusync_undo_step() */
	log->count = count + 1;
	gpusync_barrier(); /* pairs with the read of the count in gpusync_undo_rollback() */
}

/* @log may be NULL, for a plain store. A store that changes nothing takes no entry. */
static __always_inline void gpusync_store16(struct gpusync_undo *log, u16 *word, u16 value)
{
	if (log && *word != value)
		gpusync_undo_record(log, word, sizeof(*word), *word);
	*word = value;
}

static __always_inline void gpusync_store32(struct gpusync_undo *log, u32 *word, u32 value)
{
	if (log && *word != value)
		gpusync_undo_record(log, word, sizeof(*word), *word);
	*word = value;
}

static __always_inline void gpusync_store64(struct gpusync_undo *log, u64 *word, u64 value)
{
	if (log && *word != value)
		gpusync_undo_record(log, word, sizeof(*word), *word);
	*word = value;
}

/* Makes the logged stores final. No effect of theirs may be published before this. */
static inline void gpusync_undo_commit(struct gpusync_undo *log)
{
	gpusync_barrier(); /* the last store comes before the commit */
	log->count = 0;
	gpusync_barrier(); /* and the commit before any effect */
}

/* Takes back the newest store of a log that is not empty. Doing so twice is harmless. */
static inline void gpusync_undo_step(struct gpusync_undo *log)
{
	const struct gpusync_undo_entry *entry = gpusync_undo_entries(log) + log->count - 1;
	void *word = (char *)log + entry->offset;

	if (entry->bytes == sizeof(u16))
		*(u16 *)word = (u16)entry->old;
	else if (entry->bytes == sizeof(u32))
		*(u32 *)word = (u32)entry->old;
	else
		*(u64 *)word = entry->old;
	gpusync_barrier(); /* the word is back before its entry goes */
	log->count--;
	gpusync_barrier(); /* and the entry gone before an older one is applied */
}

/* Returns to the last commit. The caller may die in here too: the next one calls it again. */
static inline void gpusync_undo_rollback(struct gpusync_undo *log)
{
	while (log->count)
		gpusync_undo_step(log);
}

#endif /* GPUSYNC_UNDO_H */
