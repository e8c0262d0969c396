// SPDX-License-Identifier: MIT
/* The records of the batch under way. */
#include <stdlib.h>

#include "model.h"

#define FIRST_EVENT_CAPACITY 1024

int output_init(struct output *output)
{
	output->jobs = malloc(JOB_CAPACITY * sizeof(*output->jobs));
	output->blocking_ns = malloc(JOB_CAPACITY * sizeof(*output->blocking_ns));
	return output->jobs && output->blocking_ns ? 0 : -ENOMEM;
}

void output_free(struct output *output)
{
	free(output->events);
	free(output->jobs);
	free(output->blocking_ns);
}

void output_job(struct sim *sim, struct task *task, enum lgpu_job_outcome outcome)
{
	struct output *output = &sim->output;

	task->job.outcome = (u8)outcome;
	output->jobs[output->job_count] = task->job;
	output->blocking_ns[output->job_count++] = task->blocking.total_ns;
	task->blocking.total_ns = 0;
}

static int grow_events(struct output *output)
{
	size_t capacity = 2 * output->event_capacity ?: FIRST_EVENT_CAPACITY;
	struct lgpu_trace_event *events = realloc(output->events, capacity * sizeof(*events));

	if (!events)
		return -ENOMEM;
	output->events = events;
	output->event_capacity = capacity;
	return 0;
}

struct lgpu_trace_event *output_event(struct sim *sim, const struct task *task,
				      enum lgpu_event_type type, u64 value)
{
	struct output *output = &sim->output;

	if (output->event_count == output->event_capacity && grow_events(output)) {
		sim->error = -ENOMEM;
		return NULL;
	}
	output->events[output->event_count] = (struct lgpu_trace_event){
		.time_ns = sim->now_ns,
		.value = value,
		.job = (u32)task->job.job,
		.task = task->id,
		.other = NONE,
		.cpu = (u16)task->cluster->cpu_numbers[task->cpu],
		.gpu = NONE,
		.engine = NONE,
		.type = (u8)type,
	};
	return &output->events[output->event_count++];
}
