/* SPDX-License-Identifier: MIT */
/* The simulator's state, and what its parts ask of each other. */
#ifndef SIM_MODEL_H
#define SIM_MODEL_H

#include <errno.h>

#include "gpusync.h"
#include "gpusync_budget.h"
#include "gpusync_share.h"
#include "heap.h"
#include "simulator.h"

#define NONE LGPU_TRACE_NONE
#define NO_DISTANCE 0xff
#define NS_PER_S UINT64_C(1000000000)
#define MAX_ENGINES GPUSYNC_MAX_LOCKS

/* A task has one timer. The states from RUNNING on are those in which it is set. */
enum task_state {
	STOPPED,
	READY, /* it wants a CPU */
	LOCK_WAIT,
	ENGINE_QUEUE, /* its work is submitted, behind another's */
	RUNNING, /* until its burst ends */
	BETWEEN_JOBS,
	WAKING, /* it slept, and has been granted a lock or its work has ended; or is throttled */
	ON_ENGINE, /* a kernel, or a copy's set-up */
	ON_LINKS, /* a copy's bytes */
};

/* What a job does next, once it has a CPU and its burst is over. */
enum step {
	STEP_START,
	STEP_COMPUTE, /* under a budget: the next part of its CPU time */
	STEP_REQUEST_TOKEN,
	STEP_TOKEN_GRANTED,
	STEP_NEXT_OPERATION,
	STEP_REQUEST_ENGINES,
	STEP_ENGINES_GRANTED,
	STEP_SUBMIT,
	STEP_COMPLETE,
	STEP_FINISH,
};

/* The parts of a token hold, in order. */
enum stage { STAGE_STATE, STAGE_INPUT, STAGE_KERNELS, STAGE_OUTPUT };

/* What is to follow a pipelined chunk, under the same lock. */
enum sequel { SEQUEL_NONE, SEQUEL_PLANNED, SEQUEL_QUEUED };

struct task;

/* A task's place in the queue of an engine, or among the users of a link. */
struct node {
	struct node *next;
	struct task *task;
};

/* It serves submissions first come, first served unless they overtake, and never preempts. */
struct engine {
	struct node *head;
	struct node *tail;
	const struct task *last_user;
};

/* One direction of a switch's uplink. */
struct link {
	struct node *users;
	u32 count;
	const struct link *opposite;
	const uint64_t *bytes_per_s; /* while @opposite is idle, and while it is not */
};

/* One kernel, or one chunk. A peer copy has two engines: the destination's, then the source's. */
struct operation {
	enum lgpu_work purpose;
	u32 engine_count;
	u16 engines[2];
	u16 gpus[2];
	u16 from_gpu; /* a copy's two ends; NONE is host memory */
	u16 to_gpu;
	bool is_pipelined;
	bool is_last; /* chunk of its copy, or of what a budget allows of that at once */
	bool is_paid; /* with an earlier chunk of its pipeline */
	u64 bytes;
	u64 rest_bytes; /* of its copy, with this chunk */
	u64 engine_ns; /* a kernel with its launch, or a chunk's set-up */
};

/* A copy's bytes under way. */
struct flow {
	struct link *links[2];
	struct node nodes[2];
	u32 link_count;
	u64 whole_ns; /* what all of the bytes would take at the present speed */
	u64 end_ns;
};

/* The lock request under way: a whole operation's engines, or one of a nested pair. */
struct request {
	u16 engines[2];
	u32 count;
	u32 locked; /* how many of the operation's engines it has */
	u64 granted_ns; /* 0 if there was no wait */
};

struct blocking {
	bool in_top; /* fewer than m pending jobs outrank it */
	u64 since_ns;
	u64 total_ns;
};

/* Datablocks are counted from the start of the run. */
struct ptask {
	u64 taken; /* from each of its channels */
	u64 made;
	u64 *made_ns; /* when, for the latest capacity + 1 */
	u64 earliest_ns; /* of its next release */
	bool is_waiting; /* for its channels */
	bool is_held; /* by one that it has overfilled */
};

struct fair_share {
	struct gpusync_share *board; /* of its latest token's GPU; NULL if it has no share yet */
	struct gpusync_bucket bucket;
	struct gpusync_usage charged; /* the job's totals at its latest charge */
	u64 throttled_ns; /* since when; 0 if it is not */
};

struct budget {
	struct gpusync_budget account;
	u64 cpu_ns; /* the job's totals at its latest charge */
	u64 hold_ns;
	u64 cpu_left_ns; /* that the job has yet to spend outside the token */
	u64 paid_chunks; /* still to come in its pipeline */
	bool is_in_hold;
};

struct task {
	enum task_state state;
	enum step step;
	u16 id;
	u16 effective; /* the task at whose priority it runs */
	u16 cpu; /* within the cluster: where it runs, or ran last */
	u16 gpu; /* of its token */
	u16 state_gpu;
	bool uses_gpu;
	bool has_budget;
	bool has_yielded; /* its token, and goes on with @operation when it has the next */
	bool staged; /* a chunk of its state is in host memory */
	struct cluster *cluster;
	const struct lgpu_trace_task *timing;
	const struct sim_work *work;

	u64 priority; /* base; less is higher */
	u64 burst_ns; /* CPU time to go before @step; while it runs, as of @running_ns */
	u64 running_ns;
	u64 since_ns; /* when its wait or its operation began */
	u64 idle_ns; /* when it was done with the job before */
	u64 finished_ns; /* of its latest job that was not skipped */
	u64 hold_ns; /* the predictor's sample so far */
	double share; /* of its worst-case times that this job takes */
	enum stage stage;
	enum sequel sequel;
	u64 stage_done; /* bytes, or kernels */
	struct sim_fetch fetch; /* what STAGE_STATE copies: the state, then each of the work's */
	u64 fetches_begun;
	u64 repeats_begun;

	struct request request;
	struct operation operation;
	struct node engine_nodes[2];
	struct flow flow;
	struct blocking blocking;
	struct fair_share fair;
	struct ptask ptask;
	struct budget budget;
	struct lgpu_trace_job job;
};

struct cluster {
	struct gpusync core; /* core.state is NULL without GPUs */
	struct heap ready; /* highest first */
	struct heap running; /* lowest first */
	struct heap top; /* the m highest pending jobs, lowest first */
	struct heap rest; /* the other pending jobs, highest first */
	struct cluster *next_unsettled;
	bool unsettled;
	u32 cpus;
	u32 pending; /* jobs */
	u64 crowded_ns; /* when it last had more pending jobs than CPUs */
	const u32 *cpu_numbers;
	u64 busy_cpus[LGPU_MAX_CPUS / 64];
	u8 domain_gpu[LGPU_MAX_GPUS]; /* by the core's GPU number */
};

struct output {
	struct lgpu_trace_event *events;
	struct lgpu_trace_job *jobs;
	uint64_t *blocking_ns;
	size_t event_count;
	size_t event_capacity;
	size_t job_count;
};

struct sim {
	struct sim_params params;
	const struct lgpu_domain_info *domain;
	u64 now_ns;
	u64 end_ns;
	int error;
	u32 unstopped; /* tasks */
	struct task *tasks;
	struct cluster *clusters;
	struct cluster *unsettled; /* those in which the wrong jobs may be running */
	struct heap timers;
	u16 timer_positions[LGPU_MAX_TASKS];
	u16 cpu_positions[LGPU_MAX_TASKS];
	u16 pending_positions[LGPU_MAX_TASKS];
	struct output output;
	struct engine engines[MAX_ENGINES];
	struct gpusync_share shares[LGPU_MAX_GPUS];
	struct link upward[LGPU_MAX_GPUS]; /* by switch */
	struct link downward[LGPU_MAX_GPUS];
	u8 switch_of[LGPU_MAX_GPUS]; /* by GPU */
};

/* sim_advance() takes at most this many steps, and a step closes at most one job of each task. */
#define BATCH_STEPS 32768U
#define BATCH_JOBS 4096U
#define JOB_CAPACITY (BATCH_JOBS + LGPU_MAX_TASKS)

/* check.c */
int check_params(const struct sim_params *params);

/* cpu.c: clustered EDF */
void cpu_make_ready(struct sim *sim, struct task *task);
void cpu_begin_job(struct sim *sim, struct task *task);
void cpu_end_job(struct sim *sim, struct task *task);
void cpu_end_wait(struct sim *sim, struct task *task, u64 waking_ns);
bool cpu_may_spin(const struct sim *sim, const struct task *task, u64 more_ns);
void cpu_leave(struct sim *sim, struct task *task, enum task_state state);
void cpu_set_effective(struct sim *sim, struct task *task, u32 effective);
void cpu_burst_ended(struct sim *sim, struct task *task);
void cpu_settle(struct sim *sim, struct cluster *cluster);

/* job.c: releases, and what a job does */
void job_stop(struct sim *sim, struct task *task);
void job_await(struct sim *sim, struct task *task, u64 number, u64 release_ns, u64 start_ns);
void job_await_first(struct sim *sim, struct task *task);
void job_release(struct sim *sim, struct task *task);
void job_step(struct sim *sim, struct task *task);
void job_begin_work(struct sim *sim, struct task *task);
void job_end_work(struct sim *sim, struct task *task);
void job_end_hold(struct sim *sim, struct task *task);

/* budget.c. A job that is not allowed to go on has been given another step, or lost its CPU. */
void budget_init(struct task *task);
void budget_begin_job(const struct sim *sim, struct task *task);
u64 budget_burst_ns(const struct task *task);
bool budget_allows(struct sim *sim, struct task *task, struct gpusync_demand next);
void budget_begin_hold(struct task *task);
bool budget_allows_operation(struct sim *sim, struct task *task);
void budget_end_hold(struct task *task);
void budget_end_job(struct task *task);

/* graph.c: precedence among ptasks */
void graph_await_job(struct sim *sim, struct task *task, u64 earliest_ns);
void graph_take_inputs(struct sim *sim, struct task *task);
void graph_make_output(struct sim *sim, struct task *task);

/* locks.c: the core's host */
void locks_begin_job(struct sim *sim, struct task *task);
void locks_request_token(struct sim *sim, struct task *task);
void locks_take_token(struct sim *sim, struct task *task);
void locks_release_token(struct sim *sim, struct task *task);
void locks_request_engines(struct sim *sim, struct task *task);
bool locks_take_engines(struct sim *sim, struct task *task);
void locks_release_engines(struct sim *sim, struct task *task);

/* share.c: fair shares. A throttled job has left its CPU, and will take the same step again. */
bool share_throttles(struct sim *sim, struct task *task);
void share_follow_token(struct sim *sim, struct task *task);
void share_renew(const struct sim *sim, struct task *task);
void share_token_released(const struct sim *sim, struct task *task);

/* operation.c: a token hold as chunks and kernels */
void operation_begin_hold(struct task *task);
bool operation_plan_next(const struct sim *sim, struct task *task);

/* engine.c */
void engine_submit(struct sim *sim, struct task *task);
void engine_time_up(struct sim *sim, struct task *task);

/* pipeline.c */
bool pipeline_keeps_lock(const struct task *task);
void pipeline_begin_chunk(struct sim *sim, struct task *task);
void pipeline_note_waiter(struct sim *sim, u32 engine);
bool pipeline_continue(struct sim *sim, struct task *task);

/* pcie.c */
void pcie_init(struct sim *sim);
void pcie_begin(struct sim *sim, struct task *task);
void pcie_end(struct sim *sim, struct task *task);

/* blocking.c */
void blocking_begin_job(struct sim *sim, struct task *task);
void blocking_end_job(struct sim *sim, struct task *task);

/* output.c */
int output_init(struct output *output);
void output_free(struct output *output);
void output_job(struct sim *sim, struct task *task, enum lgpu_job_outcome outcome);
/* Returns the event for the caller to fill in further, or NULL if memory has run out. */
struct lgpu_trace_event *output_event(struct sim *sim, const struct task *task,
				      enum lgpu_event_type type, u64 value);

static inline struct lgpu_trace_event *trace(struct sim *sim, const struct task *task,
					     enum lgpu_event_type type, u64 value)
{
	return sim->params.flags & SIM_EVENTS ? output_event(sim, task, type, value) : NULL;
}

static inline u64 min_u64(u64 a, u64 b)
{
	return a < b ? a : b;
}

static inline u64 max_u64(u64 a, u64 b)
{
	return a > b ? a : b;
}

static inline bool is_best_effort(const struct task *task)
{
	return task->timing->release == LGPU_BEST_EFFORT;
}

static inline bool is_ptask(const struct task *task)
{
	return task->work->capacity;
}

static inline u64 varied_ns(const struct task *task, u64 worst_ns)
{
	return task->share < 1 ? min_u64((u64)((double)worst_ns * task->share), worst_ns) :
				 worst_ns;
}

/* Rounded up. */
static inline u64 transfer_ns(u64 bytes, u64 rate)
{
	unsigned __int128 time_ns = ((unsigned __int128)bytes * NS_PER_S + rate - 1) / rate;

	return time_ns > UINT64_MAX ? UINT64_MAX : (u64)time_ns;
}

static inline struct heap_entry timer_of(const struct task *task, u64 time_ns)
{
	return (struct heap_entry){ time_ns, 0, task->id };
}

static inline void timer_set(struct sim *sim, const struct task *task, u64 delay_ns)
{
	heap_push(&sim->timers, timer_of(task, sim->now_ns + delay_ns));
}

/* Call this before the task's state, or its place among the m highest, changes. */
static inline void blocking_account(const struct sim *sim, struct task *task)
{
	struct blocking *blocking = &task->blocking;
	bool held_up =
		task->state == READY || task->state == LOCK_WAIT || task->state == ENGINE_QUEUE;

	if (blocking->in_top && held_up)
		blocking->total_ns += sim->now_ns - blocking->since_ns;
	blocking->since_ns = sim->now_ns;
}

static inline void set_state(const struct sim *sim, struct task *task, enum task_state state)
{
	if (task->blocking.in_top)
		blocking_account(sim, task);
	task->state = state;
}

#endif
