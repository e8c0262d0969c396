// SPDX-License-Identifier: MIT
/*
 * The work that the process has on the GPU. Each piece is in one of three places:
 *
 *  - in a call that has not returned;
 *  - in the tail of its stream, which costs no call of the driver until somebody asks;
 *  - before a mark, an event that was recorded behind it.
 *
 * Any thread may ask after a tail. So none is left on a per-thread stream, which no other thread
 * can name, nor during a capture, which any stream may join unseen.
 */
#include <string.h>

#include "shim.h"

#define TAILS 16
#define MARKS 128
#define GATES 32

struct tail {
	cu_stream stream;
	uint64_t cost_ns;
};

struct mark {
	cu_event event;
	const void *stream_id;
	uint64_t cost_ns;
};

struct gate {
	cu_event event;
	const void *stream_id;
	uint64_t until_ns;
};

static struct {
	uint64_t cost_ns;
	unsigned int calls, epoch, progress;
	unsigned int tail_count, gate_count;
	unsigned int oldest, next; /* of @marks, modulo their number */
	struct tail tails[TAILS];
	struct mark marks[MARKS];
	struct gate gates[GATES];
} queue;

static const void *id_of(cu_stream stream)
{
	static _Thread_local char this_thread;

	return stream == CUABI_STREAM_PER_THREAD ? (const void *)&this_thread : stream;
}

uint64_t queue_cost_ns(void)
{
	return queue.cost_ns;
}

bool queue_is_empty(void)
{
	return !queue.calls && !queue.tail_count && queue.oldest == queue.next;
}

unsigned int queue_progress(void)
{
	return queue.progress;
}

static void retire(uint64_t cost_ns)
{
	queue.cost_ns -= cost_ns;
	queue.progress++;
}

static bool retire_oldest_mark(void)
{
	const struct mark *mark = &queue.marks[queue.oldest % MARKS];

	if (queue.oldest == queue.next || !driver_event_is_done(mark->event))
		return false;
	retire(mark->cost_ns);
	queue.oldest++;
	return true;
}

static struct mark *latest_mark(const void *stream_id)
{
	for (unsigned int i = queue.next; i-- != queue.oldest;)
		if (queue.marks[i % MARKS].stream_id == stream_id)
			return &queue.marks[i % MARKS];
	return NULL;
}

/* Moving a stream's latest mark on needs no room, but its work is seen to end later. */
static void add_mark(cu_stream stream, uint64_t cost_ns, bool may_move)
{
	bool is_full = queue.next - queue.oldest == MARKS && !retire_oldest_mark();
	struct mark *mark = may_move || is_full ? latest_mark(id_of(stream)) : NULL;

	if (!mark && !is_full) {
		mark = &queue.marks[queue.next++ % MARKS];
		*mark = (struct mark){ mark->event, id_of(stream) };
	}
	if (mark && driver_record(&mark->event, stream, false)) {
		mark->cost_ns += cost_ns;
		return;
	}
	queue.next -= mark && !mark->event;
	retire(cost_ns);
	count_missed(is_full ? MISSED_WAITING : MISSED_CONTEXT, NULL);
}

static struct tail *find_tail(cu_stream stream)
{
	for (unsigned int i = 0; i < queue.tail_count; i++)
		if (queue.tails[i].stream == stream)
			return &queue.tails[i];
	return NULL;
}

static void remove_tail(struct tail *tail)
{
	*tail = queue.tails[--queue.tail_count];
}

static void mark_tail(struct tail *tail, bool may_move)
{
	add_mark(tail->stream, tail->cost_ns, may_move);
	remove_tail(tail);
}

void queue_reserve(struct call *call)
{
	call->epoch = queue.epoch;
	queue.cost_ns += call->cost_ns;
	queue.calls++;
}

bool queue_commit(const struct call *call, bool was_queued)
{
	bool is_uncosted = call->mark_ns == LGPU_FOREVER;
	struct tail *tail;

	if (call->epoch != queue.epoch)
		return false;
	queue.calls--;
	if (!was_queued) {
		retire(call->cost_ns);
		return false;
	}
	tail = find_tail(call->stream);
	if (!tail) {
		if (queue.tail_count == TAILS)
			mark_tail(queue.tails, is_uncosted);
		tail = &queue.tails[queue.tail_count++];
		*tail = (struct tail){ call->stream };
	}
	tail->cost_ns += call->cost_ns;
	if (tail->cost_ns < call->mark_ns && call->stream != CUABI_STREAM_PER_THREAD &&
	    !driver_has_captures())
		return true;
	mark_tail(tail, is_uncosted);
	return false;
}

void queue_poll(uint64_t enough_ns)
{
	unsigned int progress = queue.progress;

	while (queue.cost_ns >= enough_ns && retire_oldest_mark())
		;
	for (unsigned int i = queue.tail_count; i-- && queue.oldest == queue.next;) {
		if (queue.cost_ns >= enough_ns && driver_stream_is_done(queue.tails[i].stream)) {
			retire(queue.tails[i].cost_ns);
			remove_tail(&queue.tails[i]);
		}
	}
	if (progress != queue.progress)
		costs_collect();
}

static struct gate *find_gate(const void *stream_id)
{
	for (unsigned int i = 0; i < queue.gate_count; i++)
		if (queue.gates[i].stream_id == stream_id)
			return &queue.gates[i];
	return NULL;
}

/* Its event stays behind the gates in use, for the next one. */
static void remove_gate(struct gate *gate)
{
	struct gate removed = *gate;

	*gate = queue.gates[--queue.gate_count];
	queue.gates[queue.gate_count] = removed;
}

/* If there is no room, the stream is left to the hold limit. */
static struct gate *add_gate(const void *stream_id, uint64_t until_ns)
{
	struct gate *gate = find_gate(stream_id);

	for (unsigned int i = GATES; !gate && i-- && queue.gate_count == GATES;)
		if (driver_event_is_done(queue.gates[i].event))
			remove_gate(&queue.gates[i]);
	if (!gate && queue.gate_count < GATES)
		gate = &queue.gates[queue.gate_count++];
	if (gate)
		*gate = (struct gate){ gate->event, stream_id, until_ns };
	return gate;
}

void queue_mark_stream(cu_stream stream)
{
	struct tail *tail = find_tail(stream);

	if (tail)
		mark_tail(tail, true);
}

void queue_mark_all(void)
{
	while (queue.tail_count)
		mark_tail(queue.tails, true);
}

void queue_close_gate(cu_stream stream, uint64_t until_ns)
{
	struct gate *gate = add_gate(id_of(stream), until_ns);

	if (gate && !driver_record(&gate->event, stream, false))
		remove_gate(gate);
}

bool queue_is_gated(cu_stream stream, uint64_t *until_ns)
{
	struct gate *gate = queue.gate_count ? find_gate(id_of(stream)) : NULL;

	if (!gate)
		return false;
	if (driver_event_is_done(gate->event)) {
		remove_gate(gate);
		return false;
	}
	*until_ns = gate->until_ns;
	return true;
}

void queue_abandon(void)
{
	queue_mark_all();
	for (; queue.oldest != queue.next; queue.oldest++) {
		struct mark *mark = &queue.marks[queue.oldest % MARKS];
		struct gate *gate = add_gate(mark->stream_id, 0);
		cu_event recorded = mark->event;

		if (gate) {
			mark->event = gate->event;
			gate->event = recorded;
		}
	}
	queue.cost_ns = queue.calls = 0;
	queue.epoch++;
}

void queue_forget_events(void)
{
	for (unsigned int i = 0; i < MARKS; i++)
		driver_destroy(&queue.marks[i].event);
	for (unsigned int i = 0; i < GATES; i++)
		driver_destroy(&queue.gates[i].event);
	queue.gate_count = 0;
}

void queue_reset(void)
{
	memset(&queue, 0, sizeof(queue));
}
