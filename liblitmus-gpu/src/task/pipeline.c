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
 * chunk more than under the paper's locks, however wrong the estimates of time are.
 */
#include "task/span.h"

#define LEAD_NS (12 * NS_PER_US) /* to notice, submit, and for the command to reach the engine */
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
	uint64_t *ns_per_mib; /* the task's estimate; 0 before its first chunk */
	uint32_t waits_seen;
	bool has_roused;
	bool has_idled; /* since its latest chunk */
	int err;
};

static uint64_t duration_ns(const struct pipeline *line, size_t bytes)
{
	return (uint64_t)((double)*line->ns_per_mib * (double)bytes / MIB);
}

/* When the engine should run dry. */
static uint64_t dry_ns(const struct pipeline *line)
{
	return line->flying_bytes ? line->started_ns + duration_ns(line, line->flying_bytes) : 0;
}

/* Returns whether the chunk in flight has ended; see span_wait_while(). */
static bool land_while(struct pipeline *line, const _Atomic uint32_t *word)
{
	struct span *span = &line->span;
	uint64_t ended_ns;
	int result = 0;

	if (!line->flying_bytes)
		return true;
	if (!span_wait_while(line->task, span, word, &result))
		return false;
	/* If the next chunk came too late for it, the estimate must fall, or all will be late. */
	ended_ns = span->was_running ? span->finished_ns : line->submitted_ns;
	if (ended_ns > line->started_ns &&
	    line->flying_bytes >=
		    min_u64(2 * SHORTEST_BYTES, line->task->platform->info.chunk_bytes))
		follow_low(line->ns_per_mib,
			   (ended_ns - line->started_ns) * MIB / line->flying_bytes);
	line->started_ns = ended_ns;
	line->flying_bytes = 0;
	line->err = line->err ?: result;
	return true;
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
	while (now_ns() < turn_ns && backend_may_spin(member, turn_ns - line->started_ns)) {
		if (must_hand_over(line, false))
			return false;
		cpu_relax();
	}
	return !must_hand_over(line, false);
}

/* Holds the engine, with nothing more queued, for the request that is due. False if it has come. */
static bool idle_until(struct pipeline *line, uint64_t due_ns)
{
	struct lgpu_task *task = line->task;
	bool has_come = false;

	line->has_idled = true;
	while (!has_come && lookahead_is_due_by(task, line->engine, due_ns) &&
	       backend_may_spin(&task->member, 0)) {
		uint64_t since_ns = now_ns();

		has_come = must_hand_over(line, false);
		if (!line->flying_bytes)
			account_idle(task, since_ns);
		else if (!has_come && since_ns >= dry_ns(line))
			land(line);
	}
	return !has_come && !must_hand_over(line, false);
}

/* How much to submit now; 0 to hand the engine over. It idles once at most between two chunks. */
static size_t next_bytes(struct pipeline *line)
{
	size_t bytes = chunk_bytes_of(line->task, line->rest.size, SIZE_MAX), fitting;
	uint64_t time_ns = now_ns(), start_ns = max_u64(time_ns, dry_ns(line));
	uint64_t due_ns = lookahead_next_due_ns(line->task, line->engine, time_ns);
	uint64_t room_ns = sub_saturating(due_ns, start_ns - LEAD_NS / 2);

	if (room_ns >= duration_ns(line, bytes))
		return bytes;
	fitting = room_ns * MIB / *line->ns_per_mib / SHORTEST_BYTES * SHORTEST_BYTES;
	if (fitting || line->has_idled || line->task->member.on_litmus)
		return chunk_bytes_of(line->task, line->rest.size, fitting ?: SHORTEST_BYTES);
	return idle_until(line, due_ns) ? chunk_bytes_of(line->task, line->rest.size, SIZE_MAX) : 0;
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

	if (line->flying_bytes)
		store_relaxed(&line->board->tail, member->id + 1); /* the unlock orders it */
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
	line.ns_per_mib = &task->ns_per_mib[whole->type == WORK_COPY_IN ? LGPU_IN : LGPU_OUT];
	while (line.rest.size && !line.err) {
		line.waits_seen = load_relaxed(&line.board->waits);
		line.err = lock_engines(task, line.span.set, work_engine(whole));
		board_clear_tail(&task->member, line.engine);
		if (line.err)
			break;
		hold(&line);
		hand_over(&line);
	}
	return line.err;
}
