// SPDX-License-Identifier: GPL-2.0-only
/* Carrying out what the core has decided: wake-ups, inheritance, and the records of both. */
#include "host.h"

void gpusync_note(struct gpusync_member *member, enum litmus_gpusync_event type, u64 a, u64 b)
{
	struct gpusync_object *object = member->object;

	litmus_event(.type = type, .pid = task_of_member(member)->pid, .a = a, .b = b,
		     .c = object->base.serial, .cluster = object->cluster);
}

static pid_t pid_of(const struct gpusync_object *object, u32 id)
{
	return id == GPUSYNC_NONE ? 0 : task_of_member(object->members[id])->pid;
}

/* Engines go before the token, and come after it. */
static void note_releases(struct gpusync_member *member)
{
	const struct gpusync *gs = &member->object->core;
	struct gpusync_traced *traced = &member->traced;

	for (u32 i = 0; i < GPUSYNC_CLAIMS; i++) {
		if (traced->locks[i] == GPUSYNC_NONE ||
		    gpusync_owns(gs, member->id, traced->locks[i]))
			continue;
		gpusync_note(member, LITMUS_EV_ENGINE_RELEASE, traced->locks[i], 0);
		traced->locks[i] = GPUSYNC_NONE;
	}
	if (traced->token != GPUSYNC_NO_TOKEN && !gpusync_holds_token(gs, member->id)) {
		gpusync_note(member, LITMUS_EV_TOKEN_RELEASE, traced->token, 0);
		traced->token = GPUSYNC_NO_TOKEN;
	}
}

static struct gpusync_token describe_token(const struct gpusync *gs, u32 id)
{
	u64 charged_ns = gpusync_charged_ns(gs, id);

	return (struct gpusync_token){
		/* Without a sample the core charges 1 to 4 ns, only to rank the distances. */
		.predicted_ns = charged_ns > GPUSYNC_DISTANCES ? charged_ns : 0,
		.gpu = gpusync_gpu_of(gs, id),
		.distance = gpusync_distance_of(gs, id),
	};
}

static void note_grants(struct gpusync_member *member)
{
	const struct gpusync *gs = &member->object->core;
	struct gpusync_traced *traced = &member->traced;
	u32 donee = gpusync_donee_of(gs, member->id);

	if (donee != traced->donee) {
		gpusync_note(member, LITMUS_EV_GPUSYNC_DONATE, pid_of(member->object, donee), 0);
		traced->donee = donee;
	}
	if (traced->token == GPUSYNC_NO_TOKEN && gpusync_holds_token(gs, member->id)) {
		traced->token = gpusync_token_of(gs, member->id);
		member->token = describe_token(gs, member->id);
		gpusync_note(member, LITMUS_EV_TOKEN_GRANT, traced->token, member->token.gpu);
	}
	for (u32 i = 0; i < GPUSYNC_CLAIMS; i++) {
		u32 lock = gpusync_owned_lock(gs, member->id, i);

		if (lock != GPUSYNC_NONE && lock != traced->locks[i])
			gpusync_note(member, LITMUS_EV_ENGINE_GRANT, lock, 0);
		traced->locks[i] = lock;
	}
}

/*
 * The core does not report donations, or the first lock that a group gets, as nothing has to be
 * done about them. Finding them takes a walk over the waiters, which only a traced run pays for.
 */
static void trace_waiters(struct gpusync_object *object)
{
	struct gpusync_member *waiter;

	if (!static_branch_unlikely(&litmus_events_key))
		return;
	list_for_each_entry(waiter, &object->waiters, wait_link)
		note_grants(waiter);
}

static void report_change(struct litmus_gpusync_call *call, const struct gpusync_member *member,
			  u64 now_ns)
{
	u16 index = call->reply.nr_changes++;

	if (index < LITMUS_GPUSYNC_MAX_CHANGES)
		call->changes[index] = (struct litmus_gpusync_change){
			.time_ns = now_ns ?: ktime_get_ns(),
			.member = member->id,
			.source = member->source,
		};
}

static void end_wait(struct gpusync_member *member, int result)
{
	list_del_init(&member->wait_link);
	member->granted_ns = result ? 0 : ktime_get_ns();
	/* Pairs with the acquire in sleep_for_grant(): the waiter takes no lock after a grant. */
	smp_store_release(&member->wait_result, result);
	/* It may have run on by now, and TASK_WAKEKILL would rouse it from a job-control stop. */
	wake_up_state(task_of_member(member), TASK_NORMAL);
}

static void update(struct gpusync_member *member, struct litmus_gpusync_call *call, u64 now_ns)
{
	struct gpusync_object *object = member->object;
	u32 source = gpusync_effective(&object->core, member->id);

	note_grants(member);
	if (source != member->source) {
		member->source = source;
		gpusync_note(member, LITMUS_EV_GPUSYNC_INHERIT, pid_of(object, source), 0);
		if (call)
			report_change(call, member, now_ns);
	}
	gpusync_lend(member);
	if (!list_empty(&member->wait_link) && !gpusync_waits(&object->core, member->id))
		end_wait(member, 0);
}

static void count_request(struct gpusync_member *member)
{
	struct gpusync_object *object = member->object;

	if (!member->has_request || gpusync_place_of(&object->core, member->id) > GPUSYNC_IDLE)
		return;
	WRITE_ONCE(member->has_request, false);
	if (!--object->nr_requests)
		object->cluster = NO_CLUSTER;
}

/**
 * gpusync_settle - carry out all that the core's events have changed since the last call
 * @actor: the member that those events named
 * @call: if not NULL, is told whose priority has changed
 * @now_ns: the time to give those changes; 0 to read the clock
 *
 * The actor comes first, so that a priority which it hands on is never had by two that can run.
 */
void gpusync_settle(struct gpusync_member *actor, struct litmus_gpusync_call *call, u64 now_ns)
{
	struct gpusync_object *object = actor->object;
	u32 id;

	lockdep_assert_held(&object->lock);
	lockdep_assert(raw_read_seqcount(&object->steps) & 1);

	note_releases(actor);
	trace_waiters(object);
	update(actor, call, now_ns);
	gpusync_for_each_changed(&object->core, id)
		update(object->members[id], call, now_ns);
	gpusync_changed_clear(&object->core);
	gpusync_note(actor, LITMUS_EV_GPUSYNC_STEP_DONE, 0, 0);
	count_request(actor);
}

/* If @member waits, withdraws that request and ends the wait with @result. The caller settles. */
void gpusync_abort(struct gpusync_member *member, int result)
{
	const struct gpusync *gs = &member->object->core;

	lockdep_assert_held(&member->object->lock);

	if (gpusync_waits_for_token(gs, member->id)) {
		gpusync_token_abort(gs, member->id);
		gpusync_note(member, LITMUS_EV_TOKEN_ABORT, 0, 0);
	} else if (gpusync_waits_for_engine(gs, member->id)) {
		gpusync_engine_abort(gs, member->id);
		gpusync_note(member, LITMUS_EV_ENGINE_ABORT, 0, 0);
	} else {
		return;
	}
	end_wait(member, result);
}

/* A4: the request, the engines, then the token, with no sample. The caller settles. */
void gpusync_give_up_all(struct gpusync_member *member)
{
	const struct gpusync *gs = &member->object->core;

	gpusync_abort(member, -ECANCELED);
	gpusync_engine_release_all(gs, member->id);
	gpusync_token_release(gs, member->id, GPUSYNC_NO_SAMPLE);
}
