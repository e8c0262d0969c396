/* SPDX-License-Identifier: MIT */
/* Work in flight, as the trace and the job's record see it, and waiting for its end. */
#ifndef LGPU_SPAN_H
#define LGPU_SPAN_H

#include "task/task.h"

struct span {
	struct engine_set set;
	unsigned int gpus[2];
	enum lgpu_work purpose;
	uint64_t since_ns;
	uint64_t finished_ns; /* set at its end */
	bool was_running; /* when the task first looked: otherwise it may have ended much earlier */
};

static inline struct span span_of(const struct lgpu_task *task, const struct work *work,
				  enum lgpu_work purpose)
{
	return (struct span){ work_engines(task->platform, work),
			      { work->gpu, work->from_gpu },
			      purpose };
}

/* Of work that the program itself queues on the engine that it holds. */
struct span held_span(const struct lgpu_task *task, uint64_t since_ns);

void span_begin(const struct lgpu_task *task, struct span *span, size_t bytes);
/* Of work that has ended or was never submitted, and for which the thread has not slept. */
void span_end(struct lgpu_task *task, struct span *span);
/*
 * Waits for the queue's oldest work, ends the span, gives the work's result in *@result and returns
 * true. If it sees *@word at zero before it has to sleep, it returns false. @word may be NULL.
 */
bool span_wait_while(struct lgpu_task *task, struct span *span, const _Atomic uint32_t *word,
		     int *result);

static inline int span_wait(struct lgpu_task *task, struct span *span)
{
	int result = 0;

	span_wait_while(task, span, NULL, &result);
	return result;
}

#endif
