// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The token buckets of PTask (Rossbach et al., section 5.3), kept as clocks so that none has to be
 * refilled. A task's clock is the time that it has had, over its weight. Its budget is how far the
 * slowest rival's clock is ahead of its own. Clocks wrap, so only their differences mean anything.
 */
#include "gpusync_share.h"

#define TICKS_PER_NS 256U /* at weight 1 */
#define LONGEST_NS (1ULL << 48) /* three days; no sum of a few such times overflows as ticks */
#define SEVERAL (~0U)

static u64 least(u64 a, u64 b)
{
	return a < b ? a : b;
}

static u64 excess(u64 a, u64 b)
{
	return a > b ? a - b : 0;
}

/* How far clock @a is ahead of clock @b; 0 if it is not. */
static u64 lead(u64 a, u64 b)
{
	return (s64)(a - b) > 0 ? a - b : 0;
}

/* The paper's n_p: 40 at nice -20, and 1 at nice 19. */
static u32 weight_of(u32 level)
{
	return GPUSYNC_NICE_LEVELS - level;
}

static u64 to_ticks(u64 time_ns, u32 level)
{
	return gpusync_div(least(time_ns, LONGEST_NS) * TICKS_PER_NS, weight_of(level));
}

static u64 to_ns(u64 ticks, u32 level)
{
	return least(ticks, LONGEST_NS) * weight_of(level) / TICKS_PER_NS;
}

/* B2: a level is taken to advance, until one of its tasks reports that it has waited. */
static u64 clock_of(const struct gpusync_share *share, u32 level, u64 now_ns)
{
	return share->levels[level].clock + to_ticks(now_ns - share->levels[level].clock_ns, level);
}

/* Drops the levels that have run out, and finds the floor. 2 stores. */
static void survey(struct gpusync_share *share, struct gpusync_undo *log, u64 now_ns)
{
	u64 floor = share->floor;
	u64 used = 0;

	for (u64 rest = share->levels_used; rest; rest &= rest - 1) {
		u32 level = gpusync_lowest_bit64(rest);
		u64 clock = clock_of(share, level, now_ns);

		if (now_ns >= share->levels[level].until_ns)
			continue;
		if (!used || lead(floor, clock))
			floor = clock;
		used |= 1ULL << level;
	}
	gpusync_store64(log, &share->levels_used, used);
	gpusync_store64(log, &share->floor, floor);
}

/* B3: idle time uses credit up, and a long one all of it, but it makes no debt. */
static void idle(const struct gpusync_share *share, struct gpusync_bucket *bucket, u64 idle_ns)
{
	u64 credit = lead(share->floor, bucket->clock);

	if (idle_ns < GPUSYNC_GAP_NS)
		credit = least(credit, to_ticks(idle_ns, bucket->level));
	bucket->clock += credit;
}

/* Tells the task's level of it. @joining is what that adds to the tasks inside. 8 stores. */
static void post(struct gpusync_share *share, struct gpusync_undo *log,
		 struct gpusync_bucket *bucket, int joining, u64 now_ns)
{
	struct gpusync_level *level = &share->levels[bucket->level];
	bool is_new = !(share->levels_used >> bucket->level & 1);
	s32 inside = is_new ? 0 : (s32)level->inside + joining;
	u64 held_ns = now_ns + GPUSYNC_HOLD_NS + 2 * bucket->longest_ns;
	u64 clock = bucket->clock;

	if (inside < bucket->is_inside) /* the level ran out while tasks were inside */
		inside = bucket->is_inside;
	if (!is_new)
		clock -= lead(clock, clock_of(share, bucket->level, now_ns));
	gpusync_store64(log, &level->clock, clock);
	gpusync_store64(log, &level->clock_ns, now_ns);
	gpusync_store64(log, &share->levels_used, share->levels_used | 1ULL << bucket->level);
	/* Others inside may have been given longer. */
	gpusync_store64(log, &level->until_ns,
			inside ? held_ns + excess(level->until_ns, held_ns) :
				 now_ns + GPUSYNC_GAP_NS);
	gpusync_store32(log, &level->inside, (u32)inside);
	gpusync_store32(log, &level->sole,
			is_new || level->sole == bucket->id ? bucket->id : SEVERAL);
	if (bucket->kernel_ns && (now_ns >= level->brief_until_ns ||
				  bucket->kernel_ns <= level->brief_kernel_ns + GPUSYNC_ALIKE_NS)) {
		gpusync_store64(log, &level->brief_kernel_ns, bucket->kernel_ns);
		gpusync_store64(log, &level->brief_until_ns,
				bucket->is_inside ? held_ns : now_ns + GPUSYNC_PEER_GAP_NS);
	}
	bucket->since_ns = now_ns;
}

/* How soon to look again whether @level is still the task's rival; 0 if it is none (B4, B6). */
static u64 rivalry_ns(const struct gpusync_share *share, const struct gpusync_bucket *bucket,
		      u32 level, u64 now_ns)
{
	const struct gpusync_level *other = &share->levels[level];

	if (other->sole == bucket->id)
		return 0;
	if (level != bucket->level)
		return least(other->until_ns - now_ns, GPUSYNC_GAP_NS);
	if (bucket->kernel_ns <= other->brief_kernel_ns + GPUSYNC_ALIKE_NS)
		return 0;
	/* The more there are, the more rarely each has to look for one of them to notice the end.
	 */
	return least(excess(other->brief_until_ns, now_ns),
		     least((other->inside + 1) * GPUSYNC_PEER_GAP_NS, GPUSYNC_GAP_NS));
}

/* B5. Returns whether the task has a rival. */
static bool limit_debt(const struct gpusync_share *share, struct gpusync_bucket *bucket, u64 now_ns)
{
	bool has_rival = false;

	for (u64 rest = share->levels_used; rest; rest &= rest - 1) {
		u32 level = gpusync_lowest_bit64(rest);

		if (!rivalry_ns(share, bucket, level, now_ns))
			continue;
		bucket->clock -= lead(bucket->clock, clock_of(share, level, now_ns) +
							     to_ticks(GPUSYNC_MAX_DEBT_NS, level));
		has_rival = true;
	}
	if (!has_rival)
		bucket->clock -= lead(bucket->clock, share->floor);
	return has_rival;
}

/* B4. It is sent to sleep until its whole debt is paid, so that it need not wake for each hold. */
static u64 throttle_ns(const struct gpusync_share *share, const struct gpusync_bucket *bucket,
		       u64 now_ns)
{
	u64 wait_ns = 0;

	for (u64 rest = share->levels_used; rest; rest &= rest - 1) {
		u32 level = gpusync_lowest_bit64(rest);
		u64 debt = lead(bucket->clock, clock_of(share, level, now_ns));
		u64 due_ns = least(to_ns(debt, level), rivalry_ns(share, bucket, level, now_ns));

		if (to_ns(debt, bucket->level) > GPUSYNC_BURST_NS && due_ns > wait_ns)
			wait_ns = due_ns;
	}
	return wait_ns;
}

/* B7: after a pause, a move or a change of nice value, it owes at most what it did on leaving. */
static void enter(const struct gpusync_share *share, struct gpusync_bucket *bucket, u32 level,
		  u64 now_ns)
{
	u64 most = share->floor + to_ticks(bucket->debt_ns, level);

	if (!bucket->is_placed)
		bucket->clock = most - to_ticks(bucket->credit_ns, level);
	else if (level != bucket->level || now_ns - bucket->since_ns >= GPUSYNC_GAP_NS)
		bucket->clock -= lead(bucket->clock, most);
	bucket->level = level;
	bucket->is_placed = true;
	bucket->is_inside = true;
	bucket->is_charged = false;
}

u64 gpusync_share_request(struct gpusync_share *share, struct gpusync_undo *log,
			  struct gpusync_bucket *bucket, int nice, u64 now_ns)
{
	bool joins = !bucket->is_inside;
	u64 wait_ns = 0;

	survey(share, log, now_ns);
	if (joins)
		enter(share, bucket, (u32)(nice - GPUSYNC_MIN_NICE), now_ns);
	idle(share, bucket, now_ns - bucket->since_ns);
	if (limit_debt(share, bucket, now_ns))
		wait_ns = throttle_ns(share, bucket, now_ns);
	post(share, log, bucket, joins, now_ns);
	return wait_ns;
}

void gpusync_share_charge(struct gpusync_share *share, struct gpusync_undo *log,
			  struct gpusync_bucket *bucket, const struct gpusync_usage *usage,
			  u64 now_ns)
{
	u64 busy_ns = usage->used_ns + usage->waited_ns;
	u64 passed_ns = now_ns - bucket->since_ns;

	survey(share, log, now_ns);
	bucket->clock += to_ticks(least(usage->used_ns, passed_ns), bucket->level);
	idle(share, bucket, excess(passed_ns, busy_ns));
	if (usage->used_ns && !bucket->is_charged) {
		bucket->kernel_ns = 0;
		bucket->longest_ns = 0;
		bucket->is_charged = true;
	}
	bucket->kernel_ns += usage->kernel_ns;
	bucket->longest_ns += excess(least(busy_ns, GPUSYNC_MAX_DEBT_NS), bucket->longest_ns);
	post(share, log, bucket, 0, now_ns);
}

void gpusync_share_leave(struct gpusync_share *share, struct gpusync_undo *log,
			 struct gpusync_bucket *bucket, u64 now_ns)
{
	survey(share, log, now_ns);
	bucket->debt_ns = to_ns(lead(bucket->clock, share->floor), bucket->level);
	bucket->credit_ns = to_ns(lead(share->floor, bucket->clock), bucket->level);
	bucket->is_inside = false;
	post(share, log, bucket, -1, now_ns);
}
