/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tasks and priorities: what the scheduler offers to the locking protocols.
 *
 * Lock order:
 *
 *   a protocol's raw spinlock
 *     p->pi_lock
 *       rq->lock
 *         litmus_cluster::lock
 *           litmus_ring::lock
 *
 * So a protocol may wake tasks and change what they inherit with its lock held. In turn it cannot
 * take that lock where the scheduler calls it with rq->lock held.
 */
#ifndef _KERNEL_SCHED_LITMUS_H
#define _KERNEL_SCHED_LITMUS_H

#include <linux/hrtimer.h>
#include <linux/printk.h>
#include <linux/rbtree.h>
#include <linux/sched/litmus.h>
#include <linux/seqlock.h>
#include <linux/stop_machine.h>
#include <litmus/ctrlpage.h>

/* Says why the current task's call fails, and yields @err. Not under a raw spinlock. */
#define litmus_refuse(err, fmt, ...)                                                          \
	({                                                                                    \
		pr_info_ratelimited("litmus: %s[%d]: " fmt "\n", current->comm, current->pid, \
				    ##__VA_ARGS__);                                           \
		(err);                                                                        \
	})

enum litmus_level {
	LITMUS_LEVEL_NONE,
	LITMUS_LEVEL_EDF,
	LITMUS_LEVEL_BOOSTED,
};

/**
 * struct litmus_prio - a priority, passed by value; all zeros is no priority at all
 * @deadline: absolute; at LITMUS_LEVEL_BOOSTED, the time of the boost
 * @rank: the lower wins a tie; see litmus_set_rank()
 * @pid: the task that it stems from; the lower wins a tie of ranks
 * @cpu: a CPU of that task's cluster, where a guest that inherits it will run if it may
 * @level: an enum litmus_level
 * @inherited: a task outranks those that run at its priority
 */
struct litmus_prio {
	s64 deadline;
	u32 rank;
	pid_t pid;
	u16 cpu;
	u8 level;
	bool inherited;
};

#define LITMUS_PRIO_NONE ((struct litmus_prio){})
#define LITMUS_NO_RANK U32_MAX

/*
 * Deadlines wrap, so that a relative deadline of -1 ms lies before the release. Comparing them as
 * signed values honours that and, unlike a signed difference, is transitive for any input.
 */
static inline bool litmus_prio_higher(const struct litmus_prio *a, const struct litmus_prio *b)
{
	if (a->level != b->level)
		return a->level > b->level;
	if (a->deadline != b->deadline)
		return a->deadline < b->deadline;
	if (a->rank != b->rank)
		return a->rank < b->rank;
	if (a->pid != b->pid)
		return a->pid < b->pid;
	return a->inherited < b->inherited;
}

/*
 * A task runs at the highest of its job's priority and what it inherits from these.
 * All but FMLP draw a thread of another policy into the class, as a guest. The exception is
 * SCHED_DEADLINE, whose bandwidth accounting would not survive that.
 */
enum litmus_source {
	LITMUS_FROM_FMLP,
	LITMUS_FROM_GPUSYNC,
	LITMUS_FROM_LENDER, /* as a helper thread */
	LITMUS_FROM_RT_MUTEX, /* its top waiter; the scheduler sets this one */
	LITMUS_NR_SOURCES,
};

/**
 * struct litmus_entity - a task as its cluster sees it
 * @node: in the tree of linked, of ready or of pinned entities
 * @prio: the effective priority, as of its last placement
 * @cluster: where it competes, or NULL while it does not
 * @pinned: the only CPU that it may run on, or NULL
 * @link: the CPU that is to run it, or NULL
 *
 * @node and @link belong to the cluster's lock. Writing the others takes the task's rq->lock too.
 */
struct litmus_entity {
	struct rb_node node;
	struct litmus_prio prio;
	struct litmus_cluster *cluster;
	struct litmus_cpu *pinned;
	struct litmus_cpu *link;
};

/**
 * struct litmus_job - the current job; under the task's rq->lock
 * @number: from 1 at admission
 * @release: may lie in the future
 * @deadline: the release plus the relative deadline, modulo 2^64
 * @runtime_base: the task's sum_exec_runtime when the job was set up
 * @suspended_at: when it last blocked; kept only while tracing
 * @unreleased: the release timer has yet to fire; cleared without the lock
 */
struct litmus_job {
	u64 number;
	lt_t release;
	lt_t deadline;
	u64 runtime_base;
	lt_t suspended_at;
	bool unreleased;
};

enum litmus_completion {
	LITMUS_JOB_GOES_ON,
	LITMUS_JOB_DONE,
	LITMUS_JOB_DONE_AT, /* the next release is litmus_task::next_release */
	LITMUS_JOB_DONE_UNTIL, /* likewise, and even a TASK_EARLY task waits for it */
	LITMUS_JOB_OVERRUN, /* its budget is spent */
	LITMUS_JOB_AWAITED, /* the next job is set up already, and only the wait is left */
};

/*
 * Every task has one from fork until its task_struct is freed, because any task can be drawn into
 * the class through an rt_mutex, where nothing can be allocated.
 */
struct litmus_task {
	struct task_struct *task;
	struct litmus_entity se;

	/* Under rq->lock. */
	struct litmus_job job;
	struct hrtimer release_timer;
	struct litmus_prio effective; /* others read it through effective_seq */
	seqcount_t effective_seq;
	struct callback_head overrun_work;
	bool overrun_queued; /* cleared by that work, without the lock */
	bool asleep; /* kept for GPUSync only */
	bool in_rtlock; /* blocked on what is a spinlock without PREEMPT_RT */

	/* Written under both p->pi_lock and rq->lock. */
	struct litmus_cluster *home; /* NULL outside policy 7 */
	struct litmus_prio inherited[LITMUS_NR_SOURCES];
	struct control_page *ctrl;
	u32 rank;
	int in_class; /* holds the plugin in place; see litmus_enter_class() */

	/* Under p->pi_lock, and constant in policy 7. */
	struct rt_task params;

	/* Under p->pi_lock: waits to have its priority passed along a chain of rt_mutexes. */
	struct cpu_stop_work chain_work;
	bool chain_stale;

	/* Written by the task itself. */
	bool keep_job; /* set around a sleep whose end must not start a sporadic job */
	bool between_jobs;
	bool holds_fmlp;
	enum litmus_completion completion;
	lt_t next_release;
	lt_t sleep_target; /* of the absolute sleep that it is in, or 0 */
	struct litmus_od *ods;

	/* GPUSync's own; NULL after fork. Set it with smp_store_release(). */
	void *gpusync;

	unsigned long saved_affinity[]; /* from before admission */
};

/**
 * struct litmus_task_info - a consistent view of a task in policy 7
 * @base: the priority of its job
 * @effective: the priority that it is scheduled at
 * @job: the job's number
 * @job_runtime_ns: CPU time that the job has used, up to this instant
 * @cluster: N of /proc/litmus/domains/N
 * @cluster_cpus: the size of that cluster
 */
struct litmus_task_info {
	struct litmus_prio base;
	struct litmus_prio effective;
	u64 job;
	u64 job_runtime_ns;
	unsigned int cluster;
	unsigned int cluster_cpus;
};

/* Returns false unless @p is in policy 7. Then all is zero, but for @effective of a guest. */
bool litmus_task_info(struct task_struct *p, struct litmus_task_info *info);

/*
 * Sets what @p inherits from @source; LITMUS_PRIO_NONE ends that. Takes effect at once, from any
 * context, in any state of @p, dead included. The caller keeps @p from being freed.
 */
void litmus_inherit(struct task_struct *p, enum litmus_source source, struct litmus_prio prio);

/* Makes @p break ties between deadlines as a protocol does. Any context. */
void litmus_set_rank(struct task_struct *p, u32 rank);

/*
 * As LRT_complete_job, but the next job has this @release, past or future. Sleeps until then
 * unless the task is TASK_EARLY. Returns 0, or -EINVAL outside policy 7.
 */
int litmus_complete_job_at(lt_t release);

/* Whether the current task has @p's user, or CAP_SYS_NICE. */
bool litmus_may_change(struct task_struct *p);
/* The same, with the security modules' say and a logged refusal. */
int litmus_check_may_change(struct task_struct *p);

#endif /* _KERNEL_SCHED_LITMUS_H */
