/* SPDX-License-Identifier: MIT */
/*
 * The litmus backend: the kernel schedules by EDF and hosts the locks. Of a cluster's shared state
 * it uses the count of pending jobs, and the mutex under which a death is noted. See ../backend.h.
 */
#ifndef LGPU_LITMUS_BACKEND_H
#define LGPU_LITMUS_BACKEND_H

#include "member.h"

/* Opens the cluster's GPUSync object; @id is LITMUS_GPUSYNC_NONE to look without joining. */
int litmus_open_object(const struct cluster_view *view, unsigned int id, unsigned int pinned_gpu);
void litmus_close_object(const struct cluster_view *view, int od);

int litmus_join(struct member *member);
void litmus_leave(struct member *member);
int litmus_add_helpers(struct member *member, const struct helpers *helpers);
int litmus_ready(struct member *member);
int litmus_job_expect(struct member *member, uint64_t release_ns);
/* The calling thread's job counts as released at @release_ns. Safe in a signal handler. */
int litmus_set_release(const struct member *member, uint64_t release_ns);
int litmus_outrank_jobs(const struct member *member);

int litmus_token_acquire(struct member *member, struct token *token, uint64_t *waited_ns);
int litmus_token_release(struct member *member, unsigned int gpu, uint64_t *cost_ns);
int litmus_engines_lock(struct member *member, struct engine_set set, uint64_t *waited_ns);
int litmus_engines_unlock(struct member *member, struct engine_set set);
/* Whether the task is in a request for a token or for @engine. The kernel does not tell. */
bool litmus_asks_for(const struct slot *slot, unsigned int engine);

static inline int control_fd_of(const struct cluster_view *view)
{
	return view->domain->plugin.control_fd;
}

#endif
