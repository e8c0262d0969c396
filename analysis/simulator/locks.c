// SPDX-License-Identifier: MIT
/* The simulator as a host of the protocol core: it makes the calls that the library makes. */
#include "model.h"

static void trace_priority(struct sim *sim, const struct task *caller, const struct task *task)
{
	struct lgpu_trace_event *event = trace(sim, caller, LGPU_EVENT_PRIORITY, task->effective);

	if (event)
		event->other = task->id;
}

static void wake(struct sim *sim, struct task *task)
{
	task->request.granted_ns = sim->now_ns;
	cpu_end_wait(sim, task, cpu_may_spin(sim, task, 0) ? 0 : sim->params.wakeup_ns);
}

/* Carries out the effects of an event of @caller's that gave @result. */
static void apply(struct sim *sim, const struct task *caller, int result)
{
	const struct gpusync *core = &caller->cluster->core;
	u32 id;

	if (result < 0)
		sim->error = -EPROTO;
	if (!gpusync_any_changed(core))
		return;
	gpusync_for_each_changed(core, id) {
		struct task *task = &sim->tasks[id];

		if (gpusync_effective(core, id) != task->effective) {
			cpu_set_effective(sim, task, gpusync_effective(core, id));
			trace_priority(sim, caller, task);
		}
		if (task->state == LOCK_WAIT && !gpusync_waits(core, id))
			wake(sim, task);
	}
	gpusync_changed_clear(core);
}

static void await_grant(struct sim *sim, struct task *task, int result)
{
	task->request.granted_ns = 0;
	task->since_ns = sim->now_ns;
	apply(sim, task, result);
	if (result == GPUSYNC_WAITING)
		cpu_leave(sim, task, LOCK_WAIT);
}

void locks_begin_job(struct sim *sim, struct task *task)
{
	apply(sim, task, gpusync_task_set_deadline(&task->cluster->core, task->id, task->priority));
}

static void trace_token(struct sim *sim, const struct task *task, enum lgpu_event_type type,
			u64 value)
{
	struct lgpu_trace_event *event = trace(sim, task, type, value);

	if (event)
		event->gpu = task->gpu;
}

void locks_request_token(struct sim *sim, struct task *task)
{
	const struct gpusync *core = &task->cluster->core;
	int result = gpusync_token_request(core, task->id);
	u32 donee = gpusync_donee_of(core, task->id);

	if (result == GPUSYNC_WAITING)
		trace(sim, task, LGPU_EVENT_TOKEN_WAIT, 0);
	if (donee != GPUSYNC_NONE) {
		struct lgpu_trace_event *event = trace(sim, task, LGPU_EVENT_DONATE, 0);

		if (event)
			event->other = (u16)donee;
	}
	await_grant(sim, task, result);
}

void locks_take_token(struct sim *sim, struct task *task)
{
	const struct gpusync *core = &task->cluster->core;
	u32 distance = gpusync_distance_of(core, task->id);
	u64 charged_ns = gpusync_charged_ns(core, task->id);
	struct lgpu_trace_job *job = &task->job;

	task->gpu = task->cluster->domain_gpu[gpusync_gpu_of(core, task->id)];
	job->gpu = task->gpu;
	job->tokens += job->tokens < UINT16_MAX;
	job->distance = distance == GPUSYNC_NONE ? NO_DISTANCE : (u8)distance;
	/* Without a sample the core charges 1 to 4 ns, only to rank the distances. */
	job->predicted_hold_ns = charged_ns > GPUSYNC_DISTANCES ? charged_ns : 0;
	job->token_wait_ns += sim->now_ns - task->since_ns;
	trace_token(sim, task, LGPU_EVENT_TOKEN_GRANT, task->request.granted_ns);
}

void locks_release_token(struct sim *sim, struct task *task)
{
	task->job.actual_hold_ns = task->hold_ns;
	task->state_gpu = task->gpu;
	trace_token(sim, task, LGPU_EVENT_TOKEN_RELEASE, 0);
	apply(sim, task, gpusync_token_release(&task->cluster->core, task->id, task->hold_ns));
}

static void trace_engines(struct sim *sim, const struct task *task, enum lgpu_event_type type,
			  const u16 *engines, u32 count, u64 value)
{
	for (u32 i = 0; i < count; i++) {
		struct lgpu_trace_event *event = trace(sim, task, type, value);

		if (!event)
			return;
		event->engine = engines[i];
	}
}

void locks_request_engines(struct sim *sim, struct task *task)
{
	const struct gpusync *core = &task->cluster->core;
	const u16 *wanted = task->operation.engines;
	struct request *request = &task->request;
	int result;

	request->count = task->operation.engine_count;
	request->engines[0] = wanted[0];
	request->engines[1] = wanted[1];
	if (request->count == 2 && sim->domain->two_locks == LGPU_LOCKS_NESTED) {
		u32 outer = !gpusync_lock_precedes(core, wanted[0], wanted[1]);

		request->count = 1;
		request->engines[0] = wanted[outer ^ request->locked];
	}
	if (request->count == 1)
		result = gpusync_engine_request(core, task->id, request->engines[0]);
	else
		result = gpusync_engine_request_group(core, task->id, wanted[0], wanted[1]);
	if (result == GPUSYNC_WAITING)
		trace_engines(sim, task, LGPU_EVENT_ENGINE_WAIT, request->engines, request->count,
			      0);
	await_grant(sim, task, result);
	if (result == GPUSYNC_WAITING && sim->domain->flags & LGPU_DOMAIN_PIPELINE)
		for (u32 i = 0; i < request->count; i++)
			pipeline_note_waiter(sim, request->engines[i]);
}

/* Returns whether it now has all the engines of its operation. */
bool locks_take_engines(struct sim *sim, struct task *task)
{
	struct request *request = &task->request;

	task->job.engine_wait_ns += sim->now_ns - task->since_ns;
	trace_engines(sim, task, LGPU_EVENT_ENGINE_GRANT, request->engines, request->count,
		      request->granted_ns);
	request->locked += request->count;
	return request->locked == task->operation.engine_count;
}

void locks_release_engines(struct sim *sim, struct task *task)
{
	const struct operation *operation = &task->operation;

	task->request.locked = 0;
	trace_engines(sim, task, LGPU_EVENT_ENGINE_RELEASE, operation->engines,
		      operation->engine_count, 0);
	apply(sim, task, gpusync_engine_release_all(&task->cluster->core, task->id));
}
