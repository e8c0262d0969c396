// SPDX-License-Identifier: GPL-2.0-only
/* Asking for tokens and engines, waiting for them, and giving them back. */
#include <linux/hrtimer.h>
#include <linux/sched/signal.h>

#include "host.h"

static int errno_of(int result)
{
	switch (result) {
	case GPUSYNC_ERR_NO_TOKEN:
	case GPUSYNC_ERR_NOT_OWNER:
		return -ENOLCK;
	case GPUSYNC_ERR_HAS_REQUEST:
	case GPUSYNC_ERR_HOLDS_ENGINE:
	case GPUSYNC_ERR_LOCK_ORDER:
		return -EDEADLK;
	default:
		return -EINVAL;
	}
}

/* Begins a call: takes the object's lock, and acts on what the scheduler has noted meanwhile. */
static const struct gpusync *begin(struct gpusync_member *member, struct litmus_gpusync_call *call)
{
	gpusync_begin_step(member->object);
	if (atomic_read(&thread_of(member)->events))
		gpusync_catch_up(member, call);
	return &member->object->core;
}

/* Ends a call that does not wait, given the core's @result. */
static int end(struct gpusync_member *member, struct litmus_gpusync_call *call, int result)
{
	gpusync_settle(member, call, 0);
	gpusync_end_step(member->object);
	return result < 0 ? litmus_refuse(errno_of(result), "%s", gpusync_strerror(result)) : 0;
}

/* Such a sleep is no part of a hold's cost, and its end starts no sporadic job. */
static void set_in_lock_wait(struct gpusync_thread *thread, bool waits)
{
	litmus_stamp(waits ? LITMUS_TS_LOCK_SUSPEND : LITMUS_TS_LOCK_RESUME, current);
	WRITE_ONCE(thread->in_lock_wait, waits);
	WRITE_ONCE(current->litmus->keep_job, waits);
}

/*
 * Returns 0 after a grant or a cancellation, or else why the caller stops waiting. Preemption is
 * disabled on entry and enabled on return. It stays off until the caller sleeps, as the member that
 * now has the caller's priority could otherwise leave it runnable, and so take two CPUs.
 */
static int sleep_for_grant(struct gpusync_member *member, ktime_t until, unsigned int state)
{
	struct hrtimer_sleeper timeout;
	int err = 0;

	hrtimer_init_sleeper_on_stack(&timeout, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_HARD);
	hrtimer_set_expires(&timeout.timer, until);
	if (until != KTIME_MAX)
		hrtimer_sleeper_start_expires(&timeout, HRTIMER_MODE_ABS_HARD);

	while (!err) {
		set_current_state(state | TASK_FREEZABLE);
		/* Pairs with the release in end_wait(). */
		if (smp_load_acquire(&member->wait_result) != -EINPROGRESS)
			break;
		if (signal_pending_state(state, current))
			err = -EINTR;
		else if (!READ_ONCE(timeout.task))
			err = -ETIMEDOUT;
		else
			schedule_preempt_disabled();
	}
	__set_current_state(TASK_RUNNING);
	preempt_enable();

	hrtimer_cancel(&timeout.timer);
	destroy_hrtimer_on_stack(&timeout.timer);
	return err;
}

/* Ends a call by waiting from @now_ns on. A grant that comes before the withdrawal wins. */
static int end_with_wait(struct gpusync_member *member, struct litmus_gpusync_call *call,
			 enum gpusync_wait kind, u64 now_ns)
{
	struct gpusync_thread *thread = thread_of(member);
	struct gpusync_object *object = member->object;
	u64 timeout_ns = min_t(u64, call->request.timeout_ns, KTIME_MAX);
	bool may_pause = call->request.flags & LITMUS_GPUSYNC_PAUSE;
	int err = -ETIMEDOUT, result;

	call->reply.waited_since_ns = now_ns;
	call->reply.donee = gpusync_donee_of(&object->core, member->id);
	if (timeout_ns) {
		set_in_lock_wait(thread, true);
		preempt_disable();
		gpusync_end_step(object);
		err = sleep_for_grant(member, ktime_add_safe(now_ns, timeout_ns),
				      may_pause ? TASK_INTERRUPTIBLE : TASK_KILLABLE);
		set_in_lock_wait(thread, false);
		if (err)
			gpusync_begin_step(object);
	}
	if (err && !may_pause) {
		gpusync_abort(member, err);
		gpusync_settle(member, call, 0);
	}
	result = member->wait_result;
	if (err)
		gpusync_end_step(object);
	member->paused = result == -EINPROGRESS ? kind : GPUSYNC_NO_WAIT;
	call->reply.granted_ns = result ? 0 : member->granted_ns;
	return result;
}

/* Ends a call whose request has joined a queue. */
static int end_in_queue(struct gpusync_member *member, struct litmus_gpusync_call *call,
			enum gpusync_wait kind)
{
	u64 now_ns = ktime_get_ns();

	member->wait_result = -EINPROGRESS;
	list_add_tail(&member->wait_link, &member->object->waiters);
	gpusync_settle(member, call, now_ns);
	return end_with_wait(member, call, kind, now_ns);
}

/* Gives 0, as the call that has got the token does. */
static int begin_hold(struct gpusync_member *member, struct litmus_gpusync_call *call)
{
	call->reply.gpu = member->token.gpu;
	call->reply.distance = member->token.distance;
	call->reply.cost_ns = member->token.predicted_ns;
	thread_of(member)->cost_at_grant_ns = gpusync_cost_ns();
	return 0;
}

/* Until it resumes, a thread does not know whether it has the lock, so it may do nothing else. */
int gpusync_check_paused(const struct gpusync_member *member, bool resumes)
{
	if (member->paused && !resumes)
		return litmus_refuse(-EDEADLK, "the thread must resume its paused wait first");
	if (!member->paused && resumes)
		return litmus_refuse(-ENOLCK, "the thread has no paused wait");
	return 0;
}

int gpusync_resume(struct gpusync_member *member, struct litmus_gpusync_call *call)
{
	enum gpusync_wait kind = member->paused;
	int err;

	begin(member, call);
	err = end_with_wait(member, call, kind, ktime_get_ns());
	return err || kind != GPUSYNC_TOKEN_WAIT ? err : begin_hold(member, call);
}

int gpusync_acquire(struct gpusync_member *member, struct litmus_gpusync_call *call)
{
	struct gpusync_object *object = member->object;
	const struct gpusync *gs = begin(member, call);
	int err;

	if (member->has_request)
		return end(member, call, GPUSYNC_ERR_HAS_REQUEST);

	object->nr_requests++;
	/* The base is read under rq->lock, so the hook sees this for any job that is later. */
	WRITE_ONCE(member->has_request, true);
	if (!gpusync_adopt_job(member)) {
		end(member, call, GPUSYNC_OK);
		return litmus_refuse(-EXDEV, "tasks of another cluster are using these GPUs");
	}

	gpusync_note(member, LITMUS_EV_TOKEN_REQUEST, member->pinned_gpu, 0);
	if (gpusync_token_request(gs, member->id) == GPUSYNC_WAITING)
		err = end_in_queue(member, call, GPUSYNC_TOKEN_WAIT);
	else
		err = end(member, call, GPUSYNC_OK);
	return err ?: begin_hold(member, call);
}

int gpusync_release(struct gpusync_member *member, struct litmus_gpusync_call *call)
{
	u64 cost_ns = gpusync_cost_ns() - thread_of(member)->cost_at_grant_ns;
	bool unused = call->request.flags & LITMUS_GPUSYNC_UNUSED;
	const struct gpusync *gs = begin(member, call);
	u32 last_gpu = gpusync_last_gpu(gs, member->id);
	int result = gpusync_token_release(gs, member->id, unused ? GPUSYNC_NO_SAMPLE : cost_ns);

	if (!result && unused)
		gpusync_task_set_last_gpu(gs, member->id, last_gpu);
	if (!result)
		call->reply.cost_ns = cost_ns;
	return end(member, call, result);
}

int gpusync_lock(struct gpusync_member *member, struct litmus_gpusync_call *call)
{
	const struct gpusync *gs = begin(member, call);
	const u16 *locks = call->request.locks;
	int result;

	if (locks[1] == GPUSYNC_NONE)
		result = gpusync_engine_request(gs, member->id, locks[0]);
	else
		result = gpusync_engine_request_group(gs, member->id, locks[0], locks[1]);
	if (result >= 0)
		gpusync_note(member, LITMUS_EV_ENGINE_REQUEST, locks[0], locks[1]);
	if (result == GPUSYNC_WAITING)
		return end_in_queue(member, call, GPUSYNC_ENGINE_WAIT);
	return end(member, call, result);
}

int gpusync_unlock(struct gpusync_member *member, struct litmus_gpusync_call *call)
{
	const struct gpusync *gs = begin(member, call);
	const u16 *locks = call->request.locks;
	int result;

	if (locks[1] == GPUSYNC_NONE)
		result = gpusync_engine_release(gs, member->id, locks[0]);
	else if (locks[0] == locks[1])
		result = GPUSYNC_ERR_SAME_LOCK;
	else if (gpusync_owns(gs, member->id, locks[0]) && gpusync_owns(gs, member->id, locks[1]))
		result = gpusync_engine_release_all(gs, member->id);
	else
		result = GPUSYNC_ERR_NOT_OWNER;
	return end(member, call, result);
}
