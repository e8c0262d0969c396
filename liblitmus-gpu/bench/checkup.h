/* SPDX-License-Identifier: MIT */
/*
 * Checks a posix domain of one cluster from the inside, for the tests and the benchmark that kill
 * its tasks. They are C++, and cannot include the library's own headers.
 */
#ifndef LGPU_CHECKUP_H
#define LGPU_CHECKUP_H

#include <litmus_gpu_domain.h>

#ifdef __cplusplus
extern "C" {
#endif

enum checkup_role { CHECKUP_BYSTANDER, CHECKUP_HOLDER, CHECKUP_WAITER, CHECKUP_DONOR };

/* These take no mutex, so they neither wait for a task nor clear up after one. */
enum checkup_role checkup_role_of(lgpu_domain *domain, int id);
bool checkup_is_in_job(lgpu_domain *domain, int id);
bool checkup_is_known_dead(lgpu_domain *domain, int id);
unsigned int checkup_deaths_in_mutex(lgpu_domain *domain);
/* The SCHED_FIFO priority above all jobs; 0 if the domain uses none. */
int checkup_top_rank(lgpu_domain *domain);
/* All that the tasks share, but for their traces. */
const void *checkup_memory(lgpu_domain *domain, size_t *bytes);

/*
 * Both return NULL, or what is wrong. The first checks the protocol's invariants, and that each
 * task's futex and its thread's priority agree with them. The second, once all tasks have ended,
 * checks too that nothing of any is left.
 */
const char *checkup_state(lgpu_domain *domain);
const char *checkup_leaks(lgpu_domain *domain);

#ifdef __cplusplus
}
#endif
#endif
