/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Token buckets, by which a GPU's best-effort tasks share it. docs/fair-share.md has the rules.
 *
 * They stand before the token lock and know nothing of it. For each token hold a host calls:
 *
 *	while ((wait_ns = gpusync_share_request(share, log, bucket, nice, now_ns)))
 *		sleep that long;
 *	take a token, use it and release it;
 *	gpusync_share_charge(share, log, bucket, &usage, now_ns);
 *	gpusync_share_leave(share, log, bucket, now_ns);
 *
 * The host serialises the calls on one share, and their times never fall. @log may be NULL. Nobody
 * wakes a task and nobody clears up after one: whatever it leaves in the share runs out.
 */
#ifndef GPUSYNC_SHARE_H
#define GPUSYNC_SHARE_H

#include "gpusync_undo.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GPUSYNC_MIN_NICE (-20)
#define GPUSYNC_MAX_NICE 19
#define GPUSYNC_NICE_LEVELS 40
#define GPUSYNC_SHARE_STORES 10U /* log entries of one call, at most */

#define GPUSYNC_GAP_NS 10000000ULL /* B2: a task counts for this long after it leaves */
#define GPUSYNC_HOLD_NS 100000000ULL /* B2: and at least this long while it is inside */
#define GPUSYNC_RENEW_NS (GPUSYNC_HOLD_NS / 4) /* B2: a host charges a long hold this often */
#define GPUSYNC_BURST_NS 1000000ULL /* B4: the debt that a task may have, in its own time */
#define GPUSYNC_MAX_DEBT_NS 2000000000ULL /* B5: in the time of the task that it is owed to */
#define GPUSYNC_ALIKE_NS 500000ULL /* B6: kernel times that differ by no more are alike */
#define GPUSYNC_PEER_GAP_NS 250000ULL /* B6: GPUSYNC_GAP_NS among tasks of one nice value */

/* The tasks of one nice value. Its clock is that of the one furthest behind. */
struct gpusync_level {
	u64 clock; /* as of @clock_ns */
	u64 clock_ns;
	u64 until_ns;
	u64 brief_kernel_ns; /* B6: the shortest kernel time among them */
	u64 brief_until_ns;
	u32 inside; /* those between a request and leaving; a dead one counts until @until_ns */
	u32 sole; /* the id of its only task, or ~0 if it has had several */
};

/* One GPU's. It starts as zeroes. */
struct gpusync_share {
	u64 levels_used; /* a bit for each level that had not run out at the latest call */
	u64 floor; /* the least of their clocks at that call */
	struct gpusync_level levels[GPUSYNC_NICE_LEVELS];
};

/* One task's. Only its own calls use it, so it needs no shared memory. Zeroes but for @id. */
struct gpusync_bucket {
	u64 clock; /* B1 */
	u64 since_ns; /* its latest call */
	u64 debt_ns; /* when it left */
	u64 credit_ns; /* likewise */
	u64 kernel_ns; /* of its latest hold */
	u64 longest_ns; /* the most time that one charge of that hold reported */
	u32 id;
	u32 level;
	bool is_inside;
	bool is_charged; /* since its latest request */
	bool is_placed; /* @clock compares with the share's. The host clears it for a new share. */
};

/* What a task has done since its latest call. The rest of that time it was idle. */
struct gpusync_usage {
	u64 used_ns; /* GPU and CPU time with a token */
	u64 kernel_ns; /* the part of that on the execution engine */
	u64 waited_ns; /* for the token and for engines */
};

/* Returns 0 if the task may ask for a token, or else the time after which to call again. */
u64 gpusync_share_request(struct gpusync_share *share, struct gpusync_undo *log,
			  struct gpusync_bucket *bucket, int nice, u64 now_ns);
/* After a request: at the end of the hold, and within a long one so that the task still counts. */
void gpusync_share_charge(struct gpusync_share *share, struct gpusync_undo *log,
			  struct gpusync_bucket *bucket, const struct gpusync_usage *usage,
			  u64 now_ns);
/* After a request, whatever came of it. */
void gpusync_share_leave(struct gpusync_share *share, struct gpusync_undo *log,
			 struct gpusync_bucket *bucket, u64 now_ns);

#ifdef __cplusplus
}
#endif

#endif /* GPUSYNC_SHARE_H */
