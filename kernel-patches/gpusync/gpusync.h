/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The GPUSync protocols of one cluster, as a pure state machine. docs/protocols.md has the rules.
 *
 * The host serialises every call on a state, getters included. One step of a host is:
 *
 *	result = gpusync_<event>(gs, id, ...);
 *	gpusync_undo_commit(log);
 *	gpusync_for_each_changed(gs, id)
 *		wake it unless gpusync_waits(), and schedule it at gpusync_effective();
 *	gpusync_changed_clear(gs);
 *
 * After a death, a survivor calls gpusync_undo_rollback() and repeats the last two steps.
 */
#ifndef GPUSYNC_H
#define GPUSYNC_H

#include "gpusync_state.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GPUSYNC_NO_SAMPLE (~0ULL)
#define GPUSYNC_NO_TOKEN (~0U)

/* A call that returns a negative result has changed nothing. */
enum gpusync_result {
	GPUSYNC_OK = 0,
	GPUSYNC_GRANTED = 1, /* the caller has what it asked for */
	GPUSYNC_WAITING = 2, /* it will be in the changed set when it has */

	GPUSYNC_ERR_LIMITS = -1, /* configuration: a count or a choice is out of range */
	GPUSYNC_ERR_ENGINES = -2, /* configuration: lock numbers */
	GPUSYNC_ERR_DISTANCES = -3, /* configuration: distance classes */
	GPUSYNC_ERR_PREDICTOR = -4, /* configuration: form, gains or outlier limit */
	GPUSYNC_ERR_MEMORY = -5, /* the block is too small or misaligned */
	GPUSYNC_ERR_NOT_A_STATE = -6,
	GPUSYNC_ERR_LOG_TOO_SMALL = -7,
	GPUSYNC_ERR_NO_TASK = -8,
	GPUSYNC_ERR_TASK_EXISTS = -9,
	GPUSYNC_ERR_NO_GPU = -10,
	GPUSYNC_ERR_HAS_REQUEST = -11, /* it holds a token already, or waits for one */
	GPUSYNC_ERR_NO_REQUEST = -12, /* nothing to abort */
	GPUSYNC_ERR_NO_TOKEN = -13,
	GPUSYNC_ERR_HOLDS_ENGINE = -14,
	GPUSYNC_ERR_WAITS_FOR_ENGINE = -15,
	GPUSYNC_ERR_FOREIGN_ENGINE = -16, /* E1: not a lock that this holder may take */
	GPUSYNC_ERR_NOT_A_MIGRATION = -17, /* E1: not source outbound and destination inbound */
	GPUSYNC_ERR_SAME_LOCK = -18,
	GPUSYNC_ERR_LOCK_ORDER = -19, /* E4 */
	GPUSYNC_ERR_TWO_LOCKS = -20, /* a group where the cluster nests, or the reverse */
	GPUSYNC_ERR_NOT_OWNER = -21,
};

const char *gpusync_strerror(int result);

/* Set-up */

/*
 * Fills all of @config: M = max(m, k), affinity, FIFO order, groups, depth 1, the feedback
 * predictor, distances of a binary tree, and whole cards with @copy_engines (1 or 2) each.
 */
void gpusync_config_init(struct gpusync_config *config, u32 max_tasks, u32 cpus, u32 gpus,
			 u32 tokens_per_gpu, u32 copy_engines);
int gpusync_config_check(const struct gpusync_config *config);

/* Both return 0 for a configuration that gpusync_config_check() refuses. */
size_t gpusync_state_bytes(const struct gpusync_config *config);
/* Log entries for the worst event and a gpusync_task_set_last_gpu(). The host adds its own. */
u32 gpusync_undo_capacity(const struct gpusync_config *config);

/* @block is aligned to 8 bytes or better. These stores are not logged. */
int gpusync_init(void *block, size_t bytes, const struct gpusync_config *config);
/* @log is initialised already, or is NULL for plain stores. There is nothing to detach. */
int gpusync_attach(struct gpusync *gs, void *block, size_t bytes, struct gpusync_undo *log);

/* Tasks. The host picks the ids. An earlier deadline is higher; ties go to the lower id. */

/* @pinned_gpu is GPUSYNC_NONE for a task that may use any. */
int gpusync_task_add(const struct gpusync *gs, u32 id, u64 deadline, u32 pinned_gpu);
/* Exit or death, in any state (A4). The id leaves the changed set too. */
int gpusync_task_remove(const struct gpusync *gs, u32 id);
/* A5. The task, and all that run at its priority, enter the changed set. */
int gpusync_task_set_deadline(const struct gpusync *gs, u32 id, u64 deadline);
/* Says where the state of a task with no request really is; GPUSYNC_NONE for nowhere. */
int gpusync_task_set_last_gpu(const struct gpusync *gs, u32 id, u32 gpu);

/* Tokens. A grant that a request returns itself is not put in the changed set. */

/* GPUSYNC_GRANTED or GPUSYNC_WAITING. */
int gpusync_token_request(const struct gpusync *gs, u32 id);
/* GPUSYNC_OK, or GPUSYNC_GRANTED if the grant came first: then it keeps the token (A4). */
int gpusync_token_abort(const struct gpusync *gs, u32 id);
/* @sample_ns is the cost of this hold, or GPUSYNC_NO_SAMPLE. Its GPU becomes its last GPU. */
int gpusync_token_release(const struct gpusync *gs, u32 id, u64 sample_ns);

/* Engine locks */

/* GPUSYNC_GRANTED or GPUSYNC_WAITING. From a task that owns a lock, it is a nested request. */
int gpusync_engine_request(const struct gpusync *gs, u32 id, u32 lock);
/* Both locks of a migration, in either order. */
int gpusync_engine_request_group(const struct gpusync *gs, u32 id, u32 lock_a, u32 lock_b);
/* GPUSYNC_OK, or GPUSYNC_GRANTED if the grant came first. An outer nested lock is kept. */
int gpusync_engine_abort(const struct gpusync *gs, u32 id);
int gpusync_engine_release(const struct gpusync *gs, u32 id, u32 lock);
/* The one or two locks that it owns, in one event. */
int gpusync_engine_release_all(const struct gpusync *gs, u32 id);
/* The waiter that is first in line, or GPUSYNC_NONE. */
u32 gpusync_engine_successor(const struct gpusync *gs, u32 lock);
/* Whether a new request by the owner @id would be ahead of every waiter. */
bool gpusync_engine_may_keep(const struct gpusync *gs, u32 id, u32 lock);

/* What H1 expects a hold at @distance to cost; at least 1. GPUSYNC_NONE counts as class 0. */
u64 gpusync_estimate_ns(const struct gpusync *gs, u32 id, u32 distance);

#ifdef __cplusplus
}
#endif

/* Getters. They do not check their arguments. */

static inline const struct gpusync_engines *gpusync_gpu_engines(const struct gpusync *gs, u32 gpu)
{
	return &gs->gpus[gpu].engines;
}

/* E4: whether copy lock @a must be taken before copy lock @b. */
static inline bool gpusync_lock_precedes(const struct gpusync *gs, u32 a, u32 b)
{
	return gs->locks[a].nesting_rank < gs->locks[b].nesting_rank;
}

static inline enum gpusync_place gpusync_place_of(const struct gpusync *gs, u32 id)
{
	return (enum gpusync_place)gs->tasks[id].place;
}

static inline bool gpusync_holds_token(const struct gpusync *gs, u32 id)
{
	return gs->tasks[id].place == GPUSYNC_HOLDER;
}

static inline bool gpusync_waits_for_token(const struct gpusync *gs, u32 id)
{
	return gs->tasks[id].place > GPUSYNC_IDLE && !gpusync_holds_token(gs, id);
}

static inline bool gpusync_waits_for_engine(const struct gpusync *gs, u32 id)
{
	return gs->tasks[id].claims[0].waiting || gs->tasks[id].claims[1].waiting;
}

static inline bool gpusync_waits(const struct gpusync *gs, u32 id)
{
	return gpusync_waits_for_token(gs, id) || gpusync_waits_for_engine(gs, id);
}

/* The GPU of the token that it holds, or GPUSYNC_NONE. */
static inline u32 gpusync_gpu_of(const struct gpusync *gs, u32 id)
{
	return gpusync_holds_token(gs, id) ? gs->tasks[id].gpu : GPUSYNC_NONE;
}

static inline u32 gpusync_token_of(const struct gpusync *gs, u32 id)
{
	if (!gpusync_holds_token(gs, id))
		return GPUSYNC_NO_TOKEN;
	return gs->tasks[id].slot * gs->state->params.gpus + gs->tasks[id].gpu;
}

/* During a hold, the GPU that its state comes from. GPUSYNC_NONE until its first release. */
static inline u32 gpusync_last_gpu(const struct gpusync *gs, u32 id)
{
	return gs->tasks[id].last_gpu;
}

/* Of a holder: the class of this hold, or GPUSYNC_NONE if it has no last GPU. */
static inline u32 gpusync_distance_of(const struct gpusync *gs, u32 id)
{
	return gs->tasks[id].distance;
}

/* Of a holder: the estimate for this hold. */
static inline u64 gpusync_charged_ns(const struct gpusync *gs, u32 id)
{
	return gs->tasks[id].charged_ns;
}

/* The lock owned through claim @i (0 or 1), or GPUSYNC_NONE. A waiting group may own one. */
static inline u32 gpusync_owned_lock(const struct gpusync *gs, u32 id, u32 i)
{
	return gs->tasks[id].claims[i].waiting ? GPUSYNC_NONE : gs->tasks[id].claims[i].lock;
}

static inline bool gpusync_owns(const struct gpusync *gs, u32 id, u32 lock)
{
	return lock != GPUSYNC_NONE &&
	       (gpusync_owned_lock(gs, id, 0) == lock || gpusync_owned_lock(gs, id, 1) == lock);
}

static inline u32 gpusync_donee_of(const struct gpusync *gs, u32 id)
{
	return gs->tasks[id].place == GPUSYNC_DONOR ? gs->tasks[id].partner : GPUSYNC_NONE;
}

static inline u32 gpusync_donor_of(const struct gpusync *gs, u32 id)
{
	return gs->tasks[id].place == GPUSYNC_DONOR ? GPUSYNC_NONE : gs->tasks[id].partner;
}

static inline u64 gpusync_deadline(const struct gpusync *gs, u32 id)
{
	return gs->tasks[id].deadline;
}

/* The task at whose base priority @id runs: itself, unless it inherits. */
static inline u32 gpusync_effective(const struct gpusync *gs, u32 id)
{
	return gs->tasks[id].effective;
}

/* Whether the base priority of @a is above that of @b. */
static inline bool gpusync_outranks(const struct gpusync *gs, u32 a, u32 b)
{
	u64 deadline_a = gs->tasks[a].deadline;
	u64 deadline_b = gs->tasks[b].deadline;

	return deadline_a != deadline_b ? deadline_a < deadline_b : a < b;
}

/*
 * The changed set has every task whose wait ended in a grant, or whose effective priority changed,
 * since it was last cleared. It may also have some whose priority changed and changed back.
 */

static inline bool gpusync_any_changed(const struct gpusync *gs)
{
	return gs->state->changed.summary != 0;
}

/* The lowest id in the set that is at least @from, or GPUSYNC_NONE. */
static inline u32 gpusync_changed_next(const struct gpusync *gs, u32 from)
{
	return gpusync_bitmap_next(&gs->state->changed, from);
}

#define gpusync_for_each_changed(gs, id)                               \
	for ((id) = gpusync_changed_next(gs, 0); (id) != GPUSYNC_NONE; \
	     (id) = gpusync_changed_next(gs, (id) + 1))

/*
 * Call this once the event is committed and its effects are carried out. It needs no log: a death
 * in here leaves a part of the set, and carrying out an effect twice is harmless.
 */
static inline void gpusync_changed_clear(const struct gpusync *gs)
{
	struct gpusync_bitmap *map = &gs->state->changed;
	u32 words;

	gpusync_barrier(); /* the effects come before they are forgotten */
	for (words = map->summary; words; words &= words - 1)
		map->words[gpusync_lowest_bit(words)] = 0;
	gpusync_barrier(); /* the summary must cover every word that is not zero */
	map->summary = 0;
}

#endif /* GPUSYNC_H */
