// SPDX-License-Identifier: GPL-2.0-only
/* GPUSync's ioctls: their arguments are copied and checked here. */
#include <linux/sched/task.h>
#include <linux/uaccess.h>

#include "../ctrl.h"
#include "../gpusync_hooks.h"
#include "host.h"

#define read_argument(to, from)                                                 \
	(copy_from_user(to, from, sizeof(*(to))) ?                              \
		 litmus_refuse(-EFAULT, "the call's argument cannot be read") : \
		 0)

static int refuse_stranger(void)
{
	return litmus_refuse(-ENOTCONN, "the thread is not a member of a GPUSync object");
}

struct lock_call {
	int (*perform)(struct gpusync_member *member, struct litmus_gpusync_call *call);
	bool may_wait;
	bool names_locks; /* the core checks their numbers */
	u32 flags; /* besides LITMUS_GPUSYNC_PAUSE, which any that may wait takes */
};

static const struct lock_call token_acquire = { gpusync_acquire, .may_wait = true };
static const struct lock_call token_release = { gpusync_release, .flags = LITMUS_GPUSYNC_UNUSED };
static const struct lock_call engine_lock = { gpusync_lock, .may_wait = true, .names_locks = true };
static const struct lock_call engine_unlock = { gpusync_unlock, .names_locks = true };
static const struct lock_call resume_wait = { gpusync_resume, .may_wait = true };

static bool fits(const struct litmus_gpusync_request *request, const struct lock_call *kind)
{
	u32 flags = kind->flags | (kind->may_wait ? LITMUS_GPUSYNC_PAUSE : 0);

	return !(request->flags & ~flags) && (kind->may_wait || !request->timeout_ns) &&
	       (kind->names_locks || !(request->locks[0] | request->locks[1]));
}

static int do_lock_call(const struct lock_call *kind, struct litmus_gpusync_call __user *arg)
{
	struct gpusync_member *member = gpusync_current_member();
	struct litmus_gpusync_call call;
	size_t nr_changes;
	int err = read_argument(&call.request, &arg->request);

	if (err)
		return err;
	if (!fits(&call.request, kind))
		return litmus_refuse(-EINVAL, "a field that this call does not use is not 0");
	if (!member)
		return refuse_stranger();
	err = gpusync_check_paused(member, kind == &resume_wait);
	if (err)
		return err;
	/* Now, so that a call whose outcome cannot be told has none. */
	if (clear_user(&arg->reply, sizeof(*arg) - sizeof(arg->request)))
		return litmus_refuse(-EFAULT, "the call's reply cannot be written");

	call.reply = (struct litmus_gpusync_reply){
		.gpu = GPUSYNC_NONE,
		.distance = GPUSYNC_NONE,
		.donee = GPUSYNC_NONE,
	};
	litmus_stamp(kind->may_wait ? LITMUS_TS_LOCK_START : LITMUS_TS_UNLOCK_START, current);
	err = kind->perform(member, &call);
	litmus_stamp(kind->may_wait ? LITMUS_TS_LOCK_END : LITMUS_TS_UNLOCK_END, current);

	nr_changes = min_t(size_t, call.reply.nr_changes, ARRAY_SIZE(call.changes));
	if (copy_to_user(&arg->reply, &call.reply, sizeof(call.reply)) ||
	    copy_to_user(arg->changes, call.changes, nr_changes * sizeof(*call.changes)))
		return litmus_refuse(-EFAULT,
				     "the call took place, but its reply has been unmapped");
	return err;
}

static int change_helpers(bool add, const void __user *arg)
{
	struct gpusync_member *member = gpusync_current_member();
	struct litmus_gpusync_helper which;
	int err = read_argument(&which, arg);

	if (err)
		return err;
	if (which.reserved)
		return litmus_refuse(-EINVAL, "the helper's reserved field is not 0");
	if (!member)
		return refuse_stranger();
	return add ? gpusync_helper_add(member, &which) : gpusync_helper_remove(member, &which);
}

static int get_priority(struct litmus_gpusync_priority __user *arg)
{
	struct litmus_gpusync_priority priority;
	struct litmus_task_info info;
	struct task_struct *p;
	int err = read_argument(&priority, arg);

	if (err)
		return err;
	p = find_get_task_by_vpid(priority.tid);
	if (!p)
		return litmus_refuse(-ESRCH, "there is no thread %d", priority.tid);
	litmus_task_info(p, &info);
	put_task_struct(p);

	rcu_read_lock();
	priority.source = pid_vnr(find_pid_ns(info.effective.pid, &init_pid_ns));
	rcu_read_unlock();
	priority.deadline_ns = info.effective.deadline;
	if (copy_to_user(arg, &priority, sizeof(priority)))
		return litmus_refuse(-EFAULT, "the call's reply cannot be written");
	return 0;
}

static int complete_job(const u64 __user *arg)
{
	u64 release_ns;
	int err = read_argument(&release_ns, arg);

	if (err)
		return err;
	if (release_ns > LITMUS_MAX_TIME_NS)
		return litmus_refuse(-EINVAL, "a release must not lie past %llu ns",
				     LITMUS_MAX_TIME_NS);
	return litmus_complete_job_at(release_ns);
}

long gpusync_ioctl(unsigned int cmd, unsigned long arg)
{
	struct litmus_gpusync_snapshot snapshot;
	struct litmus_gpusync_peek peek;
	void __user *user = (void __user *)arg;

	switch (cmd) {
	case LRT_gpusync_token_acquire:
		return do_lock_call(&token_acquire, user);
	case LRT_gpusync_token_release:
		return do_lock_call(&token_release, user);
	case LRT_gpusync_engine_lock:
		return do_lock_call(&engine_lock, user);
	case LRT_gpusync_engine_unlock:
		return do_lock_call(&engine_unlock, user);
	case LRT_gpusync_helper_add:
	case LRT_gpusync_helper_remove:
		return change_helpers(cmd == LRT_gpusync_helper_add, user);
	case LRT_gpusync_get_priority:
		return get_priority(user);
	case LRT_gpusync_snapshot:
		return read_argument(&snapshot, user) ?: gpusync_snapshot(&snapshot);
	case LRT_gpusync_complete_job:
		return complete_job(user);
	case LRT_gpusync_resume_wait:
		return do_lock_call(&resume_wait, user);
	case LRT_gpusync_peek:
		return read_argument(&peek, user) ?: gpusync_peek(&peek);
	default:
		return -ENOTTY;
	}
}
