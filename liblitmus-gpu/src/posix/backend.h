/* SPDX-License-Identifier: MIT */
/*
 * What a task asks of its scheduler and its locks. The task layer has checked each call for misuse.
 * Waits are limited by member.timeout_ns, and add their length to *@waited_ns.
 */
#ifndef LGPU_BACKEND_H
#define LGPU_BACKEND_H

#include "posix/cluster.h"

struct token {
	unsigned int gpu;
	unsigned int distance; /* or NO_DISTANCE */
	uint64_t predicted_ns; /* 0 without a sample to go by */
};

#define NO_SAMPLE GPUSYNC_NO_SAMPLE

int backend_join(struct member *member);
/* Gives up all that it holds, and its slot. */
void backend_leave(struct member *member);

/* Raises the task to where it sleeps between jobs. */
int backend_ready(struct member *member);
/* For a best-effort job, @deadline_ns is its release. */
int backend_job_begin(struct member *member, uint64_t deadline_ns);
int backend_job_end(struct member *member);

int backend_token_acquire(struct member *member, struct token *token, uint64_t *waited_ns);
/* @state_gpu is where the task's state is left. */
int backend_token_release(struct member *member, uint64_t sample_ns, unsigned int state_gpu);

/* All of the set or, after a failure, none. */
int backend_engines_lock(struct member *member, struct engine_set set, uint64_t *waited_ns);
int backend_engines_unlock(struct member *member, struct engine_set set);

/* Whether a wait that began at @since_ns may go on without sleeping. */
static inline bool backend_may_spin(const struct member *member, uint64_t since_ns,
				    uint64_t time_ns)
{
	return time_ns - since_ns < member->spin_ns && cluster_has_spare_cpu(member->cluster);
}

#endif
