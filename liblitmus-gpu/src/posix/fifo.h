/* SPDX-License-Identifier: MIT */
/*
 * The SCHED_FIFO priorities that a domain uses, here called ranks. From the top:
 *
 *	top		a task between jobs, so that it starts its next one at once; and see ranks.h
 *	top - 1		helper threads that tasks wait for
 *	3 .. top - 2	one job each, in EDF order
 *	2		all later jobs, if those ranks run out
 *	1		the trace recorder
 *	0		not real-time
 */
#ifndef LGPU_FIFO_H
#define LGPU_FIFO_H

#include <sys/types.h>

#include "util.h"

/* Threaded interrupts, the GPU's among them, run at 50, and must preempt every task. */
#define MAX_TOP_RANK 49
#define MIN_TOP_RANK 8
#define LOWEST_JOB_RANK 3
#define OVERFLOW_RANK 2
#define RECORDER_RANK 1

static inline int helper_rank(int top_rank)
{
	return top_rank ? top_rank - 1 : 0;
}

static inline int highest_job_rank(int top_rank)
{
	return top_rank - 2;
}

static inline int top_rank_over(int highest_for_jobs)
{
	return highest_for_jobs + 2;
}

/* @tid 0 is the calling thread. Threads that it creates are not real-time. Returns -errno. */
int fifo_set_rank(pid_t tid, int rank);
/* The top rank that this process may use; 0, and lgpu_last_error() says why, if there is none. */
int fifo_probe(void);

#endif
