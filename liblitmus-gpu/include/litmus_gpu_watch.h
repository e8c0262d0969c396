/* SPDX-License-Identifier: MIT */
/*
 * Looking at a running domain from outside: what `rtgpu top` does. A watch copies the domain's
 * memory. It writes none of it, takes none of its locks, and is no member, so the domain ends
 * without it. One thread at a time may use a watch. Within its own process, a call takes turns
 * with those that open or close a domain.
 */
#ifndef LITMUS_GPU_WATCH_H
#define LITMUS_GPU_WATCH_H

#include "litmus_gpu_domain.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lgpu_watch lgpu_watch;

enum lgpu_watch_flags {
	/*
	 * On the litmus backend, have the kernel copy the lock state under the tasks' spinlock. The
	 * copy is never torn, but it needs CAP_SYS_NICE, and does delay the tasks.
	 */
	LGPU_WATCH_KERNEL = 1,
};

/* How far a cluster's tokens and engines are known; from best to worst. */
enum lgpu_locks {
	LGPU_LOCKS_EXACT, /* as of the latest step that was completed */
	LGPU_LOCKS_TORN, /* they changed during every copy, so the tasks' parts may not agree */
	LGPU_LOCKS_IN_KERNEL, /* unknown: this kernel gives them out only for LGPU_WATCH_KERNEL */
	LGPU_LOCKS_DAMAGED, /* unknown */
};

/* Where a task's request for a token is. */
enum lgpu_place {
	LGPU_PLACE_NONE,
	LGPU_PLACE_THROTTLED, /* not made yet, as the task has had its share */
	LGPU_PLACE_PQ,
	LGPU_PLACE_DONOR,
	LGPU_PLACE_FQ, /* behind the holder of a token */
	LGPU_PLACE_HOLDER,
};

enum lgpu_health {
	LGPU_HEALTH_GOOD,
	LGPU_HEALTH_STOPPED, /* by a signal or a debugger */
	LGPU_HEALTH_DEAD, /* whether or not the domain has noticed */
};

/* -1 stands for no task, GPU, token or engine. "Recent" is since the previous snapshot. */
struct lgpu_task_snapshot {
	char name[LGPU_NAME_SIZE];
	uint64_t period_ns; /* 0: best-effort */
	uint64_t deadline_ns;
	uint64_t jobs;
	uint64_t skipped;
	uint64_t misses;
	uint64_t release_ns; /* of its oldest unfinished job, which may lie ahead; 0: none is due */
	uint64_t throttled_ns; /* recent */
	uint64_t held_ns; /* for how long snapshots have shown this one hold of a token */
	uint64_t
		predicted_ns; /* of this hold, or else of one on its latest GPU; 0: no sample yet */
	uint64_t turn; /* in an FQ, the PQ or among donors: the least is next */
	uint64_t engine_turn[2]; /* likewise, for each of @awaits */
	uint32_t id;
	uint32_t state; /* enum lgpu_task_state */
	uint32_t health; /* enum lgpu_health */
	uint32_t place; /* enum lgpu_place */
	uint32_t cluster;
	uint32_t samples[3]; /* recent ones in which it owned an engine, by enum lgpu_engine */
	int32_t tid;
	int32_t nice;
	int32_t gpu; /* of the token that it holds or queues for */
	int32_t token; /* among that GPU's */
	int32_t partner; /* a donor's donee, or a donee's donor */
	int32_t inherits; /* the task at whose priority it runs, if that is another */
	int32_t owns[2]; /* engines, numbered as in struct lgpu_gpu_info */
	int32_t awaits[2];
};

struct lgpu_cluster_snapshot {
	uint32_t locks; /* enum lgpu_locks */
	int32_t mutex_tid; /* the thread inside the state's mutex, or 0 */
	uint32_t mutex_health; /* enum lgpu_health, of that thread; a dead one's id is lost */
};

struct lgpu_snapshot {
	uint64_t time_ns;
	uint64_t interval_ns; /* since the previous snapshot, or else since the watch was opened */
	uint64_t start_ns; /* 0 until the release */
	uint64_t end_ns;
	uint32_t task_count;
	uint32_t samples; /* recent ones; 0 where the engines have no locks */
	uint32_t busy_samples[3 * LGPU_MAX_GPUS]; /* of those, in which an engine had an owner */
	struct lgpu_cluster_snapshot clusters[LGPU_MAX_CPUS];
	struct lgpu_task_snapshot tasks[LGPU_MAX_TASKS]; /* by rising id */
};

/* -ENOENT if there is no such domain, or no live member; -LGPU_EDOMAIN if it is damaged. */
int lgpu_watch_open(lgpu_watch **watch, const char *name, unsigned int flags);
void lgpu_watch_close(lgpu_watch *watch);

const struct lgpu_domain_info *lgpu_watch_get_info(const lgpu_watch *watch);
/* NULL past the last GPU. */
const struct lgpu_gpu_info *lgpu_watch_get_gpu(const lgpu_watch *watch, unsigned int gpu);

/* These two never wait for a task. They give -ENOENT once the domain has ended. */

/* Notes who owns each engine, for the next snapshot. Call it often, at irregular times. */
int lgpu_watch_sample(lgpu_watch *watch);
int lgpu_watch_snapshot(lgpu_watch *watch, struct lgpu_snapshot *snapshot);

#ifdef __cplusplus
}
#endif
#endif
