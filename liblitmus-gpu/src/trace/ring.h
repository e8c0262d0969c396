/* SPDX-License-Identifier: MIT */
/*
 * A task's trace rings. Each has one writer and one reader, and neither ever waits: a record
 * that finds no room is counted as lost. Jobs and invocations have rings of their own, so that a
 * flood of events costs none of them.
 */
#ifndef LGPU_RING_H
#define LGPU_RING_H

#include <sched.h>

#include "util.h"

#define JOB_RING_RECORDS 4096
#define INVOCATION_RING_RECORDS 8192
#define OUTLINE_RING_BYTES (8 * MIB) /* the domain's; see graphs.c */

struct ring {
	_Alignas(CACHE_LINE) _Atomic uint64_t written;
	_Atomic uint64_t lost;
	_Alignas(CACHE_LINE) _Atomic uint64_t read;
};

/* One process's view of the rings. All zero for a task that is not traced. */
struct tracer {
	struct lgpu_trace_event *events;
	struct lgpu_trace_job *jobs;
	struct lgpu_trace_invocation *invocations;
	struct ring *event_ring;
	struct ring *job_ring;
	struct ring *invocation_ring;
	uint32_t event_capacity;
	uint32_t job;
	uint16_t task;
};

/* What an event is about. Fields that do not apply are LGPU_TRACE_NONE. */
struct subject {
	uint16_t gpu, engine, other;
	uint8_t work;
};

static inline struct subject about(unsigned int gpu, unsigned int engine)
{
	return (struct subject){ (uint16_t)gpu, (uint16_t)engine, LGPU_TRACE_NONE };
}

static inline struct subject about_task(unsigned int other)
{
	return (struct subject){ LGPU_TRACE_NONE, LGPU_TRACE_NONE, (uint16_t)other };
}

#define ABOUT_NOTHING about_task(LGPU_TRACE_NONE)

static inline bool is_tracing(const struct tracer *tracer)
{
	return tracer->events;
}

/* The time for an event that nothing else needs a clock for. */
static inline uint64_t trace_now_ns(const struct tracer *tracer)
{
	return is_tracing(tracer) ? now_ns() : 0;
}

static inline void trace_lost(const struct tracer *tracer, uint64_t events)
{
	if (is_tracing(tracer))
		store_relaxed(&tracer->event_ring->lost,
			      load_relaxed(&tracer->event_ring->lost) + events);
}

static inline bool ring_has_room(struct ring *ring, uint64_t written, uint32_t capacity)
{
	/* Pairs with the release in drain(): the reader is done with what it has counted. */
	if (likely(written - load_acquire(&ring->read) < capacity))
		return true;
	store_relaxed(&ring->lost, load_relaxed(&ring->lost) + 1);
	return false;
}

static inline void trace_event(const struct tracer *tracer, enum lgpu_event_type type,
			       uint64_t time_ns, struct subject subject, uint64_t value)
{
	uint64_t written;

	if (!is_tracing(tracer))
		return;
	written = load_relaxed(&tracer->event_ring->written);
	if (!ring_has_room(tracer->event_ring, written, tracer->event_capacity))
		return;
	tracer->events[written & (tracer->event_capacity - 1)] = (struct lgpu_trace_event){
		.time_ns = time_ns,
		.value = value,
		.job = tracer->job,
		.task = tracer->task,
		.other = subject.other,
		.cpu = (uint16_t)sched_getcpu(),
		.gpu = subject.gpu,
		.engine = subject.engine,
		.type = (uint8_t)type,
		.work = subject.work,
	};
	store_release(&tracer->event_ring->written, written + 1); /* pairs with drain()'s acquire */
}

static inline void trace_job(const struct tracer *tracer, const struct lgpu_trace_job *job)
{
	uint64_t written;

	if (!is_tracing(tracer))
		return;
	written = load_relaxed(&tracer->job_ring->written);
	if (!ring_has_room(tracer->job_ring, written, JOB_RING_RECORDS))
		return;
	tracer->jobs[written % JOB_RING_RECORDS] = *job;
	store_release(&tracer->job_ring->written, written + 1); /* pairs with drain()'s acquire */
}

#define NO_DISTANCE 0xff

/* The record of a job that has been released. */
static inline struct lgpu_trace_job job_record(const struct lgpu_trace_task *task, uint64_t job,
					       uint64_t release_ns, enum lgpu_job_outcome outcome)
{
	return (struct lgpu_trace_job){
		.task = task->task,
		.gpu = LGPU_TRACE_NONE,
		.outcome = (uint8_t)outcome,
		.distance = NO_DISTANCE,
		.job = job,
		.release_ns = release_ns,
		.deadline_ns = task->deadline_ns ? release_ns + task->deadline_ns : 0,
	};
}

#endif
