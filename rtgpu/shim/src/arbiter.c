// SPDX-License-Identifier: MIT
/*
 * When a call may go ahead, and when a hold ends.
 *
 * A lock is given up only once the queue is empty, or has stood still for the hold limit. With
 * company, a call goes ahead only under its own engine's lock, and only if the queue then stays
 * within a burst or holds nothing else. Without, all work goes under the execution engine's lock,
 * and the shim neither times it nor waits for it.
 */
#include <stdlib.h>
#include <string.h>

#include "shim.h"

#define NO_ENGINE (-1)
#define TICK_NS (100 * NS_PER_US)
#define LONE_TICK_NS NS_PER_MS
#define IDLE_NS (200 * NS_PER_US)
#define NAP_NS (30 * NS_PER_US)
#define GATE_NS (10 * NS_PER_MS)
#define COPY_BURST_NS (100 * NS_PER_US)
#define MARKS_PER_BURST 4
#define CHUNKS_WITHIN_GPU 64 /* its own memory is that much faster than the bus */
#define EXIT_PATIENCE_S 1

enum verdict { GO, PASS, WAIT, AGAIN };

static pthread_mutex_t mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static _Atomic enum { UNREAD, APART, JOINED, OVER } state;
static _Atomic unsigned int waiting_threads; /* of the program, for the GPU or for the shim */
static struct lgpu_outlook outlook;
static const char *task_name; /* as the domain has it */
static bool has_reported;
static bool agent_is_parked; /* it would not look within LONE_TICK_NS */

static struct hold {
	_Atomic int engine;
	bool is_closing; /* no call goes ahead until the queue is empty */
	bool is_used;
	bool is_uncosted; /* work went ahead without company */
	bool wakes_agent;
	uint64_t since_ns;
	uint64_t called_ns; /* when a call last went ahead */
	uint64_t stalled_ns; /* since when the queue has stood at @progress while awaited, or 0 */
	unsigned int progress;
} hold = { NO_ENGINE };

static bool holds(void)
{
	return load_relaxed(&hold.engine) != NO_ENGINE;
}

static void look(int engine)
{
	lgpu_lease_look(task, (enum lgpu_engine)engine, settings.grace_ns, &outlook);
	if (settings.profile)
		outlook.has_company = outlook.has_unannounced = true;
}

/* After each locking of the mutex. */
static void close_lane(void)
{
	if (lane_close())
		hold.called_ns = now_ns();
}

/* Lets the other threads in. One wait lasts from *@since_ns, which this sets if it is 0. */
static void pause_unlocked(uint64_t *since_ns)
{
	bool spins;

	*since_ns = *since_ns ?: outlook.time_ns;
	spins = outlook.may_spin && outlook.time_ns - *since_ns < domain_info->spin_ns;
	waiting_threads++;
	pthread_mutex_unlock(&mutex);
	if (spins)
		for (uint64_t until_ns = now_ns() + NS_PER_US; now_ns() < until_ns;)
			cpu_relax();
	else
		nanosleep(&(struct timespec){ .tv_nsec = NAP_NS }, NULL);
	pthread_mutex_lock(&mutex);
	close_lane();
	waiting_threads--;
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
		hold.wakes_agent = true;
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
	/* A job that never rests must not keep its deadline for ever, while that outranks others.
	 */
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

static void report_once(void)
{
	if (!has_reported)
		report_counts(task_name ?: settings.task.name);
	has_reported = true;
}

/* Later calls go straight to the driver. */
static void end_run(void)
{
	if (state == JOINED) {
		job_end();
		agent_stop();
	}
	report_once();
	state = OVER;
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

static enum verdict consider(struct call *call, uint64_t since_ns)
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
			report_once();
		}
		if (!job_ensure(outlook.time_ns)) {
			end_run();
			return PASS;
		}
		if (must_stand_aside(call, since_ns))
			return WAIT;
	}
	acquire(engine);
	return AGAIN;
}

static void cut(struct call *call)
{
	uint64_t most = domain_info->chunk_bytes;

	if (call->engine == LGPU_ENGINE_EXECUTE && most < UINT64_MAX / CHUNKS_WITHIN_GPU)
		most *= CHUNKS_WITHIN_GPU;
	if (call->kind != COUNT_COPIES || call->bytes <= most)
		return;
	if (call->unit)
		call->bytes = max_u64(most / call->unit, 1) * call->unit;
	if (call->bytes > most && !call->is_continued)
		count_missed(MISSED_UNCUT, call->symbol);
}

static void admit(struct call *call)
{
	enum verdict verdict = AGAIN;
	uint64_t since_ns = 0;

	cut(call);
	/* During a pause another thread may have exited, or destroyed the context. */
	while (verdict != GO && verdict != PASS && state == JOINED && driver_has_context(NULL)) {
		verdict = consider(call, since_ns);
		if (verdict == WAIT)
			pause_unlocked(&since_ns);
	}
	if (verdict == GO) {
		call->state = CALL_ADMITTED;
		hold.is_used = true;
		hold.is_uncosted |= !outlook.has_company;
		hold.called_ns = outlook.time_ns;
		queue_reserve(call);
		job_note_call(call);
	}
	if (call->state != CALL_PASSED && outlook.has_company)
		costs_start(call);
}

/* Waits for all work, and gives up the locks. */
static void settle(void)
{
	for (uint64_t since_ns = 0; holds();) {
		look(hold.engine);
		hold.is_closing = true;
		if (!has_drained_to(0)) {
			pause_unlocked(&since_ns);
			continue;
		}
		job_note_rest(now_ns(), false);
		release();
	}
}

static void read_settings(void)
{
	if (state == UNREAD) {
		settings_read();
		state = APART;
	}
}

/* A signal handler may call exit() with the mutex held. To the domain that is then a death. */
__attribute__((destructor)) static void leave(void)
{
	struct timespec until = to_timespec(clock_ns(CLOCK_REALTIME) + EXIT_PATIENCE_S * NS_PER_S);

	if (pthread_mutex_timedlock(&mutex, &until))
		return;
	close_lane();
	read_settings();
	settle();
	end_run();
	pthread_mutex_unlock(&mutex);
}

static void join(void)
{
	static char name[LGPU_NAME_SIZE];
	struct lgpu_task_info info;
	bool runs = agent_start();

	lgpu_task_get_info(task, &info);
	task_name = memcpy(name, info.name, sizeof(name));
	state = JOINED;
	/* The driver has its exit handlers by now, and this one must come before them. */
	if (atexit(leave))
		die("task %s: out of memory", settings.task.name);
	if (!runs)
		end_run();
}

/* Holding the mutex. A cancellation would leave it locked, and errno is the program's. */
struct visit {
	int cancel_state, error;
};

static struct visit enter(void)
{
	struct visit visit = { .error = errno };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &visit.cancel_state);
	pthread_mutex_lock(&mutex);
	close_lane();
	return visit;
}

static void depart(struct visit visit)
{
	pthread_mutex_unlock(&mutex);
	pthread_setcancelstate(visit.cancel_state, NULL);
	errno = visit.error;
}

__attribute__((noinline)) static void begin_slowly(struct call *call)
{
	struct visit visit;

	/* A task of the program's own holds its own locks. */
	if (state == OVER || lgpu_thread_is_task())
		return;
	if (driver_is_capturing(call->stream)) {
		count(COUNT_CAPTURED);
		return;
	}
	visit = enter();
	read_settings();
	if (!driver_claim_context()) {
		count_missed(MISSED_CONTEXT, call->symbol);
	} else if (state == APART && settings.jobs == JOBS_MARKER) {
		count(COUNT_SET_UP);
	} else {
		if (state == APART)
			join();
		if (state == JOINED)
			admit(call);
	}
	depart(visit);
}

HOT void call_begin(struct call *call)
{
	call->state = lane_enter(call) ? CALL_IN_LANE : CALL_PASSED;
	call->cost_ns = 0;
	call->mark_ns = LGPU_FOREVER;
	call->has_let_pass = false;
	if (call->state == CALL_PASSED)
		begin_slowly(call);
}

static bool may_open_lane(const struct call *call)
{
	return call->state == CALL_ADMITTED && call->kind == COUNT_KERNELS &&
	       call->mark_ns == LGPU_FOREVER && !outlook.has_company && !hold.is_closing;
}

__attribute__((noinline)) static void end_slowly(struct call *call, int result)
{
	struct visit visit = enter();

	costs_stop(call, !result);
	if (call->state != CALL_GATED && queue_commit(call, !result) && may_open_lane(call))
		lane_open(call);
	/* Only now, so that the system call overlaps the work. */
	if (hold.wakes_agent && (outlook.has_company || agent_is_parked))
		agent_wake();
	hold.wakes_agent = false;
	depart(visit);
}

HOT void call_end(struct call *call, int result)
{
	if (call->state == CALL_PASSED)
		return;
	if (!result && call->state != CALL_GATED) {
		if (!call->is_continued)
			count(call->kind);
		if (call->kind == COUNT_COPIES)
			count(COUNT_CHUNKS);
	}
	if (call->state != CALL_IN_LANE || !lane_leave(call))
		end_slowly(call, result);
	call->is_continued = true;
}

void arbiter_sync_begin(void)
{
	waiting_threads++;
}

void arbiter_sync_end(void)
{
	if (state == JOINED && !lgpu_thread_is_task()) {
		struct visit visit = enter();

		queue_poll(0);
		if (state == JOINED && queue_is_empty() && job_note_rest(now_ns(), true)) {
			if (holds())
				release();
			else
				job_note_release();
		}
		depart(visit);
	}
	waiting_threads--;
}

void arbiter_mark_stream(cu_stream stream)
{
	if (holds()) {
		struct visit visit = enter();

		queue_mark_stream(stream);
		depart(visit);
	}
}

void arbiter_gate(cu_stream stream)
{
	struct visit visit = enter();

	if (state != OVER && !driver_is_capturing(stream) && driver_claim_context())
		queue_close_gate(stream, now_ns() + GATE_NS);
	depart(visit);
}

void arbiter_capture_begin(void)
{
	struct visit visit = enter();

	driver_add_captures(1);
	queue_mark_all();
	depart(visit);
}

void arbiter_capture_end(void)
{
	driver_add_captures(-1);
}

void arbiter_leave_context(cu_context context)
{
	struct visit visit;

	if (state == OVER)
		return;
	visit = enter();
	if (driver_has_context(context)) {
		settle();
		queue_forget_events();
		costs_forget_events();
		driver_forget_context();
	}
	depart(visit);
}

EXPORT int rtgpu_shim_next_job(void)
{
	struct visit visit = enter();
	int result;

	read_settings();
	settle();
	settings.jobs = JOBS_MARKER;
	if (state == APART)
		join();
	if (state == JOINED && !job_next())
		end_run();
	result = state == OVER ? LGPU_STOP : 0;
	depart(visit);
	return result;
}

static void check_hold(void)
{
	uint64_t quiet_ns;
	bool is_idle, is_wanted;

	look(hold.engine);
	quiet_ns = outlook.time_ns - hold.called_ns;
	is_idle = !waiting_threads && quiet_ns >= IDLE_NS;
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

uint64_t arbiter_tick(void)
{
	uint64_t time_ns = now_ns(), until_ns;

	if (pthread_mutex_trylock(&mutex))
		return time_ns + (holds() ? TICK_NS : LONE_TICK_NS);
	close_lane();
	if (holds())
		check_hold();
	if (!holds() && time_ns >= job_boundary_ns())
		job_end();
	if (holds())
		until_ns = time_ns + (outlook.has_company ? TICK_NS : LONE_TICK_NS);
	else if (time_ns <
		 hold.called_ns + LONE_TICK_NS) /* so that the next hold need not wake it */
		until_ns = time_ns + LONE_TICK_NS;
	else
		until_ns = job_boundary_ns();
	agent_is_parked = until_ns > time_ns + LONE_TICK_NS;
	pthread_mutex_unlock(&mutex);
	return until_ns;
}

/* The child of a fork has no agent and no locks. If it gets to use the GPU, it joins by itself. */
static void start_afresh(void)
{
	mutex = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
	state = state == UNREAD ? UNREAD : APART;
	waiting_threads = 0;
	has_reported = false;
	hold.engine = NO_ENGINE;
	agent_reset();
	costs_reset();
	driver_reset();
	job_reset();
	lane_reset();
	queue_reset();
	report_reset();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, start_afresh);
}
