// SPDX-License-Identifier: MIT
#include "task/span.h"

static void trace_span(const struct lgpu_task *task, const struct span *span,
		       enum lgpu_event_type type, uint64_t time_ns, uint64_t bytes)
{
	for (unsigned int i = 0; i < span->set.count; i++) {
		struct subject subject = about(span->gpus[i], span->set.engine[i]);

		subject.work = (uint8_t)span->purpose;
		trace_event(&task->member.tracer, type, time_ns, subject, bytes);
	}
}

static uint64_t *total_of(struct lgpu_trace_job *job, enum lgpu_work purpose)
{
	switch (purpose) {
	case LGPU_WORK_COPY_IN:
		return &job->copy_in_ns;
	case LGPU_WORK_COPY_OUT:
		return &job->copy_out_ns;
	case LGPU_WORK_MIGRATION:
		return &job->migration_ns;
	default:
		return &job->execute_ns;
	}
}

void span_begin(const struct lgpu_task *task, struct span *span, size_t bytes)
{
	span->since_ns = now_ns();
	span->finished_ns = 0;
	span->was_running = false;
	trace_span(task, span, LGPU_EVENT_SUBMIT, span->since_ns, bytes);
}

/* The thread was busy until @awake_ns, and has seen the end at @time_ns. */
static void account(struct lgpu_task *task, struct span *span, uint64_t awake_ns, uint64_t time_ns)
{
	/* The device may know that the work ended before this thread got a CPU again. */
	if (span->finished_ns <= span->since_ns)
		span->finished_ns = time_ns;
	task->member.busy_wait_ns += awake_ns - span->since_ns;
	task->gpu_ns += span->finished_ns - span->since_ns;
	*total_of(&task->job, span->purpose) += time_ns - span->since_ns;
	trace_span(task, span, LGPU_EVENT_COMPLETE, time_ns, 0);
	if (unlikely(time_ns >= task->share.renew_ns))
		share_renew(task);
}

void span_end(struct lgpu_task *task, struct span *span)
{
	uint64_t time_ns = now_ns();

	account(task, span, time_ns, time_ns);
}

bool span_wait_while(struct lgpu_task *task, struct span *span, const _Atomic uint32_t *word,
		     int *result)
{
	const struct member *member = &task->member;
	uint64_t awake_ns, time_ns;

	for (;; cpu_relax()) {
		int polled;

		if (word && !load_relaxed(word))
			return false;
		awake_ns = now_ns();
		if (!backend_may_spin(member, awake_ns - span->since_ns))
			break;
		polled = task->ops->poll(task->queue);
		if (polled != -EAGAIN) {
			*result = polled;
			span_end(task, span);
			return true;
		}
		span->was_running = true;
	}
	trace_event(&member->tracer, LGPU_EVENT_SUSPEND, awake_ns, ABOUT_NOTHING, 0);
	span->was_running = true;
	*result = task->ops->sleep(task->queue, &span->finished_ns);
	time_ns = now_ns();
	trace_event(&member->tracer, LGPU_EVENT_RESUME, time_ns, ABOUT_NOTHING, 0);
	account(task, span, awake_ns, time_ns);
	return true;
}
