/* SPDX-License-Identifier: MIT */
/* What kill_test.cpp needs of the library's insides. The linker wraps some calls for this. */
#ifndef LGPU_STEPPING_H
#define LGPU_STEPPING_H

#include <litmus_gpu_domain.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Makes this process take the same path each time: its clocks advance only by being read, and what
 * the library allocates does not come from the heap that the process has inherited.
 */
void stepping_make_repeatable(void);

/* While they are held, this process's waiters sleep on, whatever their futexes and timers say. */
void stepping_hold_waiters(bool hold);
unsigned int stepping_held_waiters(void);

/* New domains then have four ranks for jobs, as under the lowest `ulimit -r` that will do. */
void stepping_make_ranks_scarce(bool scarce);

/* What another process checks before it joins the domain. */
int stepping_check_as_newcomer(lgpu_domain *domain);

/* The two locks of a migration from GPU 0 to the token's, without the copy. */
int stepping_lock_migration(lgpu_task *task);
int stepping_unlock_migration(lgpu_task *task);

/* What an overrun does under LGPU_OVERRUN_POSTPONE: the job's deadline moves by a day. */
int stepping_postpone(lgpu_task *task);
/* What the litmus backend does in shared memory for a job's beginning and its end. */
int stepping_count_a_job(lgpu_task *task);
/* As if it had ended its hold and its job while a stopped task kept the state mutex. */
int stepping_abandon_all(lgpu_task *task);

#ifdef __cplusplus
}
#endif
#endif
