/* SPDX-License-Identifier: MIT */
/* What the two backends have in common. */
#ifndef LGPU_MEMBER_H
#define LGPU_MEMBER_H

#include "posix/cluster.h"

struct token {
	unsigned int gpu;
	unsigned int distance; /* or NO_DISTANCE */
	uint64_t predicted_ns; /* 0 without a sample to go by */
};

static inline struct engine_board *board_of(const struct member *member, unsigned int engine)
{
	return &member->cluster->domain->shared->boards[engine];
}

static inline void board_clear(const struct member *member, _Atomic uint32_t *mark)
{
	uint32_t own = member->id + 1;

	atomic_compare_exchange_strong(mark, &own, 0);
}

static inline void board_clear_owner(const struct member *member, unsigned int engine)
{
	board_clear(member, &board_of(member, engine)->owner);
}

/* Tells the engine's owner that the member's chunk has ended, if it is waiting to hear that. */
static inline void board_clear_tail(const struct member *member, unsigned int engine)
{
	board_clear(member, &board_of(member, engine)->tail);
}

static inline void trace_engines_at(const struct member *member, enum lgpu_event_type type,
				    uint64_t time_ns, struct engine_set set, uint64_t value)
{
	for (unsigned int i = 0; i < set.count; i++)
		trace_event(&member->tracer, type, time_ns, about(NO_GPU, set.engine[i]), value);
}

static inline void trace_engines(const struct member *member, enum lgpu_event_type type,
				 struct engine_set set, uint64_t value)
{
	if (is_tracing(&member->tracer))
		trace_engines_at(member, type, now_ns(), set, value);
}

/* Whether @set is to be taken one lock after the other. If so, gives them in the order of E4. */
static inline bool split_nested(const struct member *member, struct engine_set set,
				struct engine_set *outer, struct engine_set *inner)
{
	bool in_order;

	if (likely(set.count == 1) ||
	    domain_info(member->cluster->domain)->two_locks != LGPU_LOCKS_NESTED)
		return false;
	in_order = gpusync_lock_precedes(&member->cluster->core, set.engine[0], set.engine[1]);
	*outer = (struct engine_set){ 1, { set.engine[!in_order] } };
	*inner = (struct engine_set){ 1, { set.engine[in_order] } };
	return true;
}

/* Whether a wait of that length may be a busy one. */
static inline bool backend_may_spin(const struct member *member, uint64_t wait_ns)
{
	return wait_ns < member->spin_ns && cluster_has_spare_cpu(member->cluster);
}

#endif
