// SPDX-License-Identifier: MIT
/*
 * The litmus backend: tokens and engines. A request and its wait are one system call, so the events
 * that the posix backend writes as they happen are written afterwards, with the kernel's times.
 */
#include <linux/litmus_gpusync.h>
#include <string.h>
#include <sys/ioctl.h>

#include "litmus/backend.h"

/* A slot's request is this, or 1 + an engine in each half, or 0. */
#define TOKEN_REQUEST UINT32_MAX

static uint32_t engine_request(struct engine_set set)
{
	return (set.engine[0] + 1) << 16 | (set.engine[set.count - 1] + 1);
}

bool litmus_asks_for(const struct slot *slot, unsigned int engine)
{
	uint32_t request = load_relaxed(&slot->request);

	return request == TOKEN_REQUEST || request >> 16 == engine + 1 ||
	       (uint16_t)request == engine + 1;
}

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
	case EINTR:
		return err;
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

/* A task that has the program to ask sleeps in slices, between which its request stays queued. */
static int call_to_wait(const struct member *member, enum litmus_gpusync_ioctl command,
			struct litmus_gpusync_call *call, struct litmus_gpusync_request request)
{
	struct litmus_gpusync_request slice = request;
	int err;

	if (!member->interrupt.fn || !request.timeout_ns)
		return call_kernel(member, command, call, request);
	slice.timeout_ns = min_u64(request.timeout_ns, INTERRUPT_CHECK_NS);
	slice.flags = LITMUS_GPUSYNC_PAUSE;
	err = call_kernel(member, command, call, slice);
	/* An older kernel knows no pause. */
	return err == -EINVAL ? call_kernel(member, command, call, request) : err;
}

/* The call that undoes a grant. */
struct refund {
	enum litmus_gpusync_ioctl command;
	struct litmus_gpusync_request request;
};

/* The program has been told that its wait ends, so a grant that has come meanwhile goes back. */
static void withdraw(const struct member *member, struct refund refund)
{
	struct litmus_gpusync_call call;
	int err = call_kernel(member, LRT_gpusync_resume_wait, &call,
			      (struct litmus_gpusync_request){ 0 });

	trace_outcome(member, &call);
	if (err)
		return;
	call_kernel(member, refund.command, &call, refund.request);
	trace_outcome(member, &call);
}

/* Sees a request through whose first @call gave @err. That is left with the last one's reply. */
static int finish_wait(struct member *member, struct litmus_gpusync_call *call, int err,
		       struct refund refund, uint64_t *waited_ns)
{
	uint64_t since_ns = call->reply.waited_since_ns, slept_ns = trace_outcome(member, call);
	uint64_t until_ns = add_saturating(since_ns, member->timeout_ns);

	while (err == -EINPROGRESS) {
		err = interrupt_ask(&member->interrupt);
		if (err) {
			withdraw(member, refund);
		} else {
			struct litmus_gpusync_request rest = { sub_saturating(until_ns, now_ns()) };

			err = call_to_wait(member, LRT_gpusync_resume_wait, call, rest);
			trace_outcome(member, call);
		}
		slept_ns = now_ns() - since_ns;
	}
	store_relaxed(&member->slot->request, 0);
	*waited_ns += slept_ns;
	return err;
}

int litmus_token_acquire(struct member *member, struct token *token, uint64_t *waited_ns)
{
	const struct tracer *tracer = &member->tracer;
	struct refund refund = { LRT_gpusync_token_release, { .flags = LITMUS_GPUSYNC_UNUSED } };
	struct litmus_gpusync_call call;
	uint64_t since_ns;
	int err;

	store_relaxed(&member->slot->request, TOKEN_REQUEST);
	err = call_to_wait(member, LRT_gpusync_token_acquire, &call,
			   (struct litmus_gpusync_request){ member->timeout_ns });
	since_ns = call.reply.waited_since_ns;
	if (since_ns)
		trace_event(tracer, LGPU_EVENT_TOKEN_WAIT, since_ns, ABOUT_NOTHING, 0);
	if (since_ns && call.reply.donee != LITMUS_GPUSYNC_NONE)
		trace_event(tracer, LGPU_EVENT_DONATE, since_ns, about_task(call.reply.donee), 0);
	err = finish_wait(member, &call, err, refund, waited_ns);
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
	struct refund refund = { LRT_gpusync_engine_unlock, request_for(set, 0) };
	struct litmus_gpusync_call call;
	int err;

	store_relaxed(&member->slot->request, engine_request(set));
	err = call_to_wait(member, LRT_gpusync_engine_lock, &call,
			   request_for(set, member->timeout_ns));
	if (call.reply.waited_since_ns)
		trace_engines_at(member, LGPU_EVENT_ENGINE_WAIT, call.reply.waited_since_ns, set,
				 0);
	err = finish_wait(member, &call, err, refund, waited_ns);
	for (unsigned int i = 0; !err && i < set.count; i++)
		store_relaxed(&board_of(member, set.engine[i])->owner, member->id + 1);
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
	for (unsigned int i = 0; i < set.count; i++)
		board_clear_owner(member, set.engine[i]);
	err = call_kernel(member, LRT_gpusync_engine_unlock, &call, request_for(set, 0));
	trace_outcome(member, &call);
	return explained(err, "an engine");
}
