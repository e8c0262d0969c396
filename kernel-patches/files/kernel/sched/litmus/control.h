/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the scheduler offers to /proc/litmus and /dev/litmus/ctrl. Unless noted, call these in
 * process context with no spinlock held. They log the cause of a refusal themselves.
 */
#ifndef _KERNEL_SCHED_LITMUS_CONTROL_H
#define _KERNEL_SCHED_LITMUS_CONTROL_H

#include <linux/cpumask.h>
#include <linux/mutex.h>

#include "litmus.h"

enum litmus_plugin {
	LITMUS_PLUGIN_LINUX,
	LITMUS_PLUGIN_GSN_EDF,
	LITMUS_PLUGIN_PSN_EDF,
	LITMUS_PLUGIN_C_EDF,
	LITMUS_NR_PLUGINS,
};

/**
 * struct litmus_cluster_size - how C-EDF groups the CPUs; all zeros is a single cluster
 * @cache_level: 1 to 3: those that share the cache leaf of this index
 * @cpus: otherwise, unless 0: runs of this many online CPUs
 */
struct litmus_cluster_size {
	unsigned int cache_level;
	unsigned int cpus;
};

/* Keeps the plugin and its domains from changing. Ranks above cpus_read_lock(). */
extern struct mutex litmus_plugin_mutex;

/*
 * Under litmus_plugin_mutex. Returns -EBUSY, having changed nothing, while a task is in policy 7.
 * After any other failure, such as -EINVAL for unequal clusters, the plugin is Linux.
 */
int litmus_activate(enum litmus_plugin plugin, struct litmus_cluster_size size);

/* Under litmus_plugin_mutex. There are no domains under the plugin Linux. */
unsigned int litmus_nr_domains(void);
const struct cpumask *litmus_domain_cpus(unsigned int domain);

/* Any context. The plugin cannot change while a task is in policy 7. */
enum litmus_plugin litmus_active_plugin(void);
unsigned int litmus_nr_tasks(void);

/*
 * The next three end jobs of the current task, and return 0 when the last new one runs, or -EINVAL
 * outside policy 7. Only a fatal signal or leaving the policy cuts the wait short.
 */
int litmus_complete_job(void);
/* Ends jobs until the job's number, in 32 bits, is at least @number. */
int litmus_wait_for_job(u32 number);
/* For a synchronous release: even a TASK_EARLY task waits until @release. */
int litmus_complete_job_until(lt_t release);

/* CPU time that @p's job has used. Under @p's rq->lock, where the scheduler writes traces. */
static inline u64 litmus_job_runtime(const struct task_struct *p)
{
	return p->se.sum_exec_runtime - p->litmus->job.runtime_base;
}

/*
 * Sets the current task's control page and describes its job there, if it has one. The scheduler
 * no longer touches the former page once this returns. NULL detaches.
 */
void litmus_set_control_page(struct control_page *page);

/* The other way round: the scheduler calls these of the control device. */

/* The current task, of any policy, execs. May sleep. */
void litmus_ctrl_exec(void);
/* @lt is being freed, and its control page may be set. Any context. */
void litmus_ctrl_free(struct litmus_task *lt);

#endif /* _KERNEL_SCHED_LITMUS_CONTROL_H */
