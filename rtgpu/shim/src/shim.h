/* SPDX-License-Identifier: MIT */
/*
 * The preload shim. The program's own threads submit its work, to its own streams and in its own
 * order. All that the shim does is to delay a call until the process holds the engine's lock and
 * has little enough queued, and to give the lock back once that work has finished.
 *
 *	lookup.c, calls.c	the program's calls come in
 *	arbiter.c		makes each wait until it may go
 *	hold.c			decides when that is, and when a hold ends
 *	lane.c			lets a lone program's launches bypass both
 *	queue.c, costs.c	what is on the GPU, and how long it should take
 *	jobs.c			where one job ends and the next begins
 *	agent.c			the thread that is the task, and ends an idle program's holds
 *
 * One mutex, the arbiter's, covers all state. It is never held across a call of the program's, nor
 * while the program's work is awaited: that work may need another thread's next call.
 */
#ifndef SHIM_H
#define SHIM_H

#include "abi.h"
#include "litmus_gpu_lease.h"
#include "util.h"

#define EXPORT __attribute__((visibility("default")))
#define HOT __attribute__((hot)) /* the lane's code shares a page */

/* settings.c */

enum job_rule { JOBS_AUTO, JOBS_SYNC, JOBS_MARKER };

struct settings {
	struct lgpu_task_params task;
	enum job_rule jobs;
	uint64_t burst_ns; /* the most GPU time queued while a real-time task may ask at any time */
	uint64_t ahead_ns; /* the most otherwise; also one best-effort task's turn */
	uint64_t guard_ns; /* how long before a posted request the GPU is to be empty */
	uint64_t grace_ns; /* for how long a posted request is awaited */
	uint64_t hold_limit_ns; /* for how long work that makes no progress keeps a lock */
	const char *report; /* a file for the counts, or NULL */
	const char *profile; /* a file for what each job used, or NULL */
	bool is_quiet;
};

extern struct settings settings;

void settings_read(void);

/* report.c */

enum counter {
	COUNT_JOBS,
	COUNT_LATE,
	COUNT_KERNELS,
	COUNT_GRAPHS,
	COUNT_FILLS,
	COUNT_COPIES,
	COUNT_CHUNKS,
	COUNT_CAPTURED,
	COUNT_SET_UP,
	/* What was not arbitrated */
	MISSED_CONTEXT,
	MISSED_WAITING,
	MISSED_STALLED,
	MISSED_UNCUT,
	MISSED_CALL,
	MISSED_NEWER,
	COUNTERS
};

void count(enum counter counter);
/* Also tells of the first of each kind at once, since a program may never exit in good order. */
void count_missed(enum counter counter, const char *symbol);
/* The task's name as the domain has it. */
void report_as(const char *name);
/* Only the first call does anything. */
void report_counts(void);
void report_reset(void);
/* Appends one line. */
__attribute__((format(printf, 2, 3))) void report_to(const char *path, const char *format, ...);
__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);

/* lookup.c */

struct entry {
	const char *symbol;
	const char *name; /* and the rest: what cuGetProcAddress() finds it by */
	int version;
	bool is_per_thread;
	void *wrapper;
	void *_Atomic real;
};

extern struct entry *const entries[]; /* ends with NULL */

void *entry_resolve(struct entry *entry);
/* What to hand out where cuGetProcAddress() has found @found. */
void *entry_for(const char *name, int version, void *found);
/* NULL if the program has not loaded a driver, or that lacks the symbol. */
void *driver_symbol(const char *symbol);

/* driver.c: the shim's own calls. All but the first three need the arbiter's mutex. */

void driver_load(void);
bool driver_is_on_gpu(cu_address address);
cu_context driver_current_context(void);
/* Whether the caller's context is the one that is arbitrated: the first of GPU 0 to get work. */
bool driver_claim_context(void);
/* Whether that may be @context, which is NULL for a primary one. */
bool driver_has_context(cu_context context);
void driver_forget_context(void);
/* Counts the captures that begin and end. */
void driver_add_captures(int change);
bool driver_has_captures(void);
bool driver_is_capturing(cu_stream stream);
/* Makes *@event first, if it is NULL. */
bool driver_record(cu_event *event, cu_stream stream, bool is_timed);
void driver_destroy(cu_event *event);
/* Failed work is done too. No stream is asked while there are captures. */
bool driver_event_is_done(cu_event event);
bool driver_stream_is_done(cu_stream stream);
/* 0 if it is not known. */
uint64_t driver_elapsed_ns(cu_event start, cu_event end);
void driver_reset(void);

/* One call that queues work, or one chunk of it. */
struct call {
	const char *symbol;
	enum counter kind;
	enum lgpu_engine engine;
	cu_stream stream; /* never NULL */
	uintptr_t code; /* its function or graph, or else its entry */
	uint64_t shape;
	size_t bytes; /* of a copy: what is left. call_begin() lowers it to what may go now. */
	size_t unit; /* of a copy: it can be cut at each multiple of this. 0: nowhere. */

	/* The arbiter's */
	enum { CALL_PASSED, CALL_GATED, CALL_ADMITTED, CALL_IN_LANE } state;
	bool is_continued;
	bool is_guessed; /* its cost is not that of a timed call like it */
	bool has_let_pass;
	unsigned int epoch;
	uint64_t ticket; /* in the lane */
	uint64_t keys[2];
	uint64_t cost_ns;
	uint64_t mark_ns; /* the GPU time from one mark to the next; LGPU_FOREVER without company */
	struct stopwatch *stopwatch;
};

/* lane.c. The first two need the arbiter's mutex. */

/* For calls like this one, which the calling thread has just committed. */
void lane_open(const struct call *call);
/* Whether any call has taken it since it was opened. */
bool lane_close(void);
bool lane_enter(struct call *call);
/* False if it has been closed meanwhile: the call is then to be committed. */
bool lane_leave(const struct call *call);
void lane_reset(void);

/* costs.c */

void costs_estimate(struct call *call);
void costs_start(struct call *call);
void costs_stop(struct call *call, bool was_queued);
void costs_collect(void);
void costs_forget_events(void);
void costs_reset(void);

/* queue.c */

/* Of the work that was admitted and has not been seen to finish. */
uint64_t queue_cost_ns(void);
bool queue_is_empty(void);
/* Counts each sign that work has finished. */
unsigned int queue_progress(void);
void queue_reserve(struct call *call);
/* Whether the work is now in its stream's tail, which later work joins at no cost. */
bool queue_commit(const struct call *call, bool was_queued);
/* Looks for finished work, oldest first, until the rest costs less than @enough_ns. */
void queue_poll(uint64_t enough_ns);
/* Afterwards the stream's work so far is awaited without asking the stream. */
void queue_mark_stream(cu_stream stream);
void queue_mark_all(void);
/* What follows on the stream waits for something unseen. Calls wait for it until @until_ns. */
void queue_close_gate(cu_stream stream, uint64_t until_ns);
bool queue_is_gated(cu_stream stream, uint64_t *until_ns);
/* Forgets all work, and closes the gates of its streams. */
void queue_abandon(void);
/* Once it is empty. */
void queue_forget_events(void);
void queue_reset(void);

/* jobs.c */

bool job_is_best_effort(void);
/* The caller holds no lock for these three. False if the run is over. */
bool job_ensure(uint64_t time_ns);
bool job_next(void);
void job_end(void);
/* Around each lock, and after the last unlock of a hold. */
void job_note_request(uint64_t time_ns);
void job_note_hold(enum lgpu_engine engine, uint64_t held_ns, uint64_t time_ns);
void job_note_release(void);
void job_note_call(const struct call *call);
/* All work has finished, and the program has synchronised or gone idle. True: unlock now. */
bool job_note_rest(uint64_t time_ns, bool has_synchronised);
/* When further work would belong to another job, or LGPU_FOREVER. */
uint64_t job_boundary_ns(void);
void job_reset(void);

/* agent.c. A failure ends the program: it must not run unarbitrated by accident. */

extern lgpu_task *task;
extern const struct lgpu_domain_info *domain_info;

/* Returns after the common release: false if the run is over. */
bool agent_start(void);
void agent_stop(void);
void agent_wake(void);
/* The library's calls, from whichever thread the backend needs. */
bool agent_begin_job(uint64_t arrival_ns);
void agent_end_job(uint64_t finish_ns);
void agent_lock(enum lgpu_engine engine);
void agent_unlock(void);
void agent_reset(void);

/* hold.c. All but the first need the arbiter's mutex. */

#define TICK_NS (100 * NS_PER_US) /* between the agent's looks at a hold, in company */

enum verdict { GO, PASS, WAIT, AGAIN, RUN_IS_OVER };

extern struct lgpu_outlook outlook; /* as of the latest look at the domain */

bool holds(void);
/* One step towards GO, for a call that has waited since @since_ns, or not yet if that is 0. */
enum verdict hold_consider(struct call *call, uint64_t since_ns);
void hold_admit(struct call *call);
void hold_commit(const struct call *call, bool was_queued);
/* After each locking of the mutex. */
void hold_close_lane(void);
/* Whether a hold has begun since the last call. */
bool hold_take_news(void);
uint64_t hold_called_ns(void);
/* False while work is left. No call goes ahead meanwhile. */
bool hold_try_to_end(void);
/* The program has waited for the GPU. */
void hold_note_sync(void);
/* The agent's look at a hold. */
void hold_check(bool program_waits);
void hold_reset(void);

/* arbiter.c */

void call_begin(struct call *call);
void call_end(struct call *call, int result);
/* Around a call in which the program waits for the GPU. */
void arbiter_sync_begin(void);
void arbiter_sync_end(void);
/* Before the stream is destroyed, or made to wait. */
void arbiter_mark_stream(cu_stream stream);
/* After a call that makes @stream wait for the host, or for something else that is unseen. */
void arbiter_gate(cu_stream stream);
void arbiter_capture_begin(void);
void arbiter_capture_end(void);
void arbiter_leave_context(cu_context context);
/* The agent's look at the hold. Returns when the next is due; LGPU_FOREVER until it is woken. */
uint64_t arbiter_tick(void);

#endif
