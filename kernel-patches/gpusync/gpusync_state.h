/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The layout of a cluster's state. It holds indices and no pointers, so it can be mapped anywhere
 * or copied. Hosts read it through the getters of gpusync.h, and never write it.
 */
#ifndef GPUSYNC_STATE_H
#define GPUSYNC_STATE_H

#include "gpusync_config.h"
#include "gpusync_undo.h"

#define GPUSYNC_CLAIMS 2U /* engine locks that a task can own or wait for (E1) */
#define GPUSYNC_WINDOW 20U /* samples in the moving average */

/* Where a task's token request is (I1). */
enum gpusync_place {
	GPUSYNC_ABSENT, /* the id is not in use */
	GPUSYNC_IDLE, /* no request */
	GPUSYNC_IN_PQ,
	GPUSYNC_DONOR,
	GPUSYNC_WAITER, /* in an FQ, behind its holder */
	GPUSYNC_HOLDER,
};

/* A set of numbers below 1,024. Bit i of @summary is set whenever @words[i] is not zero. */
struct gpusync_bitmap {
	u32 summary;
	u32 words[32];
};

/* Lists are made of nodes. A node names a task and one of its links: see gpusync_node(). */
struct gpusync_list {
	u16 head;
	u16 tail;
};

struct gpusync_link {
	u16 prev;
	u16 next;
};

/* A task's stake in one engine lock. */
struct gpusync_claim {
	u16 lock; /* GPUSYNC_NONE if the claim is unused */
	u16 waiting; /* 0 once it owns the lock */
	u16 order_pos;
};

struct gpusync_estimator {
	u64 estimate_ns; /* 0 before the first sample */
	u64 integral; /* feedback form: 1000 * b * (sum of errors), in two's complement */
};

/* The moving average's memory of one class of one task. */
struct gpusync_window {
	u64 samples_ns[GPUSYNC_WINDOW];
	u16 count;
	u16 next;
	u16 drops; /* samples rejected in a row */
};

/* A *_pos field is the task's index in a heap, and means nothing while it is not in it. */
struct gpusync_task {
	u64 deadline;
	u64 effective_deadline; /* copied, so that heap keys change one at a time */
	u16 effective; /* E3 */
	u16 queue_best; /* P2; the task itself unless it is a holder */
	u16 place;
	u16 in_top;
	u16 partner; /* a donor's donee, or a donee's donor */
	u16 gpu; /* @gpu and @slot name its FQ, while it is queued */
	u16 slot;
	u16 distance;
	u16 last_gpu;
	u16 pinned_gpu;
	u16 pushes_on; /* a lock; GPUSYNC_NONE unless it waits for engines */
	u16 push_pos;
	u16 rank_pos;
	u16 steal_pos;
	struct gpusync_claim claims[GPUSYNC_CLAIMS];
	struct gpusync_link links[GPUSYNC_CLAIMS + 1]; /* one per claim, then its FQ's */
	u64 charged_ns; /* H1 */
	u64 ticket; /* orders the waiters of an FQ, for H2 */
	struct gpusync_estimator estimators[GPUSYNC_DISTANCES];
};

/* The FQ of token number slot * g + gpu. */
struct gpusync_queue {
	u64 load_ns;
	struct gpusync_list requests;
	u16 length;
	u16 busy_pos;
};

struct gpusync_gpu {
	struct gpusync_engines engines;
	u16 residents; /* tasks whose last GPU this is */
	struct gpusync_bitmap free_slots;
};

struct gpusync_lock {
	struct gpusync_list owners; /* oldest first */
	struct gpusync_list waiters; /* in order of arrival */
	u16 nr_owners;
	u16 reserved_for; /* E7: the task for which it stands idle */
	u16 nesting_rank; /* E4 */
	u16 retry_next; /* GPUSYNC_NONE between events */
};

/* The start of the block. The arrays that struct gpusync points to follow it. */
struct gpusync_state {
	u32 magic;
	u32 nr_locks;
	struct gpusync_params params; /* with max_queued and engine_depth resolved */
	u32 max_length; /* c */
	u32 heap_stride; /* u16 words in each heap of queued requests */
	u64 next_ticket;
	u16 retry_head;
	struct gpusync_bitmap changed;
};

/*
 * One process's view of a state. It never changes after gpusync_attach(), so threads may share
 * it. A heap is an array of u16: its size, then its items.
 */
struct gpusync {
	struct gpusync_undo *log;
	struct gpusync_state *state;
	struct gpusync_task *tasks;
	struct gpusync_lock *locks;
	struct gpusync_gpu *gpus;
	struct gpusync_queue *queues; /* [gpu][slot] */
	struct gpusync_window *windows; /* [task][distance]; moving average only */
	u8 *distances; /* [from][to] */
	u16 *top; /* TOP, lowest first */
	u16 *rest; /* all other requests, highest first */
	u16 *busy_heaps; /* per GPU: its FQs that have a holder, best to join first */
	u16 *steal_heaps; /* per GPU: waiters pinned to it; then one of unpinned waiters */
	u16 *push_heaps; /* per lock: tasks that push on it, highest first */
	u16 *order_heaps; /* per lock: its waiting nodes, highest first; E7 only */
};

static inline u32 gpusync_node(u32 id, u32 link)
{
	return id << 2 | link;
}

static inline u32 gpusync_node_task(u32 node)
{
	return node >> 2;
}

static inline u32 gpusync_node_link(u32 node)
{
	return node & 3;
}

/* The lowest member that is at least @from, or GPUSYNC_NONE. */
static inline u32 gpusync_bitmap_next(const struct gpusync_bitmap *map, u32 from)
{
	u32 first = from / 32;
	u32 words = first < 32 ? map->summary & (~0U << first) : 0;

	for (; words; words &= words - 1) {
		u32 i = gpusync_lowest_bit(words);
		u32 bits = map->words[i] & (i == first ? ~0U << (from % 32) : ~0U);

		if (bits)
			return i * 32 + gpusync_lowest_bit(bits);
	}
	return GPUSYNC_NONE;
}

#endif /* GPUSYNC_STATE_H */
