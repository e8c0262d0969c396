// SPDX-License-Identifier: MIT
/* The posix backend: asking for tokens and engines, and waiting for them. */
#include "posix/backend.h"

/*
 * A death wakes nobody, so waiters look for one on a timer. The one that swept last does so again
 * after each interval. The others only stand in for it, so their timers grow with their number.
 * While nobody sweeps, up to 64 scouts take the shortest timer; a thousand would keep a CPU busy.
 */
#define SWEEP_INTERVAL_NS NS_PER_MS
#define POLL_NS (2 * NS_PER_MS) /* a shorter timer makes each hand-over dearer */
#define POLL_PER_JOB_NS (250 * NS_PER_US)

/* The task layer keeps to the protocol, so a refusal means that the state is not what we wrote. */
static int refused(int result)
{
	return fail(LGPU_EDOMAIN, "the lock state is damaged: %s", gpusync_strerror(result));
}

/* Returns whether it was the member's turn. */
static bool look_for_deaths(struct member *member, uint64_t time_ns)
{
	const struct cluster_view *view = member->cluster;
	uint64_t due_ns = load_relaxed(&view->shared->next_sweep_ns);
	uint32_t slots = load_relaxed(&view->domain->shared->slots_used);

	if (time_ns < due_ns ||
	    !atomic_compare_exchange_strong(&view->shared->next_sweep_ns, &due_ns,
					    time_ns + SWEEP_INTERVAL_NS))
		return false;
	slot_release_if_vanished(&view->slots[atomic_fetch_add(&view->shared->sweeps, 1) % slots]);
	if (cluster_lock(view, 0))
		return false;
	cluster_sweep(view);
	cluster_unlock_with_effects(view, member);
	return true;
}

static bool become_scout(const struct member *member, uint64_t time_ns)
{
	struct cluster *cluster = member->cluster->shared;
	uint64_t own = scout_bit(member->id);

	return time_ns >= load_relaxed(&cluster->next_sweep_ns) &&
	       !(atomic_fetch_or(&cluster->scouts, own) & own);
}

/* Until the next look for deaths at the latest. */
static int doze(struct member *member, bool sweeps, uint64_t time_ns, uint64_t since_ns,
		uint64_t until_ns)
{
	struct cluster *cluster = member->cluster->shared;
	bool is_scout = !sweeps && become_scout(member, time_ns);
	uint64_t poll_ns = sweeps ? SWEEP_INTERVAL_NS : POLL_NS;
	int err;

	if (!sweeps && !is_scout)
		poll_ns = max_u64(POLL_NS, load_relaxed(&cluster->pending_count) * POLL_PER_JOB_NS);
	err = futex_wait_interruptible(&member->slot->grant, GRANT_AWAITED_ASLEEP,
				       min_u64(until_ns, time_ns + poll_ns), &member->interrupt,
				       since_ns);
	if (is_scout)
		atomic_fetch_and(&cluster->scouts, ~scout_bit(member->id));
	return err;
}

static bool is_granted(const struct member *member)
{
	return load_acquire(&member->slot->grant) == GRANT_DONE; /* pairs with grant() */
}

static bool is_left_asleep(const struct member *member)
{
	return load_relaxed(&member->slot->grant) == GRANT_AWAITED_ASLEEP;
}

/* Returns the time of waking: granted, roused, past @until_ns, or with -EINTR in *@err. */
static uint64_t sleep_for_grant(struct member *member, uint64_t since_ns, uint64_t until_ns,
				int *err)
{
	uint64_t time_ns = since_ns;
	uint32_t awaited = GRANT_AWAITED;
	bool sweeps = false;

	if (!atomic_compare_exchange_strong(&member->slot->grant, &awaited, GRANT_AWAITED_ASLEEP))
		return time_ns;
	trace_event(&member->tracer, LGPU_EVENT_SUSPEND, time_ns, ABOUT_NOTHING, 0);
	do {
		*err = doze(member, sweeps, time_ns, since_ns, until_ns);
		sweeps = is_left_asleep(member) && look_for_deaths(member, now_ns());
		time_ns = now_ns();
	} while (!*err && is_left_asleep(member) && time_ns < until_ns);
	trace_event(&member->tracer, LGPU_EVENT_RESUME, time_ns, ABOUT_NOTHING, 0);
	return time_ns;
}

/* The time is up. A grant that came first still wins, also one that a dead holder was barring. */
static int give_up(struct member *member, enum abandoned what)
{
	const struct cluster_view *view = member->cluster;
	int err = cluster_lock(view, 0);
	bool waits;

	if (err) {
		cluster_abandon_wait(member, what);
		return err;
	}
	cluster_sweep(view);
	waits = gpusync_waits(&view->core, member->id);
	if (waits)
		cluster_withdraw(view, member->id, what);
	member->slot->granted_ns = 0;
	store_relaxed(&member->slot->grant, GRANT_DONE);
	cluster_unlock_with_effects(view, member);
	if (!waits)
		return 0;
	return fail(ETIMEDOUT, "the wait for %s has timed out",
		    what == ABANDONED_TOKEN ? "a token" : "an engine");
}

/* The program has been told that its wait ends, so a grant that has come meanwhile goes back. */
static void withdraw(struct member *member, enum abandoned what)
{
	const struct cluster_view *view = member->cluster;

	if (cluster_lock(view, 0)) {
		cluster_abandon_wait(member, what);
		return;
	}
	cluster_withdraw(view, member->id, what);
	cluster_unlock_with_effects(view, member);
}

static uint64_t spin_for_grant(struct member *member, uint64_t since_ns, uint64_t until_ns)
{
	uint64_t time_ns = since_ns;

	while (!is_granted(member) && time_ns < until_ns &&
	       backend_may_spin(member, time_ns - since_ns)) {
		cpu_relax();
		time_ns = now_ns();
	}
	member->busy_wait_ns += time_ns - since_ns;
	return time_ns;
}

static int await_grant(struct member *member, enum abandoned what, uint64_t since_ns,
		       uint64_t *waited_ns)
{
	uint64_t until_ns = add_saturating(since_ns, member->timeout_ns), time_ns = since_ns;
	int err = 0;

	while (!err && !is_granted(member) && time_ns < until_ns) {
		time_ns = spin_for_grant(member, time_ns, until_ns);
		if (time_ns < until_ns)
			time_ns = sleep_for_grant(member, time_ns, until_ns, &err);
	}
	if (err)
		withdraw(member, what);
	else if (!is_granted(member))
		err = give_up(member, what);
	*waited_ns += time_ns - since_ns;
	return err;
}

/* Ends a step in which the core said GPUSYNC_WAITING. */
static void unlock_to_wait(struct member *member)
{
	store_relaxed(&member->slot->grant, GRANT_AWAITED);
	cluster_unlock_with_effects(member->cluster, member);
}

/*
 * These fields of a holder are written by no event but its own, so it may read them without the
 * mutex. A grant is published only after its commit, so no rollback takes it back.
 */
static struct token read_token(const struct member *member)
{
	const struct gpusync *core = &member->cluster->core;
	uint32_t distance = gpusync_distance_of(core, member->id);
	uint64_t charged_ns = gpusync_charged_ns(core, member->id);

	return (struct token){
		.gpu = member->cluster->domain_gpu[gpusync_gpu_of(core, member->id)],
		.distance = distance == GPUSYNC_NONE ? NO_DISTANCE : distance,
		/* Without a sample the core charges 1 to 4 ns, only to rank the distances. */
		.predicted_ns = charged_ns > GPUSYNC_DISTANCES ? charged_ns : 0,
	};
}

static int wait_for_token(struct member *member, uint64_t *waited_ns)
{
	uint32_t donee = gpusync_donee_of(&member->cluster->core, member->id);
	uint64_t since_ns = now_ns();
	int err;

	trace_event(&member->tracer, LGPU_EVENT_TOKEN_WAIT, since_ns, ABOUT_NOTHING, 0);
	if (donee != GPUSYNC_NONE)
		trace_event(&member->tracer, LGPU_EVENT_DONATE, since_ns, about_task(donee), 0);
	unlock_to_wait(member);
	err = await_grant(member, ABANDONED_TOKEN, since_ns, waited_ns);
	if (err)
		trace_event(&member->tracer, LGPU_EVENT_TOKEN_ABORT, now_ns(), ABOUT_NOTHING, 0);
	return err;
}

int posix_token_acquire(struct member *member, struct token *token, uint64_t *waited_ns)
{
	const struct cluster_view *view = member->cluster;
	int err = cluster_lock(view, member->timeout_ns), result;

	if (err)
		return err;
	result = gpusync_token_request(&view->core, member->id);
	if (result == GPUSYNC_WAITING)
		err = wait_for_token(member, waited_ns);
	else
		cluster_unlock(view, member);
	if (err || result < 0)
		return err ?: refused(result);
	*token = read_token(member);
	trace_event(&member->tracer, LGPU_EVENT_TOKEN_GRANT, trace_now_ns(&member->tracer),
		    about(token->gpu, LGPU_TRACE_NONE),
		    result == GPUSYNC_WAITING ? member->slot->granted_ns : 0);
	return 0;
}

int posix_token_release(struct member *member, unsigned int gpu, const uint64_t *cost_ns)
{
	const struct cluster_view *view = member->cluster;
	uint32_t last_gpu;
	int result;

	trace_event(&member->tracer, LGPU_EVENT_TOKEN_RELEASE, trace_now_ns(&member->tracer),
		    about(gpu, LGPU_TRACE_NONE), 0);
	result = cluster_lock(view, member->timeout_ns);
	if (result)
		return cluster_give_back_later(member, ABANDONED_HOLD, result);
	last_gpu = gpusync_last_gpu(&view->core, member->id);
	result = gpusync_token_release(&view->core, member->id,
				       cost_ns ? *cost_ns : GPUSYNC_NO_SAMPLE);
	if (!result && !cost_ns)
		result = gpusync_task_set_last_gpu(&view->core, member->id, last_gpu);
	cluster_unlock(view, member);
	return result ? refused(result) : 0;
}

__attribute__((noinline)) static int wait_for_engines(struct member *member, struct engine_set set,
						      uint64_t *waited_ns)
{
	uint64_t since_ns = now_ns();
	int err;

	trace_engines(member, LGPU_EVENT_ENGINE_WAIT, set, 0);
	unlock_to_wait(member);
	for (unsigned int i = 0; i < set.count; i++) {
		atomic_fetch_add(&board_of(member, set.engine[i])->waits, 1);
		board_clear_tail(member, set.engine[i]);
	}
	err = await_grant(member, ABANDONED_ENGINES, since_ns, waited_ns);
	trace_engines(member, err ? LGPU_EVENT_ENGINE_ABORT : LGPU_EVENT_ENGINE_GRANT, set,
		      err ? 0 : member->slot->granted_ns);
	return err;
}

/* One lock, or a group of two. */
static inline int request_engines(struct member *member, struct engine_set set, uint64_t *waited_ns)
{
	const struct cluster_view *view = member->cluster;
	int result = cluster_lock(view, member->timeout_ns);

	if (unlikely(result))
		return result;
	result = set.count == 1 ? gpusync_engine_request(&view->core, member->id, set.engine[0]) :
				  gpusync_engine_request_group(&view->core, member->id,
							       set.engine[0], set.engine[1]);
	if (unlikely(result == GPUSYNC_WAITING))
		return wait_for_engines(member, set, waited_ns);
	cluster_unlock(view, member);
	if (unlikely(result < 0))
		return refused(result);
	trace_engines(member, LGPU_EVENT_ENGINE_GRANT, set, 0);
	return 0;
}

static int request_nested(struct member *member, struct engine_set outer, struct engine_set inner,
			  uint64_t *waited_ns)
{
	int err = request_engines(member, outer, waited_ns);

	if (err)
		return err;
	err = request_engines(member, inner, waited_ns);
	if (err) {
		/* A withdrawal has given the outer lock back, unless the mutex could not be had. */
		cluster_abandon(member, ABANDONED_ENGINES);
		trace_engines(member, LGPU_EVENT_ENGINE_RELEASE, outer, 0);
	}
	return err;
}

int posix_engines_lock(struct member *member, struct engine_set set, uint64_t *waited_ns)
{
	struct engine_set outer, inner;

	if (split_nested(member, set, &outer, &inner))
		return request_nested(member, outer, inner, waited_ns);
	return request_engines(member, set, waited_ns);
}

int posix_engines_unlock(struct member *member, struct engine_set set)
{
	const struct cluster_view *view = member->cluster;
	int result;

	/* First, so that in the trace no two owners overlap. */
	trace_engines(member, LGPU_EVENT_ENGINE_RELEASE, set, 0);
	result = cluster_lock(view, member->timeout_ns);
	if (unlikely(result))
		return cluster_give_back_later(member, ABANDONED_ENGINES, result);
	result = gpusync_engine_release_all(&view->core, member->id);
	cluster_unlock(view, member);
	return unlikely(result) ? refused(result) : 0;
}

bool posix_engine_may_keep(struct member *member, unsigned int engine)
{
	const struct cluster_view *view = member->cluster;
	bool may_keep;

	if (cluster_lock(view, 0))
		return false;
	may_keep = gpusync_engine_may_keep(&view->core, member->id, engine);
	cluster_unlock(view, member);
	return may_keep;
}

void posix_engine_rouse_successor(struct member *member, unsigned int engine)
{
	const struct cluster_view *view = member->cluster;
	uint32_t asleep = GRANT_AWAITED_ASLEEP, successor;
	bool roused;

	if (cluster_lock(view, 0))
		return;
	successor = gpusync_engine_successor(&view->core, engine);
	roused = successor != GPUSYNC_NONE &&
		 atomic_compare_exchange_strong(&view->slots[successor].grant, &asleep,
						GRANT_AWAITED);
	cluster_unlock(view, member);
	if (roused)
		futex_wake_all(&view->slots[successor].grant);
}
