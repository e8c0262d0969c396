/* SPDX-License-Identifier: MIT */
/* The posix backend: the locks in shared memory, and EDF through SCHED_FIFO. See ../backend.h. */
#ifndef LGPU_POSIX_BACKEND_H
#define LGPU_POSIX_BACKEND_H

#include "member.h"

int posix_join(struct member *member);
int posix_ready(struct member *member);
int posix_job_begin(struct member *member, uint64_t deadline_ns);
/* For a job without a request. @self is @member, or NULL if another thread calls. */
int posix_job_postpone(const struct member *member, uint64_t deadline_ns, struct member *self);
/* Takes such a job out of SCHED_FIFO, or puts it back. Any thread may call. */
void posix_job_set_background(const struct member *member, bool in_background);
int posix_job_end(struct member *member);

int posix_token_acquire(struct member *member, struct token *token, uint64_t *waited_ns);
int posix_token_release(struct member *member, unsigned int gpu, const uint64_t *cost_ns);
int posix_engines_lock(struct member *member, struct engine_set set, uint64_t *waited_ns);
int posix_engines_unlock(struct member *member, struct engine_set set);
bool posix_engine_may_keep(struct member *member, unsigned int engine);
void posix_engine_rouse_successor(struct member *member, unsigned int engine);

#endif
