/* SPDX-License-Identifier: MIT */
/*
 * A discrete-event simulator around the protocol core. docs/simulator.md has the model.
 *
 * The platform goes in, and the schedule comes out, as the records of the library's trace. The
 * caller takes them batch by batch, so memory does not grow with the run and the simulator does no
 * I/O. rtgpu_analysis/simulation/native.py mirrors these structs.
 */
#ifndef RTGPU_SIMULATOR_H
#define RTGPU_SIMULATOR_H

#include "litmus_gpu_trace.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SIM_EXPORT __attribute__((visibility("default")))

/* Changes with the structs below. */
#define SIM_ABI 7
/* The clock at time 0. In a trace, a time of 0 stands for none. */
#define SIM_EPOCH_NS UINT64_C(1000000000)
/* No time that is given, nor that of one chunk, may be longer: 417 days. */
#define SIM_LONGEST_NS (UINT64_C(1) << 55)

enum sim_flags {
	SIM_EVENTS = 1, /* record events, and not only jobs */
	SIM_BLOCKING = 2, /* measure each job's pi-blocking */
	SIM_THREADS = 4, /* all tasks are one process */
	SIM_CPU_IN_TOKEN = 8, /* a job takes its token first, and then spends its CPU time */
};

#define SIM_MAX_CAPACITY 1024

/* A datablock that a job copies from another GPU of its cluster. */
struct sim_fetch {
	uint64_t gpu;
	uint64_t bytes;
};

/* What a job does, at worst, and in this order. */
struct sim_work {
	uint64_t cpu_ns;
	uint64_t state_bytes;
	const struct sim_fetch *fetches;
	uint64_t fetch_count;
	uint64_t input_bytes;
	const uint64_t *kernels_ns;
	uint64_t kernels;
	uint64_t output_bytes;
	uint64_t repeats; /* how many more times it does the last three, under the same token */
	struct lgpu_budget budget;
	double variation;
	int64_t nice; /* of a best-effort task */

	/* Of a ptask: the tasks at the other ends of its channels, which name it in turn. */
	const uint64_t *producers;
	uint64_t producer_count;
	const uint64_t *consumers;
	uint64_t consumer_count;
	uint64_t capacity; /* of each channel that it feeds; 0 for a task that is no ptask */
};

/* What it points to must outlive the simulation. */
struct sim_params {
	uint32_t abi;
	uint32_t flags;
	const struct lgpu_domain_info *domain;
	const struct lgpu_gpu_info *gpus;
	const struct lgpu_trace_task *tasks; /* domain->max_tasks of these, by id */
	const struct sim_work *work; /* likewise */
	uint64_t inbound_bytes_per_s[2]; /* alone, and while a copy goes the other way */
	uint64_t outbound_bytes_per_s[2];
	uint64_t lock_ns;
	uint64_t wakeup_ns;
	uint64_t interrupt_ns;
	uint64_t release_ns;
	uint64_t outbound_setup_ns; /* domain->copy_setup_ns is that of all other copies */
	uint64_t cold_copy_ns;
	uint64_t process_switch_ns;
	uint64_t duration_ns;
	uint64_t seed;
};

/* Valid until the next call. */
struct sim_batch {
	const struct lgpu_trace_event *events;
	const struct lgpu_trace_job *jobs;
	const uint64_t *blocking_ns; /* by job; 0 without SIM_BLOCKING, and for best-effort jobs */
	uint64_t event_count;
	uint64_t job_count;
	uint64_t now_ns;
};

struct sim;

/* 0, -ENOMEM, -EINVAL, -ERANGE past SIM_LONGEST_NS, or -ENOEXEC for another SIM_ABI. */
SIM_EXPORT int sim_create(struct sim **created, const struct sim_params *params);

/*
 * Simulates a few milliseconds' worth of the host's time. Returns 1 if there is more to come, 0
 * with the last batch, or -ENOMEM; -ERANGE if the clock runs out; -EPROTO if the core refused a
 * call or left a job waiting for ever.
 */
SIM_EXPORT int sim_advance(struct sim *sim, struct sim_batch *batch);

SIM_EXPORT void sim_destroy(struct sim *sim);

#ifdef __cplusplus
}
#endif
#endif
