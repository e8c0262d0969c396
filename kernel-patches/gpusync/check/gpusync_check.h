/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Checks a state against the invariants of docs/protocols.md, working everything out afresh and
 * sharing no code with the events. It is slow, uses libc, and is meant for tests.
 *
 * The caller serialises it with events, like any reader of the state.
 */
#ifndef GPUSYNC_CHECK_H
#define GPUSYNC_CHECK_H

#include "gpusync.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The first thing found wrong. It starts with the rule's label, as in "I3: ...". */
struct gpusync_violation {
	char text[160];
};

/* I1 to I5, I8, the rules of engine locks, and the core's own indexes. True if all hold. */
bool gpusync_check(const struct gpusync *gs, struct gpusync_violation *violation);

/* What I6, I7 and E2 need to remember from one event to the next. */
struct gpusync_history;

/* Starts from the present state. NULL if memory ran out. */
struct gpusync_history *gpusync_history_create(const struct gpusync *gs);
void gpusync_history_destroy(struct gpusync_history *history);

/* Call it after every event, with the task that the event named. True if all hold. */
bool gpusync_check_event(struct gpusync_history *history, const struct gpusync *gs, u32 id,
			 struct gpusync_violation *violation);

#ifdef __cplusplus
}
#endif

#endif /* GPUSYNC_CHECK_H */
