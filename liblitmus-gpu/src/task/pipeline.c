// SPDX-License-Identifier: MIT
/*
 * LGPU_DOMAIN_PIPELINE: copies that never let the engine run dry.
 *
 * The lock gives the right to submit. Its owner keeps it from chunk to chunk while it would be
 * first in line anyway, and queues each chunk just before the one in flight should end. It unlocks
 * with its last chunk, the tail, still in flight, so the next owner's first is queued in time too.
 *
 * Invariant: an engine has two chunks in flight at most. An owner submits again, or unlocks, only
 * once it has seen the end of whatever was ahead of its latest chunk. So a request waits for one
 * chunk more than under the paper's locks. A wrong estimate of time idles the engine for POLL_NS
 * at most.
 */
#include "task/span.h"

#define LEAD_NS (12 * NS_PER_US) /* to notice, submit, and for the command to reach the engine */
#define POLL_NS (2 * LEAD_NS) /* more often, it would keep other threads out of the driver */
#define SHORTEST_BYTES ((size_t)128 << 10) /* a shorter chunk is mostly set-up */

struct pipeline {
	struct lgpu_task *task;
	struct work rest; /* not submitted yet */
	struct span span; /* of the oldest chunk in flight */
	size_t flying_bytes; /* of that chunk, or 0 */
	uint64_t started_ns; /* when that chunk began, as far as is known */
	uint64_t submitted_ns; /* when the latest submission began */
	unsigned int engine;
	struct engine_board *board;
	struct pace *pace; /* the task's estimate; 0 before its first chunk */
	uint32_t waits_seen;
	bool has_roused;
	bool has_idled; /* since its latest chunk */
	int err;
};

static uint64_t at_pace(uint64_t ns_per_mib, size_t bytes)
{
	return (uint64_t)((double)ns_per_mib * (double)bytes / MIB);
}

static uint64_t duration_ns(const struct pipeline *line, size_t bytes)
{
	return at_pace(line->pace->fast_ns, bytes);
}

/* The other direction takes half of a link at most, so a slower sample shows only a late thread. */
static void learn_pace(struct pace *pace, uint64_t ns_per_mib)
{
	follow_low(&pace->fast_ns, ns_per_mib);
	pace->slow_ns -= pace->slow_ns / 64;
	pace->slow_ns = min_u64(max_u64(pace->slow_ns, ns_per_mib), 2 * pace->fast_ns);
}

static uint64_t tail_end_ns(const struct pipeline *line, const _Atomic uint64_t *estimate)
{
	return load_relaxed(&line->board->tail) ? load_relaxed(estimate) : 0;
}

/* When the engine should run dry, at the earliest and at the latest. */
static uint64_t dry_ns(const struct pipeline *line)
{
	return line->flying_bytes ? line->started_ns + duration_ns(line, line->flying_bytes) :
				    tail_end_ns(line, &line->board->tail_earliest_ns);
}

static uint64_t surely_dry_ns(const struct pipeline *line)
{
	return line->flying_bytes ?
		       line->started_ns + at_pace(line->pace->slow_ns, line->flying_bytes) :
		       tail_end_ns(line, &line->board->tail_latest_ns);
}

static void note_landing(struct pipeline *line, uint64_t ended_ns, int result)
{
	size_t telling_bytes = min_u64(2 * SHORTEST_BYTES, line->task->platform->info.chunk_bytes);

	if (ended_ns > line->started_ns && line->flying_bytes >= telling_bytes)
		learn_pace(line->pace, (ended_ns - line->started_ns) * MIB / line->flying_bytes);
	line->started_ns = ended_ns;
	line->flying_bytes = 0;
	line->err = line->err ?: result;
}

/* Returns whether the chunk in flight has ended; see span_wait_while(). */
static bool land_while(struct pipeline *line, const _Atomic uint32_t *word)
{
	struct span *span = &line->span;
	int result = 0;

	if (!line->flying_bytes)
		return true;
	if (!span_wait_while(line->task, span, word, &result))
		return false;
	/* If the next chunk came too late for it, the estimate must fall, or all will be late. */
	note_landing(line, span->was_running ? span->finished_ns : line->submitted_ns, result);
	return true;
}

static void land_if_ended(struct pipeline *line)
{
	int result = line->task->ops->poll(line->task->queue);

	if (result == -EAGAIN)
		return;
	span_end(line->task, &line->span);
	note_landing(line, line->span.finished_ns, result);
}

static void land(struct pipeline *line)
{
	land_while(line, NULL);
}

static enum fence fence_for(const struct pipeline *line, size_t bytes)
{
	if (!backend_may_spin(&line->task->member, 2 * duration_ns(line, bytes)))
		return FENCE_INTERRUPT;
	return bytes == line->rest.size ? FENCE_FLAG : FENCE_EVENT;
}

/* Returns with nothing else in flight on the engine. */
static void submit(struct pipeline *line, size_t bytes)
{
	struct lgpu_task *task = line->task;
	struct work chunk = line->rest;
	bool follows_own = line->flying_bytes;

	chunk.size = bytes;
	chunk.fence = fence_for(line, bytes);
	line->submitted_ns = now_ns();
	if (!follows_own)
		span_begin(task, &line->span, bytes);
	line->err = task->ops->submit(task->queue, &chunk);
	if (line->err) {
		if (!follows_own)
			span_end(task, &line->span);
		return;
	}
	line->rest.to = (char *)chunk.to + bytes;
	line->rest.from = (const char *)chunk.from + bytes;
	line->rest.size -= bytes;
	line->has_idled = false;
	if (follows_own) {
		land(line);
		span_begin(task, &line->span, bytes);
	} else {
		line->started_ns = line->submitted_ns;
	}
	line->flying_bytes = bytes;
	/* If the former owner is slow to tell, or dead, the end of our own chunk tells as much. */
	if (land_while(line, &line->board->tail))
		store_relaxed(&line->board->tail, 0);
	if (!follows_own)
		line->started_ns = now_ns();
}

/* Asks the core only after a new request has had to wait, unless @surely. */
static bool must_hand_over(struct pipeline *line, bool surely)
{
	uint32_t waits = load_acquire(&line->board->waits);

	if (waits == line->waits_seen && !surely)
		return false;
	line->waits_seen = waits;
	return !backend_engine_may_keep(&line->task->member, line->engine);
}

/* Waits until the next chunk is due to be queued. False if the engine is another's turn. */
static bool await_turn(struct pipeline *line)
{
	struct member *member = &line->task->member;
	uint64_t turn_ns = sub_saturating(dry_ns(line), LEAD_NS);

	if (!line->has_roused && duration_ns(line, line->rest.size) < member->spin_ns / 2) {
		backend_engine_rouse_successor(member, line->engine);
		line->has_roused = true;
	}
	/* An inherited priority may have changed the order, with no new request. */
	if (must_hand_over(line, true))
		return false;
	for (uint64_t time_ns = now_ns(), polled_ns = time_ns;
	     line->flying_bytes && time_ns < turn_ns &&
	     backend_may_spin(member, turn_ns - line->started_ns);
	     time_ns = now_ns()) {
		if (must_hand_over(line, false))
			return false;
		if (time_ns >= polled_ns + POLL_NS) {
			land_if_ended(line);
			polled_ns = time_ns;
		}
		cpu_relax();
	}
	return !must_hand_over(line, false);
}

/* The longest chunk that ends before the next request is due, even at the slow pace. */
static size_t fitting_bytes(const struct pipeline *line, uint64_t time_ns, uint64_t due_ns)
{
	size_t bytes = chunk_bytes_of(line->task, line->rest.size, SIZE_MAX);
	uint64_t slow_ns = line->pace->slow_ns, start_ns = max_u64(time_ns, surely_dry_ns(line));
	uint64_t room_ns = sub_saturating(due_ns, start_ns - LEAD_NS / 2);

	if (room_ns >= at_pace(slow_ns, bytes))
		return bytes;
	return room_ns * MIB / slow_ns / SHORTEST_BYTES * SHORTEST_BYTES;
}

/*
 * How much to submit now; 0 to hand the engine over. Until a chunk fits, it holds the engine with
 * nothing more queued. It waits for one request at most between two chunks.
 */
static size_t next_bytes(struct pipeline *line)
{
	struct lgpu_task *task = line->task;
	uint64_t time_ns = now_ns(), due_ns = lookahead_next_due_ns(task, line->engine, time_ns);
	size_t bytes = fitting_bytes(line, time_ns, due_ns);

	if (bytes || line->has_idled || task->member.on_litmus)
		return chunk_bytes_of(task, line->rest.size, bytes ?: SHORTEST_BYTES);
	line->has_idled = true;
	for (uint64_t next_ns = due_ns, since_ns = time_ns;
	     !bytes && lookahead_is_same(next_ns, due_ns) &&
	     backend_may_spin(&task->member, time_ns - since_ns);) {
		if (must_hand_over(line, false))
			return 0;
		if (!line->flying_bytes)
			account_idle(task, time_ns);
		else if (time_ns >= dry_ns(line))
			land(line);
		time_ns = now_ns();
		next_ns = lookahead_next_due_ns(task, line->engine, time_ns);
		bytes = fitting_bytes(line, time_ns, next_ns);
	}
	if (must_hand_over(line, false))
		return 0;
	return chunk_bytes_of(task, line->rest.size, bytes ?: SHORTEST_BYTES);
}

/* A best-effort owner is as late behind another's chunk as behind its own. See await_turn(). */
static bool await_tail(struct pipeline *line)
{
	struct lgpu_task *task = line->task;
	uint64_t since_ns = now_ns();
	bool is_own_turn = true;

	if (!is_best_effort(task) || task->platform->info.engine_order != LGPU_ORDER_PRIORITY ||
	    task->member.on_litmus)
		return true;
	/* A thread that has just woken takes longer to submit. */
	while (is_own_turn && now_ns() + 2 * LEAD_NS < dry_ns(line) &&
	       backend_may_spin(&task->member, dry_ns(line) - since_ns))
		is_own_turn = !must_hand_over(line, false);
	account_idle(task, since_ns);
	return is_own_turn;
}

static void hold(struct pipeline *line)
{
	do {
		size_t bytes = next_bytes(line);

		if (!bytes || line->err)
			return;
		submit(line, bytes);
	} while (line->rest.size && !line->err && await_turn(line));
}

/*
 * With more to copy, the tail is cleared only once the next request is in line. Told sooner, the
 * owner would unlock first, and the engine would go to a less urgent waiter that has to be woken.
 */
static void hand_over(struct pipeline *line)
{
	struct member *member = &line->task->member;
	int err;

	if (line->flying_bytes) { /* the unlock orders these */
		store_relaxed(&line->board->tail_earliest_ns, dry_ns(line));
		store_relaxed(&line->board->tail_latest_ns, surely_dry_ns(line));
		store_relaxed(&line->board->tail, member->id + 1);
	}
	err = backend_engines_unlock(member, line->span.set);
	land(line);
	line->err = line->err ?: err;
	if (!line->rest.size || line->err || member->on_litmus)
		board_clear_tail(member, line->engine);
}

int run_pipelined(struct lgpu_task *task, const struct work *whole, enum lgpu_work purpose)
{
	struct pipeline line = { task, *whole, span_of(task, whole, purpose) };

	line.engine = line.span.set.engine[0];
	line.board = board_of(&task->member, line.engine);
	line.pace = &task->paces[whole->type == WORK_COPY_IN ? LGPU_IN : LGPU_OUT];
	while (line.rest.size && !line.err) {
		line.waits_seen = load_relaxed(&line.board->waits);
		line.err = lock_engines(task, line.span.set, work_engine(whole));
		board_clear_tail(&task->member, line.engine);
		if (line.err)
			break;
		if (await_tail(&line))
			hold(&line);
		hand_over(&line);
	}
	return note_failure(task, line.err);
}
