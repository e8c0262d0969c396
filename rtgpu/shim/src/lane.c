// SPDX-License-Identifier: MIT
/*
 * The fast path of a program that is alone on its GPU. Once the arbiter has let a kernel go, more
 * kernels and fills on that stream change nothing that it knows. They take the lane, one at a time:
 * without the mutex, the clock or a look at the domain, whose memory a framework has evicted from
 * the caches between any two launches.
 *
 * Invariant: whoever takes the arbiter's mutex closes the lane. A call that is in it then becomes
 * one of the queue's, and ends under the mutex.
 */
#include "shim.h"

#define CLOSED (UINT64_C(1) << 63)
#define TICKETS 128 /* per opening, and two per call: company is seen even if the agent is late */

static struct {
	_Atomic uint64_t ticket; /* odd during a call. It never repeats. */
	_Atomic cu_stream stream;
	_Atomic cu_context context;
	_Atomic unsigned int epoch;
} lane = { CLOSED };

void lane_open(const struct call *call)
{
	store_relaxed(&lane.stream, call->stream);
	store_relaxed(&lane.context, driver_current_context());
	store_relaxed(&lane.epoch, call->epoch);
	store_release(&lane.ticket, align_up((load_relaxed(&lane.ticket) & ~CLOSED) + 1, TICKETS));
}

bool lane_close(void)
{
	uint64_t ticket = atomic_fetch_or(&lane.ticket, CLOSED);

	if (ticket & CLOSED)
		return false;
	if (ticket % 2)
		queue_reserve(&(struct call){ 0 });
	return ticket % TICKETS;
}

/* What it reads before the exchange is of that opening, or the ticket would have changed. */
HOT bool lane_enter(struct call *call)
{
	uint64_t ticket = load_acquire(&lane.ticket);

	if (ticket & (CLOSED | 1) || (ticket + 2) % TICKETS == 0 || call->kind == COUNT_COPIES ||
	    call->stream != load_relaxed(&lane.stream) ||
	    driver_current_context() != load_relaxed(&lane.context))
		return false;
	call->epoch = load_relaxed(&lane.epoch);
	call->ticket = ticket + 1;
	return atomic_compare_exchange_strong(&lane.ticket, &ticket, call->ticket);
}

HOT bool lane_leave(const struct call *call)
{
	uint64_t ticket = call->ticket;

	return atomic_compare_exchange_strong(&lane.ticket, &ticket, ticket + 1);
}

void lane_reset(void)
{
	lane.ticket = CLOSED;
}
