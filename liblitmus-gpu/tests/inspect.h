/* SPDX-License-Identifier: MIT */
/* A look inside a domain for the tests, which are C++ and cannot include the library's own headers.
 */
#ifndef LGPU_INSPECT_H
#define LGPU_INSPECT_H

#include <litmus_gpu_domain.h>

#ifdef __cplusplus
extern "C" {
#endif

struct inspected_task {
	bool waits;
	int effective; /* the task at whose priority it runs */
	int owns[2]; /* engines, or -1 */
	int helper_tid;
};

struct inspected_task inspect_task(lgpu_domain *domain, int id);
/* NULL if the protocol's invariants hold and the ranks are in EDF order, in every cluster. */
const char *inspect_invariants(lgpu_domain *domain);
/* The deadline at which LITMUS^RT schedules a thread (0: the caller); 0 if it does not. */
uint64_t inspect_deadline_ns(int tid);
/* The first thread that serves that device's interrupts, or 0. */
int inspect_interrupt_thread(const char *pci_address);

/* Takes cluster 0's mutex, as a task that is then stopped or killed would have. */
void inspect_lock(lgpu_domain *domain);
void inspect_unlock(lgpu_domain *domain);
/* Under that mutex: the first half of a token release, with or without its commit. */
void inspect_begin_release(lgpu_domain *domain, int id, bool commit);

/* Whether the buckets of GPU 0 count a task of that nice value as asking for a token or holding
 * one. */
bool inspect_share_is_inside(lgpu_domain *domain, int nice);
/* Takes their mutex and leaves a step half done, as a task that is then stopped or killed might. */
void inspect_share_begin_step(lgpu_domain *domain);

/* What the fast modes share: an engine's tail, and when a task's next request is due on GPU 0. */
uint32_t inspect_swap_tail(lgpu_domain *domain, unsigned int engine, uint32_t tail);
uint64_t inspect_due_ns(lgpu_domain *domain, int id, enum lgpu_engine engine);
void inspect_post(lgpu_domain *domain, int id, enum lgpu_engine engine, uint64_t due_ns);

/*
 * Feeds random jobs to the rank table of a cluster of @seed % 32 CPUs. Returns ranks changed per
 * job, or -1 if the order broke or a change went unreported.
 */
double inspect_rank_churn(unsigned int tasks, unsigned int seed, bool with_waits);

#ifdef __cplusplus
}
#endif
#endif
