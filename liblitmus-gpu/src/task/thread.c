// SPDX-License-Identifier: MIT
/* What being a task changes about a thread, and putting it back. */
#include <sys/prctl.h>
#include <sys/resource.h>

#include "task/task.h"

int thread_save(struct thread_settings *settings)
{
	settings->policy = sched_getscheduler(0);
	settings->nice = getpriority(PRIO_PROCESS, 0);
	settings->timer_slack_ns = prctl(PR_GET_TIMERSLACK);
	if (settings->policy < 0 || sched_getparam(0, &settings->param) ||
	    sched_getaffinity(0, sizeof(settings->cpus), &settings->cpus))
		return fail_errno("cannot read the thread's scheduling");
	return 0;
}

static void *stay_behind(void *arg)
{
	struct rearguard *rearguard = arg;

	while (atomic_load(&rearguard->is_needed))
		futex_wait(&rearguard->is_needed, true, LGPU_FOREVER);
	return NULL;
}

/*
 * The last thread of a killed process frees its memory, some 100 ms per GiB. At the task's rank
 * that would keep the waiters off a cluster's only CPU, so none could notice the death. A thread
 * that sleeps on the same CPU, and is not real-time, ends after the task's and takes that work
 * over.
 */
static int post_rearguard(struct rearguard *rearguard)
{
	int err;

	atomic_store(&rearguard->is_needed, true);
	err = start_thread(&rearguard->thread, "lgpu-rearguard", stay_behind, rearguard);
	if (err)
		atomic_store(&rearguard->is_needed, false);
	return err;
}

static void relieve_rearguard(struct rearguard *rearguard, const cpu_set_t *cpus)
{
	if (!atomic_load(&rearguard->is_needed))
		return;
	/* Jobs may fill the cluster's CPU. */
	pthread_setaffinity_np(rearguard->thread, sizeof(*cpus), cpus);
	atomic_store(&rearguard->is_needed, false);
	futex_wake_all(&rearguard->is_needed);
	pthread_join(rearguard->thread, NULL);
}

/* Before any allocation, so that pinned memory comes from the cluster's NUMA node. */
int thread_enter_cluster(struct lgpu_task *task)
{
	const struct cluster_view *cluster = task->member.cluster;
	const uint32_t *numbers = &task->platform->info.cpus[cluster->index * cluster->cpus];
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	for (unsigned int i = 0; i < cluster->cpus; i++)
		CPU_SET(numbers[i], &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		return fail_errno("cannot run on the CPUs of cluster %u", cluster->index);
	if (cluster->cpus == 1 && cluster->top_rank && !task->member.on_litmus)
		return post_rearguard(&task->rearguard);
	return 0;
}

int thread_become_ready(const struct lgpu_task *task)
{
	int nice = task->member.slot->nice;

	/* To lower it takes a privilege. Without one it sets the task's share of the GPUs alone. */
	if (nice && setpriority(PRIO_PROCESS, 0, nice) && errno != EACCES && errno != EPERM)
		return fail_errno("cannot set nice to %d", nice);
	/* Outside SCHED_FIFO the kernel would otherwise be up to 50 us late with every release. */
	prctl(PR_SET_TIMERSLACK, 1);
	return 0;
}

void thread_leave_real_time(const struct thread_settings *settings)
{
	/* Only a privileged thread may clear SCHED_RESET_ON_FORK again. */
	if (sched_setscheduler(0, settings->policy, &settings->param))
		sched_setscheduler(0, settings->policy | SCHED_RESET_ON_FORK, &settings->param);
}

void thread_restore(struct lgpu_task *task)
{
	const struct thread_settings *settings = &task->before;

	thread_leave_real_time(settings);
	setpriority(PRIO_PROCESS, 0, settings->nice);
	prctl(PR_SET_TIMERSLACK, settings->timer_slack_ns);
	sched_setaffinity(0, sizeof(settings->cpus), &settings->cpus);
	relieve_rearguard(&task->rearguard, &settings->cpus);
}
