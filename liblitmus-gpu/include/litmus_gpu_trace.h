/* SPDX-License-Identifier: MIT */
/*
 * The trace file: a header, then blocks, each an array of one kind of record. Little-endian; times
 * are CLOCK_MONOTONIC. A reader skips kinds that it does not know and bytes past the fields that it
 * knows, and can read a file that was cut off up to the cut. Each task's events, and its jobs, are
 * in order; tasks are interleaved in no order.
 */
#ifndef LITMUS_GPU_TRACE_H
#define LITMUS_GPU_TRACE_H

#include "litmus_gpu_domain.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LGPU_TRACE_MAGIC "RTGPUTRC"
#define LGPU_TRACE_FORMAT 1
#define LGPU_TRACE_NONE 0xffff /* in a 16-bit field: no GPU, engine or task */

/* As backend and device of a simulator's trace, in which a preemption is a suspension too. */
#define LGPU_TRACE_SIMULATED 3

struct lgpu_trace_header {
	char magic[8];
	uint32_t format;
	uint32_t reserved;
};

enum lgpu_block_kind {
	LGPU_BLOCK_DOMAIN = 1, /* one struct lgpu_domain_info; the first block */
	LGPU_BLOCK_GPUS, /* struct lgpu_gpu_info, by GPU number; the second block */
	LGPU_BLOCK_TASKS, /* struct lgpu_trace_task, before that task's other records */
	LGPU_BLOCK_EVENTS, /* struct lgpu_trace_event */
	LGPU_BLOCK_JOBS, /* struct lgpu_trace_job */
	LGPU_BLOCK_RUN, /* one struct lgpu_trace_run, whenever it changes; the last one counts */
	LGPU_BLOCK_GRAPH, /* one struct lgpu_trace_graph; the next two blocks are its own */
	LGPU_BLOCK_PTASKS, /* struct lgpu_trace_ptask */
	LGPU_BLOCK_CHANNELS, /* struct lgpu_trace_channel */
	LGPU_BLOCK_INVOCATIONS, /* struct lgpu_trace_invocation, maybe before their graph */
};

struct lgpu_trace_block {
	uint32_t kind;
	uint32_t record_bytes;
	uint64_t records;
};

struct lgpu_trace_run {
	uint64_t start_ns; /* time 0; 0 if the tasks have not been released */
	uint64_t end_ns; /* no job is released from here on; may be LGPU_FOREVER */
	uint64_t events_lost; /* with invocations and graphs */
	uint64_t jobs_lost;
	uint64_t complete; /* 1 in the last block of a file that was completed */
	uint64_t written_ns;
};

/* An id that a stopped task leaves behind is used again only when no fresh one is left. */
struct lgpu_trace_task {
	uint16_t task;
	uint16_t cluster;
	uint16_t gpu; /* if pinned */
	uint8_t release; /* enum lgpu_release */
	uint8_t on_late; /* enum lgpu_on_late */
	uint64_t period_ns;
	uint64_t deadline_ns;
	uint64_t phase_ns;
	uint64_t jitter_ns;
	char name[LGPU_NAME_SIZE];
};

/* The value of a TOKEN_WAIT for the task's share, and of the TOKEN_ABORT at that wait's end. */
#define LGPU_TRACE_THROTTLED 1

enum lgpu_event_type {
	LGPU_EVENT_JOB_START = 1, /* value: the job's release time */
	LGPU_EVENT_JOB_FINISH,
	LGPU_EVENT_SUSPEND, /* within a job, the thread sleeps on a lock or on the GPU */
	LGPU_EVENT_RESUME,
	LGPU_EVENT_TOKEN_WAIT, /* a request that is granted at once has no wait event */
	LGPU_EVENT_TOKEN_GRANT, /* gpu. value: when it was handed over, or 0 without a wait */
	LGPU_EVENT_TOKEN_RELEASE, /* gpu */
	LGPU_EVENT_TOKEN_ABORT,
	LGPU_EVENT_ENGINE_WAIT, /* engine; a group has one event for each of its engines */
	LGPU_EVENT_ENGINE_GRANT, /* engine. value: as for a token */
	LGPU_EVENT_ENGINE_RELEASE, /* engine */
	LGPU_EVENT_ENGINE_ABORT, /* engine */
	LGPU_EVENT_SUBMIT, /* gpu, engine, work. value: bytes. A peer copy has one per engine */
	LGPU_EVENT_COMPLETE, /* gpu, engine, work: the task has seen that work finish */
	LGPU_EVENT_PRIORITY, /* other now runs at the priority of the task in value, maybe its own
			      */
	LGPU_EVENT_DONATE, /* other is this task's donee */
	LGPU_EVENT_DEATH, /* this task was found dead, and what it held was freed */
};

enum lgpu_work {
	LGPU_WORK_NONE,
	LGPU_WORK_KERNEL,
	LGPU_WORK_COPY_IN,
	LGPU_WORK_COPY_OUT,
	LGPU_WORK_MIGRATION,
};

struct lgpu_trace_event {
	uint64_t time_ns;
	uint64_t value;
	uint32_t job; /* the low 32 bits */
	uint16_t task; /* whose thread wrote the event */
	uint16_t other;
	uint16_t cpu; /* on which it wrote it */
	uint16_t gpu;
	uint16_t engine; /* as in struct lgpu_gpu_info */
	uint8_t type; /* enum lgpu_event_type */
	uint8_t work; /* enum lgpu_work */
};

enum lgpu_job_outcome {
	LGPU_JOB_FINISHED,
	LGPU_JOB_SKIPPED, /* overdue before it began, under LGPU_LATE_SKIP */
	LGPU_JOB_UNFINISHED, /* released, but not finished when the recording ended */
};

/*
 * Every released job has one record; unless it finished, only its times of release and deadline are
 * set. The durations from cpu_ns to migration_ns do not overlap. What they leave of the time from
 * start to finish, the job spent preempted, or asleep outside the library.
 */
struct lgpu_trace_job {
	uint16_t task;
	uint16_t gpu; /* of the job's last token */
	uint8_t outcome; /* enum lgpu_job_outcome */
	uint8_t distance; /* class of the last token, 0 to 3; 0xff for a task's first, or none */
	uint16_t tokens; /* how many it held */
	uint64_t job;
	uint64_t release_ns;
	uint64_t deadline_ns; /* 0 for a best-effort job */
	uint64_t start_ns;
	uint64_t finish_ns;
	uint64_t cpu_ns; /* CPU time outside the waits and the GPU work below */
	uint64_t token_wait_ns;
	uint64_t engine_wait_ns;
	uint64_t copy_in_ns; /* from submission until seen complete, as are the next three */
	uint64_t execute_ns;
	uint64_t copy_out_ns;
	uint64_t migration_ns;
	uint64_t predicted_hold_ns; /* for the last token; 0: the predictor had no sample yet */
	uint64_t actual_hold_ns; /* the sample that the last token gave */
	uint32_t overruns; /* a set of enum lgpu_overrun */
	uint32_t postponements; /* the periods that its overruns cost its task */
};

/* Graphs, for a dataflow runtime to record. A label names one ptask within a domain. */

struct lgpu_trace_graph {
	uint32_t first_label; /* the other ptasks' follow it */
	uint32_t ptasks;
	uint32_t channels;
	uint32_t reserved;
	uint64_t period_ns; /* with one, job j of the task GRAPH/PTASK is that ptask's invocation j
			     */
	uint64_t deadline_ns; /* end to end */
	char name[LGPU_NAME_SIZE];
};

struct lgpu_trace_ptask {
	uint32_t on_gpu;
	uint32_t reserved;
	char name[LGPU_NAME_SIZE];
};

/* Its ends are places among the graph's ptasks. */
struct lgpu_trace_channel {
	uint32_t from;
	uint32_t to;
};

struct lgpu_trace_invocation {
	uint32_t label;
	uint16_t task; /* that ran it; the library fills this in */
	uint16_t gpu;
	uint64_t number; /* counted from 0 for each ptask */
	uint64_t queued_ns;
	uint64_t start_ns; /* on a GPU, of its engine hold, which others may have shared */
	uint64_t finish_ns;
};

/* Sets @graph->first_label, and records the graph if the domain is being recorded. Any thread. */
int lgpu_domain_trace_graph(lgpu_domain *domain, struct lgpu_trace_graph *graph,
			    const struct lgpu_trace_ptask *ptasks,
			    const struct lgpu_trace_channel *channels);
/* From @task's own thread. It allocates nothing and never waits. */
void lgpu_task_trace_invocation(lgpu_task *task, const struct lgpu_trace_invocation *invocation);

#ifdef __cplusplus
}
#endif
#endif
