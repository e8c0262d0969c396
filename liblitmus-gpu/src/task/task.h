/* SPDX-License-Identifier: MIT */
/* A task, as its own thread sees it. Nothing here is shared. */
#ifndef LGPU_TASK_H
#define LGPU_TASK_H

#include <sched.h>

#include "backend.h"
#include "gpusync_budget.h"
#include "task/watchdog.h"

#define NO_ENGINE (-1)
#define FRESH_NS (10 * NS_PER_US)
#define WINDOW_BYTES (4 * MIB)

enum task_phase {
	TASK_SETTING_UP,
	TASK_BEFORE_START,
	TASK_BETWEEN_JOBS,
	TASK_IN_JOB,
	TASK_RUN_OVER
};

struct lgpu_buffer {
	struct lgpu_buffer *next; /* in order of creation */
	const struct lgpu_task *task; /* NULL if it is shared */
	struct lgpu_domain *domain; /* only if it is shared */
	size_t size;
	unsigned int flags;
	enum lgpu_method methods[2]; /* by direction */
	struct region *regions; /* mapped: by GPU number. Pinned: one for all. Otherwise NULL */
	void *address[LGPU_MAX_GPUS];
};

struct host_memory {
	struct host_memory *next;
	char *memory;
	size_t size;
};

/* The thread's scheduling before it became a task. */
struct thread_settings {
	cpu_set_t cpus;
	int policy;
	struct sched_param param;
	int nice;
	long timer_slack_ns;
};

/* See thread.c. */
struct rearguard {
	pthread_t thread;
	_Atomic uint32_t is_needed; /* futex */
};

/* Running totals, from which the cost of a job or of a token hold is a difference. */
struct usage {
	uint64_t cpu_ns; /* the thread's CPU time, less its busy waiting */
	uint64_t gpu_ns; /* from each submission until its work finished */
};

/* The time of a chunk, per MiB. It changes with the traffic in the other direction. */
struct pace {
	uint64_t fast_ns, slow_ns;
};

/* A best-effort task's part in the fair shares. See share.c. */
struct share {
	bool applies;
	int nice;
	uint64_t renew_ns; /* when a long hold is next charged; LGPU_FOREVER outside one */
	struct share_board *board; /* of its latest token's GPU; NULL before any */
	struct gpusync_bucket bucket;
	struct gpusync_usage charged; /* the task's running totals at its latest charge */
};

/* See lease.c. */
struct lease {
	bool applies;
	uint64_t since_ns; /* the held engine's time is accounted up to here */
	uint64_t death_check_ns; /* when the other tasks are next checked */
};

/* See budget.c. While the watchdog is set, the task's thread uses only the first four fields. */
struct budget {
	bool applies;
	_Atomic unsigned int overruns; /* of the present job */
	_Atomic uint64_t postponed_ns; /* likewise */
	_Atomic uint64_t untold_release_ns; /* litmus: the kernel has yet to hear of this, or 0 */
	enum lgpu_on_overrun on_overrun;
	bool is_in_hold;
	bool is_in_background;
	struct gpusync_budget account;
	struct usage charged; /* the task's running totals at its latest charge */
	uint64_t clock_cpu_ns; /* its CPU clock then */
	uint64_t postponements;
	struct watchdog watchdog;
};

struct lgpu_task {
	struct member member;
	enum task_phase phase;
	bool locks_engines;
	bool has_failed; /* the device has, in this job */
	bool has_yielded; /* @token is given up, though the program holds it. See budget.c */
	int held_engine; /* an enum lgpu_engine that the program locked, or NO_ENGINE */
	uint64_t lent_ns; /* when that engine's stream was lent; 0 if it was not */
	struct token token; /* its gpu is NO_GPU without one */
	const struct platform *platform;
	struct lgpu_trace_job job; /* the present or latest one */
	uint64_t ready_ns;
	uint64_t owed_release_ns; /* of the next job, after lgpu_task_ready() or an interrupt */
	uint64_t expected_ns; /* the release that the backend was told of, until its job is made */
	lgpu_interrupt_fn *interrupt_fn;
	void *interrupt_arg;

	unsigned int state_gpu; /* where its state buffers are valid; NO_GPU before any token */
	unsigned int previous_gpu; /* during a hold: @state_gpu as it was at the grant */
	uint64_t cpu_ns, gpu_ns; /* see struct usage */
	uint64_t clock_cpu_ns; /* the thread's CPU clock at the latest task_usage() */
	uint64_t clock_read_ns,
		clock_read_cpu_ns; /* when that clock was last read, and what it said */
	uint64_t job_cpu_ns; /* usage.cpu_ns at the job's start */
	struct usage at_grant;
	struct share share;
	struct lease lease;
	struct budget budget;

	/* What the fast modes have learnt; 0 is nothing yet. */
	struct pace paces[2]; /* by direction */
	uint64_t job_ns; /* from a job's start to its end */
	uint64_t kernel_ns; /* its latest kernel */
	uint64_t lags_ns[ENGINES_PER_GPU]; /* from a job's start to its first request for each */
	unsigned int engines_used; /* by this job: a bit for each enum lgpu_engine */

	struct lgpu_domain *domain;
	const struct device_ops *ops;
	struct queue *queue; /* NULL for a task without GPUs */
	uint64_t gpus; /* bit n: it may be given GPU n */
	uint64_t reach; /* those, and the GPUs that it may copy from */
	struct lgpu_buffer *buffers;
	const struct lgpu_buffer *first_state;
	struct host_memory *host_memory;
	struct host_memory staging;
	struct lgpu_buffer *window; /* of LGPU_METHOD_MEMWND */
	struct thread_settings before;
	struct rearguard rearguard;
};

extern _Thread_local struct lgpu_task *current_task;

/* Each check names the calling function in its explanation. */
#define require(condition, error) (likely(condition) ? 0 : refuse(error))
#define check_thread(task) require((task) && (task) == current_task, LGPU_ETHREAD)
#define check_token(task) (check_thread(task) ?: require(holds_token(task), LGPU_ENOTOKEN))
#define check_no_token(task) (check_thread(task) ?: require(!holds_token(task), LGPU_EHASTOKEN))
#define check_gpu(task) (check_thread(task) ?: require((task)->queue, LGPU_ENOGPU))
#define check_setup(task) \
	(check_gpu(task) ?: require((task)->phase == TASK_SETTING_UP, LGPU_ERELEASED))

static inline bool holds_token(const struct lgpu_task *task)
{
	return task->token.gpu != NO_GPU;
}

static inline const struct lgpu_trace_task *task_params(const struct lgpu_task *task)
{
	return &task->member.slot->task;
}

static inline bool is_best_effort(const struct lgpu_task *task)
{
	return task_params(task)->release == LGPU_BEST_EFFORT;
}

/* A busy wait from @since_ns until now, in which the task left an engine to another. */
static inline void account_idle(struct lgpu_task *task, uint64_t since_ns)
{
	uint64_t idle_ns = now_ns() - since_ns;

	task->member.busy_wait_ns += idle_ns;
	task->job.engine_wait_ns += idle_ns;
}

/* Passes on the result of work on the GPU. */
static inline int note_failure(struct lgpu_task *task, int result)
{
	if (unlikely(result == -LGPU_EDEVICE))
		task->has_failed = true;
	return result;
}

static inline void read_cpu_clock(struct lgpu_task *task)
{
	uint64_t time_ns = now_ns(), passed_ns = time_ns - task->clock_read_ns;
	/* So soon after a reading, the thread has run throughout, and a system call is saved. */
	uint64_t clock_cpu_ns =
		passed_ns < FRESH_NS ? task->clock_read_cpu_ns + passed_ns : thread_cpu_ns();

	if (passed_ns >= FRESH_NS) {
		task->clock_read_ns = time_ns;
		task->clock_read_cpu_ns = clock_cpu_ns;
	}
	/* Busy waits are timed by the wall clock, so a preemption in one makes it seem too long. */
	task->cpu_ns +=
		sub_saturating(clock_cpu_ns, task->clock_cpu_ns + task->member.busy_wait_ns);
	task->clock_cpu_ns = clock_cpu_ns;
	task->member.busy_wait_ns = 0;
}

static inline struct usage task_usage(struct lgpu_task *task)
{
	if (likely(!task->lease.applies)) /* whose callers are any threads */
		read_cpu_clock(task);
	return (struct usage){ task->cpu_ns, task->gpu_ns };
}

static inline void *task_state_address(const struct lgpu_task *task, unsigned int gpu)
{
	return task->first_state ? task->first_state->address[gpu] : NULL;
}

/* thread.c */
int thread_save(struct thread_settings *settings);
int thread_enter_cluster(struct lgpu_task *task);
int thread_become_ready(const struct lgpu_task *task);
void thread_leave_real_time(const struct thread_settings *settings);
void thread_restore(struct lgpu_task *task);

/* job.c */
int job_finish_at(struct lgpu_task *task, uint64_t finish_ns);
/* As the task leaves. A job in which the device failed is not recorded as finished. */
void job_end_last(struct lgpu_task *task);
/* @arrival_ns is 0 unless events drive the task. */
int wait_for_job(struct lgpu_task *task, uint64_t arrival_ns);

static inline int job_finish(struct lgpu_task *task)
{
	return job_finish_at(task, now_ns());
}

/* token.c: asks the backend, whatever the task's share. */
int token_take(struct lgpu_task *task);
/* For a task with one GPU: ends the hold, and begins another, without the program's knowing. */
int token_yield(struct lgpu_task *task);
int token_take_again(struct lgpu_task *task);

/*
 * budget.c. All but the first are for a task to which a budget applies. A call of the library that
 * waits or uses a lock starts with budget_settle() or budget_request(), and ends with
 * budget_resume(), also after a failure.
 */
int budget_start(struct lgpu_task *task);
int budget_begin_job(struct lgpu_task *task);
void budget_end_job(struct lgpu_task *task);
void budget_settle(struct lgpu_task *task);
int budget_request(struct lgpu_task *task, enum gpusync_resource resource, uint64_t amount);
void budget_resume(struct lgpu_task *task);
/* The most that one budget_request() should ask for. */
uint64_t budget_chunks_at_once(struct lgpu_task *task);

/* Evaluates @call, unless the budget refuses that much of @resource. */
#define within_budget(task, resource, amount, call)                                    \
	({                                                                             \
		bool has_budget = unlikely((task)->budget.applies);                    \
		int outcome = has_budget ? budget_request(task, resource, amount) : 0; \
		outcome = outcome ?: (call);                                           \
		if (has_budget)                                                        \
			budget_resume(task);                                           \
		outcome;                                                               \
	})

/* The same for a call that gives something up, and so is never refused. */
#define despite_budget(task, call)                                  \
	({                                                          \
		bool has_budget = unlikely((task)->budget.applies); \
		int outcome;                                        \
		if (has_budget)                                     \
			budget_settle(task);                        \
		outcome = (call);                                   \
		if (has_budget)                                     \
			budget_resume(task);                        \
		outcome;                                            \
	})

/* share.c. The last three are for a task to which shares apply. */
void share_init(struct lgpu_task *task);
int share_token_acquire(struct lgpu_task *task);
void share_renew(struct lgpu_task *task);
void share_token_released(struct lgpu_task *task);

/* memory.c */
int check_buffer(const struct lgpu_task *task, const struct lgpu_buffer *buffer);
int staging_reserve(struct lgpu_task *task, size_t size);
bool host_memory_is_pinned(const struct lgpu_task *task, const void *memory, size_t size);
void memory_free_all(struct lgpu_task *task);

/* engine.c */
int lock_engines(struct lgpu_task *task, struct engine_set set, enum lgpu_engine engine);
/* Locks the work's engines unless the program holds them, runs it, and unlocks. */
int run_work(struct lgpu_task *task, const struct work *work, enum lgpu_work purpose);

/* pipeline.c: a whole copy between pinned memory and the GPU, which it cuts into chunks. */
int run_pipelined(struct lgpu_task *task, const struct work *whole, enum lgpu_work purpose);

/* lookahead.c. First, what a real-time task tells; then what a best-effort one asks. */
void lookahead_post(struct lgpu_task *task, uint64_t start_ns);
void lookahead_note_request(struct lgpu_task *task, enum lgpu_engine engine, uint64_t waited_ns);
void lookahead_end_job(struct lgpu_task *task);
/* For how long before a periodic release to wait busily. */
uint64_t lookahead_early_ns(const struct lgpu_task *task, uint64_t release_ns);
/* When the next request that the task must make room for is due, or LGPU_FOREVER. */
uint64_t lookahead_next_due_ns(const struct lgpu_task *task, unsigned int engine, uint64_t time_ns);
/* Whether the request that is due at @next_ns is still the one that was due at @due_ns. */
bool lookahead_is_same(uint64_t next_ns, uint64_t due_ns);
void lookahead_delay_kernel(struct lgpu_task *task, unsigned int engine);

/* copy.c */
/* Of the next chunk of a copy that has @left bytes to go, and @most at most. */
size_t chunk_bytes_of(const struct lgpu_task *task, size_t left, size_t most);
/* Whether the task may use those bytes on @gpu: of a buffer of its own, or of a shared one. */
int check_range_on(const struct lgpu_task *task, const struct lgpu_buffer *buffer, size_t offset,
		   size_t size, unsigned int gpu);
/* Between pinned memory and the token's GPU. */
int copy_by_dma(struct lgpu_task *task, enum lgpu_direction direction, struct extent extent);
/* From @from_gpu to the token's. */
int migrate_extent(struct lgpu_task *task, unsigned int from_gpu, struct extent extent);
/* From task.previous_gpu to the token's. */
int migrate_range(struct lgpu_task *task, const struct lgpu_buffer *buffer, size_t offset,
		  size_t size);
bool migrates_directly(const struct lgpu_task *task, unsigned int to, unsigned int from);

#endif
