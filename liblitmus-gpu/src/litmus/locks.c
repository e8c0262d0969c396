// SPDX-License-Identifier: MIT
/*
 * The litmus backend: tokens and engines. A request and its wait are one system call, so the events
 * that the posix backend writes as they happen are written afterwards, with the kernel's times.
 */
#include <linux/litmus_gpusync.h>
#include <string.h>
#include <sys/ioctl.h>

#include "litmus/backend.h"

static int call_kernel(const struct member *member, enum litmus_gpusync_ioctl command,
		       struct litmus_gpusync_call *call, struct litmus_gpusync_request request)
{
	call->request = request;
	call->reply = (struct litmus_gpusync_reply){ 0 };
	return ioctl(control_fd_of(member->cluster), command, call) ? -errno : 0;
}

static int explained(int err, const char *what)
{
	switch (-err) {
	case 0:
		return 0;
	case ETIMEDOUT:
		return fail(ETIMEDOUT, "the wait for %s has timed out", what);
	case ECANCELED:
	case ENOLCK:
		return fail(ECANCELED,
			    "the kernel has taken the task's locks, as it left real-time mode");
	default:
		return fail(-err, "the kernel has refused a call for %s (%s); its log says why",
			    what, strerror(-err));
	}
}

/* Writes the changes from number @first on that happened by @until_ns, and returns the next. */
static unsigned int trace_changes(const struct member *member,
				  const struct litmus_gpusync_call *call, unsigned int first,
				  uint64_t until_ns)
{
	unsigned int count =
		(unsigned int)min_u64(call->reply.nr_changes, ARRAY_SIZE(call->changes));

	for (; first < count && call->changes[first].time_ns <= until_ns; first++)
		trace_event(&member->tracer, LGPU_EVENT_PRIORITY, call->changes[first].time_ns,
			    about_task(call->changes[first].member), call->changes[first].source);
	return first;
}

/* Writes what the call did, from after its WAIT events. Returns for how long it slept. */
static uint64_t trace_outcome(const struct member *member, const struct litmus_gpusync_call *call)
{
	uint64_t since_ns = call->reply.waited_since_ns;
	bool slept = since_ns && call->request.timeout_ns;
	uint64_t until_ns = slept ? now_ns() : since_ns;
	unsigned int next = trace_changes(member, call, 0, since_ns);

	if (slept)
		trace_event(&member->tracer, LGPU_EVENT_SUSPEND, since_ns, ABOUT_NOTHING, 0);
	trace_changes(member, call, next, LGPU_FOREVER);
	if (slept)
		trace_event(&member->tracer, LGPU_EVENT_RESUME, until_ns, ABOUT_NOTHING, 0);
	if (unlikely(call->reply.nr_changes > ARRAY_SIZE(call->changes)))
		trace_lost(&member->tracer, call->reply.nr_changes - ARRAY_SIZE(call->changes));
	return until_ns - since_ns;
}

int litmus_token_acquire(struct member *member, struct token *token, uint64_t *waited_ns)
{
	const struct tracer *tracer = &member->tracer;
	struct litmus_gpusync_call call;
	int err = call_kernel(member, LRT_gpusync_token_acquire, &call,
			      (struct litmus_gpusync_request){ member->timeout_ns });
	uint64_t since_ns = call.reply.waited_since_ns;

	if (since_ns)
		trace_event(tracer, LGPU_EVENT_TOKEN_WAIT, since_ns, ABOUT_NOTHING, 0);
	if (since_ns && call.reply.donee != LITMUS_GPUSYNC_NONE)
		trace_event(tracer, LGPU_EVENT_DONATE, since_ns, about_task(call.reply.donee), 0);
	*waited_ns += trace_outcome(member, &call);
	if (err && since_ns)
		trace_event(tracer, LGPU_EVENT_TOKEN_ABORT, now_ns(), ABOUT_NOTHING, 0);
	if (err)
		return explained(err, "a token");

	*token = (struct token){
		.gpu = member->cluster->domain_gpu[call.reply.gpu],
		.distance = call.reply.distance == LITMUS_GPUSYNC_NONE ? NO_DISTANCE :
									 call.reply.distance,
		.predicted_ns = call.reply.cost_ns,
	};
	trace_event(tracer, LGPU_EVENT_TOKEN_GRANT, trace_now_ns(tracer),
		    about(token->gpu, LGPU_TRACE_NONE), call.reply.granted_ns);
	return 0;
}

int litmus_token_release(struct member *member, unsigned int gpu, uint64_t *cost_ns)
{
	struct litmus_gpusync_request request = { .flags = cost_ns ? 0 : LITMUS_GPUSYNC_UNUSED };
	struct litmus_gpusync_call call;
	int err;

	trace_event(&member->tracer, LGPU_EVENT_TOKEN_RELEASE, trace_now_ns(&member->tracer),
		    about(gpu, LGPU_TRACE_NONE), 0);
	err = call_kernel(member, LRT_gpusync_token_release, &call, request);
	trace_outcome(member, &call);
	if (cost_ns)
		*cost_ns = call.reply.cost_ns;
	return explained(err, "a token");
}

static struct litmus_gpusync_request request_for(struct engine_set set, uint64_t timeout_ns)
{
	return (struct litmus_gpusync_request){
		timeout_ns,
		{ (uint16_t)set.engine[0],
		  set.count == 2 ? (uint16_t)set.engine[1] : LITMUS_GPUSYNC_NONE },
	};
}

/* One lock, or a group of two. */
static int request_engines(struct member *member, struct engine_set set, uint64_t *waited_ns)
{
	struct litmus_gpusync_call call;
	int err = call_kernel(member, LRT_gpusync_engine_lock, &call,
			      request_for(set, member->timeout_ns));

	if (call.reply.waited_since_ns)
		trace_engines_at(member, LGPU_EVENT_ENGINE_WAIT, call.reply.waited_since_ns, set,
				 0);
	*waited_ns += trace_outcome(member, &call);
	if (!err)
		trace_engines(member, LGPU_EVENT_ENGINE_GRANT, set, call.reply.granted_ns);
	else if (call.reply.waited_since_ns)
		trace_engines(member, LGPU_EVENT_ENGINE_ABORT, set, 0);
	return explained(err, "an engine");
}

int litmus_engines_lock(struct member *member, struct engine_set set, uint64_t *waited_ns)
{
	struct engine_set outer, inner;
	int err;

	if (!split_nested(member, set, &outer, &inner))
		return request_engines(member, set, waited_ns);
	err = request_engines(member, outer, waited_ns);
	if (err)
		return err;
	err = request_engines(member, inner, waited_ns);
	if (err)
		litmus_engines_unlock(member, outer);
	return err;
}

int litmus_engines_unlock(struct member *member, struct engine_set set)
{
	struct litmus_gpusync_call call;
	int err;

	/* First, so that in the trace no two owners overlap. */
	trace_engines(member, LGPU_EVENT_ENGINE_RELEASE, set, 0);
	err = call_kernel(member, LRT_gpusync_engine_unlock, &call, request_for(set, 0));
	trace_outcome(member, &call);
	return explained(err, "an engine");
}
