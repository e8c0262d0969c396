// SPDX-License-Identifier: MIT
/* Where the program's threads and the agent meet: the mutex, the waits, and the task's life. */
#include <stdlib.h>

#include "shim.h"

#define LONE_TICK_NS NS_PER_MS
#define NAP_NS (30 * NS_PER_US)
#define GATE_NS (10 * NS_PER_MS)
#define CHUNKS_WITHIN_GPU 64 /* its own memory is that much faster than the bus */
#define EXIT_PATIENCE_S 1

static pthread_mutex_t mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static _Atomic enum { UNREAD, APART, JOINED, OVER } state;
static _Atomic unsigned int waiting_threads; /* of the program, for the GPU or for the shim */
static bool agent_is_parked; /* it would not look within LONE_TICK_NS */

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
	hold_close_lane();
	waiting_threads--;
}

/* Later calls go straight to the driver. */
static void end_run(void)
{
	if (state == JOINED) {
		job_end();
		agent_stop();
	}
	report_counts();
	state = OVER;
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
		verdict = hold_consider(call, since_ns);
		if (verdict == WAIT)
			pause_unlocked(&since_ns);
		else if (verdict == RUN_IS_OVER)
			end_run();
	}
	if (verdict == GO)
		hold_admit(call);
	if (call->state != CALL_PASSED && outlook.has_company)
		costs_start(call);
}

/* Waits for all work, and gives up the locks. */
static void settle(void)
{
	for (uint64_t since_ns = 0; !hold_try_to_end();)
		pause_unlocked(&since_ns);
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
	hold_close_lane();
	read_settings();
	settle();
	end_run();
	pthread_mutex_unlock(&mutex);
}

static void join(void)
{
	struct lgpu_task_info info;
	bool runs = agent_start();

	lgpu_task_get_info(task, &info);
	report_as(info.name);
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
	hold_close_lane();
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

__attribute__((noinline)) static void end_slowly(struct call *call, int result)
{
	struct visit visit = enter();

	costs_stop(call, !result);
	if (call->state != CALL_GATED)
		hold_commit(call, !result);
	/* Only now, so that the system call overlaps the work. */
	if (hold_take_news() && (outlook.has_company || agent_is_parked))
		agent_wake();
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

		if (state == JOINED)
			hold_note_sync();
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

uint64_t arbiter_tick(void)
{
	uint64_t time_ns = now_ns(), until_ns;

	if (pthread_mutex_trylock(&mutex))
		return time_ns + (holds() ? TICK_NS : LONE_TICK_NS);
	hold_close_lane();
	if (holds())
		hold_check(waiting_threads);
	if (!holds() && time_ns >= job_boundary_ns())
		job_end();
	if (holds())
		until_ns = time_ns + (outlook.has_company ? TICK_NS : LONE_TICK_NS);
	else if (time_ns < hold_called_ns() + LONE_TICK_NS) /* the next hold need not wake it */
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
	agent_reset();
	costs_reset();
	driver_reset();
	hold_reset();
	job_reset();
	lane_reset();
	queue_reset();
	report_reset();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, start_afresh);
}
