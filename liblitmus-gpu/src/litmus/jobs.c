// SPDX-License-Identifier: MIT
/* The litmus backend: tasks coming and going, their helpers, and their jobs. */
#include <linux/litmus_gpusync.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "litmus/backend.h"

#define __user
#include <litmus/ctrlpage.h>

#define SCHED_LITMUS 7

int litmus_open_object(const struct cluster_view *view, unsigned int id, unsigned int pinned_gpu)
{
	struct litmus_gpusync_config config = { (uint16_t)id,
						(uint16_t)cluster_local_gpu(view, pinned_gpu) };
	/* The domain's file names the object, so who may open that decides who may join. */
	union litmus_syscall_args args = { .od_open = { (uint32_t)view->domain->segment.fd,
							LITMUS_GPUSYNC_OBJ, view->index,
							&config } };
	struct gpusync_config core;
	int od;

	_Static_assert(sizeof(core) == sizeof(config.cluster), "the kernel checks each field");
	cluster_configure(&core, &view->domain->shared->platform, view->gpus);
	memcpy(&config.cluster, &core, sizeof(core));
	od = ioctl(control_fd_of(view), LRT_od_open, &args);
	if (od < 0)
		return fail_errno("cannot open the GPUs of cluster %u in the kernel", view->index);
	return od;
}

void litmus_close_object(const struct cluster_view *view, int od)
{
	ioctl(control_fd_of(view), LRT_od_close, (unsigned long)od);
}

int litmus_join(struct member *member)
{
	if (!member->cluster->gpus)
		return 0;
	/* The last task with this id may have died in a request, or as an owner. */
	store_relaxed(&member->slot->request, 0);
	for (unsigned int engine = 0; engine < MAX_ENGINES; engine++)
		board_clear_owner(member, engine);
	member->od = litmus_open_object(member->cluster, member->id, member->slot->task.gpu);
	return member->od < 0 ? member->od : 0;
}

void litmus_leave(struct member *member)
{
	if (member->od >= 0)
		litmus_close_object(member->cluster, member->od);
}

int litmus_add_helpers(struct member *member, const struct helpers *helpers)
{
	for (unsigned int i = 0; i < helpers->count; i++) {
		const struct helper *helper = &helpers->list[i];
		struct litmus_gpusync_helper which = {
			helper->tid, (uint16_t)cluster_local_gpu(member->cluster, helper->gpu)
		};

		/* A thread may have ended, and raising an interrupt thread needs CAP_SYS_NICE. */
		if (ioctl(control_fd_of(member->cluster), LRT_gpusync_helper_add, &which) &&
		    errno != ESRCH && errno != EPERM && errno != EEXIST)
			return fail_errno("cannot make thread %d a helper", helper->tid);
	}
	return 0;
}

/*
 * The library sleeps until each release itself, as on the posix backend, so that the end of the run
 * and signals reach a task between jobs. To the kernel, each job is therefore released early.
 *
 * The library keeps the budgets too. The kernel's would count busy waits for the GPU, and change
 * the deadline of a job that holds a token.
 */
static int admit_thread(const struct cluster_view *view, uint64_t period_ns, uint64_t deadline_ns)
{
	struct rt_task params = {
		.exec_cost = min_u64(period_ns, deadline_ns),
		.period = period_ns,
		.relative_deadline = deadline_ns,
		.cpu = domain_info(view->domain)->cpus[view->index * view->cpus],
		.priority = LITMUS_LOWEST_PRIORITY,
		.cls = RT_CLASS_SOFT,
		.budget_policy = NO_ENFORCEMENT,
		.release_policy = TASK_EARLY,
	};
	union litmus_syscall_args args = { .get_set_task_param = { gettid(), &params } };

	if (ioctl(control_fd_of(view), LRT_set_rt_task_param, &args) ||
	    sched_setscheduler(0, SCHED_LITMUS, &(struct sched_param){ 0 }))
		return -errno;
	return 0;
}

int litmus_ready(struct member *member)
{
	const struct lgpu_trace_task *task = &member->slot->task;

	if (task->release == LGPU_BEST_EFFORT ||
	    !admit_thread(member->cluster, task->period_ns, task->deadline_ns))
		return 0;
	return fail_errno("cannot become a LITMUS^RT task (%s)",
			  errno == EPERM ? "that needs CAP_SYS_NICE, or `ulimit -r` above 0" :
					   "the kernel's log says why");
}

int litmus_set_release(const struct member *member, uint64_t release_ns)
{
	/* An event-driven task can name any time, and the kernel takes none past 73 years. */
	release_ns = min_u64(release_ns, bit(61));
	if (ioctl(control_fd_of(member->cluster), LRT_gpusync_complete_job, &release_ns))
		return -errno;
	return 0;
}

int litmus_job_expect(struct member *member, uint64_t release_ns)
{
	if (member->slot->task.release != LGPU_BEST_EFFORT &&
	    litmus_set_release(member, release_ns))
		return fail_errno("cannot begin the next job: the task has left real-time mode");
	return 0;
}

/* With one endless job, whose deadline passed as the machine booted. */
int litmus_outrank_jobs(const struct member *member)
{
	return admit_thread(member->cluster, 1, 1) ?: litmus_set_release(member, 0);
}
