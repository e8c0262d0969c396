// SPDX-License-Identifier: MIT
/*
 * When a call may go ahead, and when a hold ends.
 *
 * A lock is given up only once the queue is empty, or has stood still for the hold limit. With
 * company, a call goes ahead only under its own engine's lock, and only if the queue then stays
 * within a burst or holds nothing else. Without, all work goes under the execution engine's lock,
 * and the shim neither times it nor waits for it.
 */
#include "shim.h"

#define NO_ENGINE (-1)
#define IDLE_NS (200 * NS_PER_US)
#define COPY_BURST_NS (100 * NS_PER_US)
#define MARKS_PER_BURST 4

struct lgpu_outlook outlook;

static struct hold {
	_Atomic int engine;
	bool is_closing; /* no call goes ahead until the queue is empty */
	bool is_used;
	bool is_uncosted; /* work went ahead without company */
	bool is_new; /* the agent may not know of it */
	uint64_t since_ns;
	uint64_t called_ns; /* when a call last went ahead */
	uint64_t stalled_ns; /* since when the queue has stood at @progress while awaited, or 0 */
	unsigned int progress;
} hold = { NO_ENGINE };

bool holds(void)
{
	return load_relaxed(&hold.engine) != NO_ENGINE;
}

static void look(int engine)
{
	lgpu_lease_look(task, (enum lgpu_engine)engine, settings.grace_ns, &outlook);
	if (settings.profile)
		outlook.has_company = outlook.has_unannounced = true;
}

/* Whether the queue is empty or costs less than @enough_ns, if need be by giving up on it. */
static bool has_drained_to(uint64_t enough_ns)
{
	queue_poll(enough_ns);
	if (queue_is_empty() || queue_cost_ns() < enough_ns) {
		hold.stalled_ns = 0;
		return true;
	}
	if (!hold.stalled_ns || hold.progress != queue_progress()) {
		hold.stalled_ns = outlook.time_ns;
		hold.progress = queue_progress();
	}
	if (outlook.time_ns - hold.stalled_ns < settings.hold_limit_ns)
		return false;
	queue_abandon();
	if (outlook.has_company)
		count_missed(MISSED_STALLED, NULL);
	hold.stalled_ns = 0;
	return true;
}

static void note_end_of_hold(void)
{
	uint64_t time_ns = now_ns();

	job_note_hold(hold.engine, time_ns - hold.since_ns, time_ns);
}

static void acquire(enum lgpu_engine engine)
{
	uint64_t time_ns;

	if (holds())
		note_end_of_hold();
	else
		hold.is_new = true;
	job_note_request(now_ns());
	agent_lock(engine);
	time_ns = now_ns();
	job_note_request(time_ns);
	hold.engine = (int)engine;
	hold.is_closing = hold.is_used = hold.is_uncosted = false;
	hold.since_ns = hold.called_ns = time_ns;
	hold.stalled_ns = 0;
}

static void release(void)
{
	note_end_of_hold();
	agent_unlock();
	hold.engine = NO_ENGINE;
	job_note_release();
}

/* Whether a best-effort task would still have the GPU when a posted request comes. */
static bool meets_request(uint64_t busy_ns)
{
	return job_is_best_effort() &&
	       outlook.time_ns + busy_ns + settings.guard_ns >= outlook.due_ns;
}

/* Whether the hold is to end before work of @cost_ns. Each hold serves one call at least. */
static bool must_yield(uint64_t cost_ns)
{
	uint64_t held_ns = outlook.time_ns - hold.since_ns + queue_cost_ns() + cost_ns;

	if (!hold.is_used)
		return false;
	if (outlook.is_over || (outlook.has_company && hold.is_uncosted))
		return true;
	if (job_is_best_effort())
		return outlook.real_time_waits ||
		       (outlook.best_effort_waits && held_ns > settings.ahead_ns);
	/* A job that never rests must not outrank others with its deadline for ever. */
	if (outlook.time_ns >= job_boundary_ns() && (outlook.has_company || queue_is_empty()))
		return true;
	return outlook.real_time_waits && held_ns > settings.burst_ns;
}

/*
 * Whether best-effort work must wait for a posted request to pass. Estimates get a quarter on top.
 * It lets one request pass at most, or work that is longer than the gaps would never run.
 */
static bool must_stand_aside(struct call *call, uint64_t since_ns)
{
	uint64_t busy_ns = queue_cost_ns() + call->cost_ns;

	if (since_ns && outlook.time_ns - since_ns >= settings.hold_limit_ns)
		return false;
	if (meets_request(0))
		return call->has_let_pass = true;
	return !call->has_let_pass && meets_request(busy_ns + busy_ns / 4);
}

static uint64_t burst_ns_of(const struct call *call)
{
	if (call->engine != LGPU_ENGINE_EXECUTE)
		return max_u64(2 * call->cost_ns, COPY_BURST_NS);
	return outlook.has_unannounced ||
			       (!job_is_best_effort() && outlook.due_ns != LGPU_FOREVER) ?
		       settings.burst_ns :
		       settings.ahead_ns;
}

/* Work that cannot run yet must not keep a lock, and the program may have to go on to free it. */
static enum verdict consider_gated(struct call *call, uint64_t until_ns, uint64_t since_ns)
{
	/* Slower than the GPU, or a queue that is merely long would never get short. */
	if (!since_ns || outlook.time_ns < max_u64(until_ns, since_ns + 2 * call->cost_ns))
		return WAIT;
	call->state = CALL_GATED;
	count_missed(MISSED_WAITING, call->symbol);
	return PASS;
}

/* With the right engine's lock held, and company. */
static enum verdict consider_queue(struct call *call, uint64_t since_ns)
{
	uint64_t burst_ns = burst_ns_of(call);

	if (!has_drained_to(sub_saturating(burst_ns + 1, call->cost_ns)))
		return WAIT;
	if (must_stand_aside(call, since_ns)) {
		bool is_empty = has_drained_to(0);

		if (must_stand_aside(call, since_ns)) {
			if (is_empty)
				release();
			return WAIT;
		}
	}
	/* The nearer a request, the finer the marks, so that the GPU is busy almost until then. */
	call->mark_ns = min_u64(burst_ns, sub_saturating(outlook.due_ns, outlook.time_ns));
	call->mark_ns = max_u64(call->mark_ns, min_u64(burst_ns, settings.burst_ns));
	call->mark_ns /= MARKS_PER_BURST;
	return GO;
}

enum verdict hold_consider(struct call *call, uint64_t since_ns)
{
	enum lgpu_engine engine;
	uint64_t until_ns;

	look(call->engine);
	engine = outlook.has_company ? call->engine : LGPU_ENGINE_EXECUTE;
	if (outlook.has_company && !call->cost_ns)
		costs_estimate(call);
	if (outlook.has_company && queue_is_gated(call->stream, &until_ns))
		return consider_gated(call, until_ns, since_ns);
	if (holds()) {
		bool yields = must_yield(call->cost_ns);

		hold.is_closing |= yields || hold.engine != (int)engine;
		if (!hold.is_closing)
			return outlook.has_company ? consider_queue(call, since_ns) : GO;
		if (!has_drained_to(0))
			return WAIT;
		if (yields || hold.engine == (int)engine)
			release();
	}
	if (!holds()) {
		/* The runner may end the program while it waits for the others' last jobs. */
		if (outlook.is_over && settings.jobs != JOBS_MARKER) {
			job_end();
			report_counts();
		}
		if (!job_ensure(outlook.time_ns))
			return RUN_IS_OVER;
		if (must_stand_aside(call, since_ns))
			return WAIT;
	}
	acquire(engine);
	return AGAIN;
}

void hold_admit(struct call *call)
{
	call->state = CALL_ADMITTED;
	hold.is_used = true;
	hold.is_uncosted |= !outlook.has_company;
	hold.called_ns = outlook.time_ns;
	queue_reserve(call);
	job_note_call(call);
}

void hold_commit(const struct call *call, bool was_queued)
{
	if (queue_commit(call, was_queued) && call->state == CALL_ADMITTED &&
	    call->kind == COUNT_KERNELS && call->mark_ns == LGPU_FOREVER && !outlook.has_company &&
	    !hold.is_closing)
		lane_open(call);
}

void hold_close_lane(void)
{
	if (lane_close())
		hold.called_ns = now_ns();
}

bool hold_take_news(void)
{
	bool is_new = hold.is_new;

	hold.is_new = false;
	return is_new;
}

uint64_t hold_called_ns(void)
{
	return hold.called_ns;
}

bool hold_try_to_end(void)
{
	if (!holds())
		return true;
	look(hold.engine);
	hold.is_closing = true;
	if (!has_drained_to(0))
		return false;
	job_note_rest(now_ns(), false);
	release();
	return true;
}

void hold_note_sync(void)
{
	queue_poll(0);
	if (!queue_is_empty() || !job_note_rest(now_ns(), true))
		return;
	if (holds())
		release();
	else
		job_note_release();
}

void hold_check(bool program_waits)
{
	uint64_t quiet_ns;
	bool is_idle, is_wanted;

	look(hold.engine);
	quiet_ns = outlook.time_ns - hold.called_ns;
	is_idle = !program_waits && quiet_ns >= IDLE_NS;
	is_wanted = outlook.real_time_waits || outlook.best_effort_waits;
	hold.is_closing |= must_yield(0) || meets_request(TICK_NS) ||
			   (is_wanted && quiet_ns >= settings.ahead_ns);
	/* Work that never ends keeps the lock for as long as nobody wants it. */
	if (hold.is_closing)
		has_drained_to(0);
	else if (is_idle)
		queue_poll(0);
	if (!queue_is_empty() || !(hold.is_closing || is_idle))
		return;
	if (is_idle)
		job_note_rest(now_ns(), false);
	release();
}

void hold_reset(void)
{
	hold.engine = NO_ENGINE;
}
