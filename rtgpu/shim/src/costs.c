// SPDX-License-Identifier: MIT
/*
 * How long a call keeps the GPU busy, learnt by timing a few between two events.
 *
 * A persistent kernel has one grid for every problem size, and its arguments cannot be read. But
 * programs repeat themselves, so a call is known by its code, its shape and the call before it.
 * Until it has been timed like that, the latest time of its code alone stands in.
 */
#include <string.h>

#include "shim.h"

#define TABLE_BITS 14
#define WAYS 4
#define STOPWATCHES 64
#define FIRST_SAMPLES 3
#define CALLS_PER_SAMPLE 64
#define NS_PER_SAMPLE (4 * NS_PER_MS)
#define GUESSED_BYTES_PER_NS 10
#define GUESSED_SETUP_NS (5 * NS_PER_US)

enum { EXACT, BY_CODE };

struct cost {
	uint64_t key;
	uint64_t ns;
	unsigned int samples;
	unsigned int calls; /* since the last that was timed */
};

struct stopwatch {
	enum { UNUSED, STARTED, STOPPED } state;
	cu_event start, end;
	uint64_t keys[2];
};

static struct cost table[1 << TABLE_BITS];
static struct stopwatch stopwatches[STOPWATCHES];
static unsigned int oldest, next; /* of @stopwatches, modulo their number */

static uint64_t mix(uint64_t key, uint64_t word)
{
	key = (key ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return key ^ key >> 29;
}

/* The key's place if it has one, or else the one that it would take. */
static struct cost *place_of(uint64_t key)
{
	struct cost *set = &table[(key >> (64 - TABLE_BITS)) / WAYS * WAYS];

	for (unsigned int way = 0; way < WAYS; way++)
		if (set[way].key == key || !set[way].samples)
			return &set[way];
	return &set[key % WAYS];
}

static struct cost *find(uint64_t key)
{
	struct cost *cost = place_of(key);

	return cost->key == key && cost->samples ? cost : NULL;
}

void costs_estimate(struct call *call)
{
	static _Thread_local uint64_t previous;
	uint64_t own = mix(mix(mix(0, call->code), call->shape), call->bytes);
	const struct cost *cost;

	call->keys[EXACT] = call->kind == COUNT_KERNELS ? mix(own, mix(previous, 1)) : own;
	call->keys[BY_CODE] = call->kind == COUNT_KERNELS ? mix(0, call->code) : own;
	previous = own;
	cost = find(call->keys[EXACT]);
	call->is_guessed = !cost || cost->samples < FIRST_SAMPLES;
	cost = cost ?: find(call->keys[BY_CODE]);
	if (cost)
		call->cost_ns = cost->ns;
	else if (call->kind == COUNT_KERNELS || call->kind == COUNT_GRAPHS)
		call->cost_ns = settings.burst_ns / 2 + 1;
	else
		call->cost_ns = GUESSED_SETUP_NS + call->bytes / GUESSED_BYTES_PER_NS;
}

/* A first launch may load its kernel, and any may be preempted: so one long sample counts little.
 */
static void learn(const uint64_t keys[2], uint64_t sample_ns)
{
	struct cost *cost = place_of(keys[EXACT]);

	if (cost->key != keys[EXACT] || !cost->samples)
		*cost = (struct cost){ keys[EXACT], sample_ns };
	else if (cost->samples < FIRST_SAMPLES)
		cost->ns = min_u64(cost->ns, sample_ns);
	else
		cost->ns = (cost->ns + min_u64(sample_ns, 3 * cost->ns)) / 2;
	cost->samples += cost->samples < FIRST_SAMPLES;
	if (keys[BY_CODE] != keys[EXACT])
		*place_of(keys[BY_CODE]) = (struct cost){ keys[BY_CODE], cost->ns, 1 };
}

/* True if it is free afterwards. */
static bool read_stopwatch(struct stopwatch *stopwatch)
{
	uint64_t sample_ns;

	if (stopwatch->state != STOPPED || driver_has_captures() ||
	    !driver_event_is_done(stopwatch->end))
		return stopwatch->state == UNUSED;
	sample_ns = driver_elapsed_ns(stopwatch->start, stopwatch->end);
	if (sample_ns)
		learn(stopwatch->keys, sample_ns);
	stopwatch->state = UNUSED;
	return true;
}

void costs_collect(void)
{
	while (oldest != next && read_stopwatch(&stopwatches[oldest % STOPWATCHES]))
		oldest++;
}

void costs_start(struct call *call)
{
	struct cost *cost = find(call->keys[EXACT]);
	struct stopwatch *stopwatch = &stopwatches[next % STOPWATCHES];

	if (cost)
		cost->calls++;
	if (cost && cost->samples == FIRST_SAMPLES && cost->calls < CALLS_PER_SAMPLE &&
	    cost->calls * cost->ns < NS_PER_SAMPLE)
		return;
	/* One whose work never ends is passed over, and does not stop the others. */
	oldest += ++next - oldest > STOPWATCHES;
	if (cost)
		cost->calls = 0;
	if (!read_stopwatch(stopwatch) || !driver_record(&stopwatch->start, call->stream, true))
		return;
	stopwatch->state = STARTED;
	memcpy(stopwatch->keys, call->keys, sizeof(call->keys));
	call->stopwatch = stopwatch;
}

void costs_stop(struct call *call, bool was_queued)
{
	struct stopwatch *stopwatch = call->stopwatch;

	call->stopwatch = NULL;
	if (!stopwatch || stopwatch->state != STARTED)
		return;
	was_queued = was_queued && driver_record(&stopwatch->end, call->stream, true);
	stopwatch->state = was_queued ? STOPPED : UNUSED;
}

void costs_forget_events(void)
{
	for (unsigned int i = 0; i < STOPWATCHES; i++) {
		driver_destroy(&stopwatches[i].start);
		driver_destroy(&stopwatches[i].end);
	}
	costs_reset();
}

void costs_reset(void)
{
	memset(stopwatches, 0, sizeof(stopwatches));
	oldest = next = 0;
}
