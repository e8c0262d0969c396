// SPDX-License-Identifier: GPL-2.0-only
/*
 * /dev/litmus/ctrl, whose ioctls are LITMUS^RT's system calls. A call acts for the calling thread,
 * whoever opened the file, and checks that thread's rights itself. So anyone may open it.
 */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/timex.h>
#include <linux/uaccess.h>

#include "ctrl.h"
#include "gpusync_hooks.h"
#include "object.h"

/* A null address asks for nothing. */
static int put_optional(u64 value, u64 __user *to)
{
	if (to && put_user(value, to))
		return litmus_refuse(-EFAULT, "the call's reply cannot be written");
	return 0;
}

static int get_budget(lt_t __user *expended, lt_t __user *remaining)
{
	struct litmus_task_info info;
	lt_t budget = 0;

	if (litmus_task_info(current, &info))
		budget = READ_ONCE(current->litmus->params.exec_cost);
	return put_optional(info.job_runtime_ns, expended) ?:
		       put_optional(budget - min(budget, info.job_runtime_ns), remaining);
}

static long call_with_arguments(unsigned int cmd, const void __user *from)
{
	union litmus_syscall_args args;

	if (copy_from_user(&args, from, sizeof(args)))
		return litmus_refuse(-EFAULT, "the call's argument cannot be read");

	switch (cmd) {
	case LRT_set_rt_task_param:
		return litmus_set_params(args.get_set_task_param.pid,
					 args.get_set_task_param.param);
	case LRT_get_rt_task_param:
		return litmus_get_params(args.get_set_task_param.pid,
					 args.get_set_task_param.param);
	case LRT_od_open:
		return litmus_od_open(args.od_open.fd, args.od_open.obj_type, args.od_open.obj_id,
				      args.od_open.config);
	case LRT_get_current_budget:
		return get_budget(args.get_current_budget.expended,
				  args.get_current_budget.remaining);
	default:
		return litmus_refuse(-ENOSYS, "no plugin offers reservations");
	}
}

/* The caller adds the end of SYSCALL_OUT, if it wants one, by writing to a trace device. */
static int timed_call(int (*call)(unsigned long od), unsigned long od, enum litmus_stamp_id start,
		      enum litmus_stamp_id end)
{
	int err;

	litmus_stamp(LITMUS_TS_SYSCALL_IN_START, current);
	litmus_stamp(LITMUS_TS_SYSCALL_IN_END, current);
	litmus_stamp(start, current);
	err = call(od);
	litmus_stamp(end, current);
	litmus_stamp(LITMUS_TS_SYSCALL_OUT_START, current);
	return err;
}

static long ctrl_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	void __user *address = (void __user *)arg;

	switch (cmd) {
	case LRT_complete_job:
		return litmus_complete_job();
	case LRT_wait_for_job_release:
		return litmus_wait_for_job(arg);
	case LRT_litmus_lock:
		return timed_call(litmus_od_lock, arg, LITMUS_TS_LOCK_START, LITMUS_TS_LOCK_END);
	case LRT_litmus_unlock:
		return timed_call(litmus_od_unlock, arg, LITMUS_TS_UNLOCK_START,
				  LITMUS_TS_UNLOCK_END);
	case LRT_od_close:
		return litmus_od_close(arg);
	case LRT_wait_for_ts_release:
		return litmus_wait_for_release();
	case LRT_release_ts:
		return litmus_release_waiters(address);
	case LRT_null_call:
		return put_optional(get_cycles(), address);
	case LRT_set_rt_task_param:
	case LRT_get_rt_task_param:
	case LRT_reservation_create:
	case LRT_od_open:
	case LRT_get_current_budget:
		return call_with_arguments(cmd, address);
	default:
		return gpusync_ioctl(cmd, arg);
	}
}

static const struct file_operations ctrl_fops = {
	.mmap = litmus_ctrl_mmap,
	.unlocked_ioctl = ctrl_ioctl,
};

static struct miscdevice ctrl_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "litmus/ctrl",
	.fops = &ctrl_fops,
	.mode = 0666,
};
builtin_misc_device(ctrl_device);
