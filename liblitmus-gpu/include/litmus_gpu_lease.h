/* SPDX-License-Identifier: MIT */
/*
 * For a runtime that drives the GPU itself, as the preload shim does, and needs only a task's jobs
 * and locks. Such a task holds a lease: its token and one engine.
 *
 * One thread starts it, reports it ready and stops it, and lives as long. On the posix backend any
 * thread may make the other calls, one at a time. On litmus only lgpu_lease_look() and
 * lgpu_lease_post() may come from another. The CPU time of the callers is not measured.
 */
#ifndef LITMUS_GPU_LEASE_H
#define LITMUS_GPU_LEASE_H

#include "litmus_gpu_shared.h"

#ifdef __cplusplus
extern "C" {
#endif

bool lgpu_thread_is_task(void);

/* As lgpu_task_start(), but no device is opened. The task must be able to get one GPU only. */
int lgpu_lease_start(lgpu_task **started, const struct lgpu_task_params *params);

/*
 * After lgpu_task_ready(): begins a job that arrived at @arrival_ns, whatever the period. With 0 it
 * waits for the next release, as lgpu_job_wait() does. Returns 0 or LGPU_STOP.
 */
int lgpu_lease_begin_job(lgpu_task *task, uint64_t arrival_ns);
/* @finish_ns may lie in the past: a runtime may learn only later that no more work followed. */
int lgpu_lease_end_job(lgpu_task *task, uint64_t finish_ns);

/* Takes the token, or else gives up the engine that is held, and then locks @engine. */
int lgpu_lease_lock(lgpu_task *task, enum lgpu_engine engine);
/* Gives up both. Here and in a change of engines, the task's work must have finished. */
int lgpu_lease_unlock(lgpu_task *task);

/* Tells best-effort tasks when this real-time one will next ask for the GPU; 0 is unknown. */
void lgpu_lease_post(lgpu_task *task, uint64_t due_ns);

/* The other tasks that may use the same GPU. It is a hint, and may be stale at once. */
struct lgpu_outlook {
	uint64_t time_ns;
	uint64_t due_ns; /* the earliest real-time request that is posted, or LGPU_FOREVER */
	bool has_company; /* there are such tasks, and engines are arbitrated */
	bool has_unannounced; /* a real-time one has no post, so it may ask at any time */
	bool real_time_waits; /* for token or engine; on posix in priority order, ahead of this */
	bool best_effort_waits;
	bool may_spin; /* the cluster has a CPU to spare */
	bool is_over; /* the run has ended */
};

/*
 * A post counts until it is @grace_ns late, or an eighth of its task's period. While nobody waits
 * this takes no lock. A holder calls it every millisecond or so, which charges its fair share.
 */
void lgpu_lease_look(lgpu_task *task, enum lgpu_engine engine, uint64_t grace_ns,
		     struct lgpu_outlook *outlook);

#ifdef __cplusplus
}
#endif
#endif
