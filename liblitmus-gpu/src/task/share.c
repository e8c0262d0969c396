// SPDX-License-Identifier: MIT
/* A best-effort task's share of the GPUs. */
#include "task/task.h"

int lgpu_task_set_nice(lgpu_task *task, int nice)
{
	int err = check_thread(task);

	if (err)
		return err;
	if (nice < -20 || nice > 19 || !is_best_effort(task))
		return fail(EINVAL, "nice is -20 to 19, and for best-effort tasks only");
	task->member.nice = nice;
	return 0;
}
