/* SPDX-License-Identifier: MIT */
/*
 * A domain: its shared memory, and this process's handle on it. The memory holds struct shared, a
 * slot per task, each cluster's state, the trace rings of each task, and last the ring of outlines.
 */
#ifndef LGPU_DOMAIN_H
#define LGPU_DOMAIN_H

#include "domain/platform.h"
#include "domain/segment.h"
#include "litmus/plugin.h"
#include "litmus_gpu_shared.h"
#include "trace/ring.h"

#define NO_GPU LGPU_TRACE_NONE

/* What an engine's owners tell each other, outside its lock's state. See task/pipeline.c. */
struct engine_board {
	_Alignas(CACHE_LINE) _Atomic uint32_t waits; /* counts the requests that had to wait */
	_Atomic uint32_t tail; /* 1 + the former owner whose chunk may still be in flight, or 0 */
	_Atomic uint64_t tail_earliest_ns, tail_latest_ns; /* when that chunk should end */
	_Atomic uint32_t owner; /* on litmus, for a watch: 1 + the latest owner, until it unlocks */
};

struct shared {
	uint64_t magic;
	uint32_t version; /* of this layout: all members run one version */
	int32_t top_rank; /* 0: SCHED_FIFO is not used */
	uint64_t pid_namespace;
	uint64_t seal; /* a hash of all that is constant here */
	uint32_t ring_events;
	_Atomic uint32_t tracing;
	pthread_mutex_t roster; /* held to declare or claim a slot */
	int32_t sole_pid; /* under @roster: where only one process may use the GPUs, that one */
	_Atomic uint32_t
		slots_used; /* written under @roster: no task has had this id or a higher */

	_Alignas(CACHE_LINE) _Atomic uint32_t
		run_changes; /* futex; counts writes of the next two */
	_Atomic uint64_t start_ns; /* 0 until the release */
	_Atomic uint64_t end_ns;

	_Atomic uint32_t labels; /* of ptasks, given out so far */
	struct ring outlines; /* counts bytes; see trace/graphs.c */

	struct platform platform;
	struct engine_board boards[MAX_ENGINES];
};

struct slot {
	/* Written under the roster mutex, before @state leaves LGPU_TASK_NONE or a final state. */
	struct lgpu_trace_task task;
	struct lgpu_budget budget;
	int32_t nice;
	_Atomic uint32_t flags; /* also later, by a task that starts or becomes a lease */
	_Atomic uint32_t generation; /* counts the tasks that have had this slot */
	_Atomic uint32_t state; /* enum lgpu_task_state */
	_Atomic int32_t tid;
	_Atomic int32_t helper_tid;
	pthread_mutex_t alive; /* the task's thread holds it for life */

	/* The backend's: see posix/cluster.h. */
	_Alignas(CACHE_LINE) _Atomic uint32_t grant;
	_Atomic uint32_t abandoned;
	_Atomic int32_t rank;
	_Atomic uint32_t settling;
	_Atomic uint32_t counted;
	_Atomic uint32_t request; /* on litmus: see litmus_asks_for() */
	uint64_t granted_ns;
	_Atomic uint64_t postponed_to_ns; /* a deadline left for the mutex's next holder, or 0 */
	uint32_t traced_effective;

	/* Written by the task alone. */
	_Alignas(CACHE_LINE) _Atomic uint64_t jobs;
	_Atomic uint64_t skipped;
	_Atomic uint64_t misses;
	/* The oldest job without a record, for the recorder; the release is 0 if none is due. */
	_Atomic uint64_t open_job;
	_Atomic uint64_t open_release_ns;
	_Atomic uint64_t finished_ns; /* of its latest job; see task/budget.c */
	_Atomic uint32_t event_driven; /* later releases cannot be known */
	_Atomic uint32_t run_over; /* its last job has finished */
	_Atomic uint64_t died_ns;
	/* Its fair share, for a watch. */
	_Atomic uint64_t throttled_ns;
	_Atomic uint32_t is_throttled;
	_Atomic int32_t share_nice;

	/* When it expects to ask for each engine of that GPU, or 0. See task/lookahead.c. */
	_Alignas(CACHE_LINE) _Atomic uint64_t due_ns[ENGINES_PER_GPU];
	_Atomic uint32_t due_gpu;
	_Atomic uint32_t due_is_brief;

	struct ring events;
	struct ring job_records;
	struct ring invocations;
};

struct cluster_view;
struct recorder;

struct lgpu_domain {
	struct segment segment;
	struct plugin plugin;
	struct shared *shared;
	struct slot *slots;
	struct cluster_view *clusters;
	size_t rings_offset;
	struct recorder *recorder;

	/* Under domain.c's registry mutex. */
	struct lgpu_domain *next;
	unsigned int users;
	struct device *device; /* opened for the first task that needs it */
};

static inline const struct lgpu_domain_info *domain_info(const struct lgpu_domain *domain)
{
	return &domain->shared->platform.info;
}

static inline bool slot_is_running(const struct slot *slot)
{
	uint32_t state = load_acquire(&slot->state);

	return state == LGPU_TASK_STARTED || state == LGPU_TASK_READY;
}

int domain_get_device(struct lgpu_domain *domain, struct device **device);

/*
 * Gives @segment, which has its name, a descriptor without making this process a member. Until it
 * is returned, no thread of this process opens or closes a domain.
 */
int domain_borrow_file(struct segment *segment, bool writable, struct stat *status);
void domain_return_file(struct segment *segment);
/* From a borrowed file: a private domain of the same layout, without tasks or rings. */
int domain_lay_out_mirror(struct lgpu_domain *mirror);

/* Where a task's rings keep their records. */
size_t domain_ring_bytes(const struct lgpu_domain *domain);
struct tracer domain_tracer(const struct lgpu_domain *domain, unsigned int id);
/* OUTLINE_RING_BYTES, whose pages are holes until they are reserved. */
char *domain_outlines(const struct lgpu_domain *domain);

/* Finds the calling thread's declared slot, or else a free one; returns the id. */
int roster_claim(struct lgpu_domain *domain, const struct lgpu_task_params *params);

/* Sleeps until no task has a job left, but only briefly past the end, since one may hang. */
int wait_for_last_jobs(const struct lgpu_domain *domain, struct interrupt *interrupt);

/* The release of the job after the one released at @release_ns. */
uint64_t next_release_ns(const struct lgpu_trace_task *task, uint64_t job, uint64_t release_ns);

#endif
