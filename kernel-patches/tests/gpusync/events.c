// SPDX-License-Identifier: GPL-2.0-only
/* What the event trace is told. */
#include <litmus/events.h>

#include "actor.h"
#include "recorder.h"

struct expected {
	int type;
	const struct actor *actor;
	uint64_t a;
};

/* With m = 1: a donation, and the hand-over that ends it. */
static void donate(struct actor *holder, struct actor *donor)
{
	RUN(holder, ACQUIRE);
	RUN(holder, LOCK(INBOUND_0));
	EXPECT_EQ(run(donor, ACQUIRE_WITHIN(0)), -ETIMEDOUT);
	block_in(donor, ACQUIRE);
	RUN(holder, UNLOCK(INBOUND_0));
	RUN(holder, RELEASE);
	FINISH(donor);
}

TEST(locks_donations_and_inheritance_are_traced_in_order, CEDF)
{
	static struct litmus_event events[8192];

	configure(1, 1, 1);
	struct actor *holder = start_actor(20), *donor = start_actor(10);
	struct recorder recorder = start_recording("events", LITMUS_EVENTS_ID, LITMUS_EVENTS_ID);
	const struct expected expected[] = {
		{ LITMUS_EV_TOKEN_REQUEST, holder, NONE },
		{ LITMUS_EV_TOKEN_GRANT, holder, 0 },
		{ LITMUS_EV_ENGINE_REQUEST, holder, INBOUND_0 },
		{ LITMUS_EV_ENGINE_GRANT, holder, INBOUND_0 },

		{ LITMUS_EV_TOKEN_REQUEST, donor, NONE },
		{ LITMUS_EV_GPUSYNC_DONATE, donor, holder->pid },
		{ LITMUS_EV_GPUSYNC_INHERIT, holder, donor->pid },
		{ LITMUS_EV_TOKEN_ABORT, donor, 0 },
		{ LITMUS_EV_GPUSYNC_DONATE, donor, 0 },
		{ LITMUS_EV_GPUSYNC_INHERIT, holder, holder->pid },

		{ LITMUS_EV_TOKEN_REQUEST, donor, NONE },
		{ LITMUS_EV_GPUSYNC_DONATE, donor, holder->pid },
		{ LITMUS_EV_GPUSYNC_INHERIT, holder, donor->pid },
		{ LITMUS_EV_ENGINE_RELEASE, holder, INBOUND_0 },
		{ LITMUS_EV_TOKEN_RELEASE, holder, 0 },
		{ LITMUS_EV_GPUSYNC_DONATE, donor, 0 },
		{ LITMUS_EV_TOKEN_GRANT, donor, 0 },
		{ LITMUS_EV_GPUSYNC_INHERIT, holder, holder->pid },

		{ LITMUS_EV_TOKEN_RELEASE, donor, 0 },
		{ LITMUS_EV_GPUSYNC_LEAVE, donor, 0 },
	};
	int next = 0;

	donate(holder, donor);
	kill_actor(donor);

	int count = stop_recording(recorder, events, sizeof(*events), ARRAY_SIZE(events));

	for (const struct litmus_event *event = events; event < events + count; event++) {
		if (event->type < LITMUS_EV_GPUSYNC || event->type == LITMUS_EV_GPUSYNC_STEP_DONE)
			continue;
		EXPECT(next < ARRAY_SIZE(expected));
		if (event->type != expected[next].type ||
		    (pid_t)event->pid != expected[next].actor->pid || event->a != expected[next].a)
			FAIL("event %d is type %d of %d, with %llu", next, event->type, event->pid,
			     event->a);
		next++;
	}
	EXPECT_EQ(next, ARRAY_SIZE(expected));
}
