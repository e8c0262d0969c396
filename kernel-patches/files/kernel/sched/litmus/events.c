// SPDX-License-Identifier: GPL-2.0-only
/* /dev/litmus/events. All CPUs share one ring, whose lock gives the records their total order. */
#include <linux/smp.h>
#include <linux/timekeeping.h>

#include "ring.h"
#include "trace.h"

DEFINE_STATIC_KEY_FALSE(litmus_events_key);
LITMUS_CAPACITY_PARAM(event_records, 1 << 19);

static struct litmus_ring event_ring;

void litmus_event_write(struct litmus_event *event)
{
	if (!litmus_ring_wants(&event_ring, LITMUS_EVENTS_ID))
		return;

	guard(raw_spinlock_irqsave)(&event_ring.lock);
	event->seq = event_ring.seq;
	event->time_ns = ktime_get_ns();
	event->cpu = smp_processor_id();
	litmus_ring_put(&event_ring, event);
}

static struct litmus_trace event_trace = {
	.name = "events",
	.record_size = sizeof(struct litmus_event),
	.first_id = LITMUS_EVENTS_ID,
	.capacity = &event_records,
	.key = &litmus_events_key,
	.ring = &event_ring,
};

static int __init events_init(void)
{
	return litmus_trace_register(&event_trace);
}
device_initcall(events_init);
