/* SPDX-License-Identifier: MIT */
/*
 * A cluster's shared state, and the steps that change it. A step is:
 *
 *	cluster_lock();  one or more events of the protocol core;  cluster_unlock();
 *
 * The unlock commits the events, and only then carries out their effects: grants and ranks. A
 * thread may die at any point of a step. The next to lock rolls back what was not committed, and
 * carries out all effects again; everything here but the core's state can be derived afresh.
 */
#ifndef LGPU_CLUSTER_H
#define LGPU_CLUSTER_H

#include "domain/domain.h"
#include "gpusync.h"
#include "gpusync_share.h"
#include "posix/ranks.h"

/* Values of slot.grant, the futex on which a task waits for a lock. */
enum grant { GRANT_DONE, GRANT_AWAITED, GRANT_AWAITED_ASLEEP };

/* Values of slot.settling: a task sets its own rank after it has unlocked. */
enum settling {
	SETTLED,
	SETTLING_DOWN, /* until then it is too high, if anything, so it will get to finish */
	SETTLING_UP, /* it may be preempted below its rank, so sweeps set that for it */
};

/* Bits of slot.abandoned: what a task gave up while the mutex could not be had. */
enum abandoned {
	ABANDONED_NOTHING = 0,
	ABANDONED_ENGINES = 1, /* awaited or owned */
	ABANDONED_TOKEN = 2, /* a request, and the unused grant that may have come since */
	ABANDONED_HOLD = 4, /* a token that it has used */
	ABANDONED_JOB = 8,
	ABANDONED_SLOT = 16, /* it has let go of slot.alive, and that is no death */
};

/* Bits of cluster.trouble, which the mutex's next holder clears. */
enum trouble {
	TROUBLE_ABANDONED = 1, /* some slot has, or has left a deadline */
	TROUBLE_STUCK = 2, /* a wait for the mutex has run out, so its holder seems stopped */
};

/* One GPU's fair shares, apart from the locks and under a mutex of their own. See task/share.c. */
struct share_board {
	_Alignas(CACHE_LINE) pthread_mutex_t mutex; /* robust */
	_Atomic uint32_t is_stuck; /* its holder seems stopped, so nobody waits for it */
	_Alignas(struct gpusync_undo_entry) struct gpusync_undo log;
	struct gpusync_undo_entry entries[GPUSYNC_SHARE_STORES];
	struct gpusync_share state;
};

/* If the cluster has GPUs, their share boards follow, then the undo log and the core's state. */
struct cluster {
	pthread_mutex_t mutex; /* robust, and priority-inheriting */
	_Atomic uint32_t trouble;
	_Atomic uint32_t recoveries; /* counts the deaths inside the mutex */
	uint32_t turn; /* of the next sweep */
	_Alignas(CACHE_LINE) _Atomic uint32_t pending_count;
	_Atomic uint32_t sweeps;
	_Atomic uint64_t next_sweep_ns;
	_Atomic uint64_t scouts; /* a scout_bit() for each waiter that will soon look for deaths */
	struct task_set pending; /* tasks that are inside a job */
	_Atomic uint64_t counted[TASK_WORDS]; /* the same on litmus, where no mutex guards it */
	struct ranks ranks;
};

/* Tasks 64 apart share one, and whichever comes first has it. */
static inline uint64_t scout_bit(unsigned int id)
{
	return bit(id % 64);
}

/* One process's view of a cluster; constant. */
struct cluster_view {
	struct cluster *shared;
	struct gpusync core;
	struct share_board *shares; /* by the core's GPU number */
	struct lgpu_domain *domain;
	struct slot *slots;
	uint64_t gpus; /* bit n: it has the domain's GPU n. The core numbers them from 0. */
	uint8_t domain_gpu[LGPU_MAX_GPUS];
	unsigned int index;
	unsigned int cpus;
	int top_rank;
	unsigned int fork_depth; /* of the process that attached */
};

/* A task, as the backend sees it. */
struct member {
	const struct cluster_view *cluster;
	struct slot *slot;
	unsigned int id;
	bool on_litmus;
	int od; /* litmus: its descriptor of the cluster's GPUSync object, or below 0 */
	struct tracer tracer;
	uint64_t timeout_ns;
	uint64_t spin_ns;
	uint64_t busy_wait_ns; /* CPU time spent in waits, for the task layer to take off */
	struct interrupt interrupt;
};

/* For the cluster that has the domain's GPUs in the mask @gpus. */
void cluster_configure(struct gpusync_config *config, const struct platform *platform,
		       uint64_t gpus);
size_t cluster_bytes(const struct platform *platform, unsigned int index);
int cluster_attach(struct cluster_view *view, struct lgpu_domain *domain, unsigned int index,
		   void *memory, bool initialise);

/* Whether the caller is a child of the process that attached, and so no member. */
bool cluster_is_inherited(const struct cluster_view *view);

/* The core's number for one of the domain's GPUs. */
static inline uint32_t cluster_local_gpu(const struct cluster_view *view, unsigned int gpu)
{
	return gpu == NO_GPU ? GPUSYNC_NONE :
			       (uint32_t)__builtin_popcountll(view->gpus & (bit(gpu) - 1));
}

int cluster_lock_slow(const struct cluster_view *view, int attempt, uint64_t timeout_ns);

/* Fails only with -ETIMEDOUT, when a stopped thread has kept the mutex, or on damaged memory. */
static inline int cluster_lock(const struct cluster_view *view, uint64_t timeout_ns)
{
	int attempt = pthread_mutex_trylock(&view->shared->mutex);

	if (likely(!attempt && !load_relaxed(&view->shared->trouble)))
		return 0;
	return cluster_lock_slow(view, attempt, timeout_ns);
}

/* Leaves it to the mutex's next holder to take @what from the member. */
void cluster_abandon(const struct member *member, enum abandoned what);
/* The same for a request, whose task must not keep the top rank. */
void cluster_abandon_wait(const struct member *member, enum abandoned what);
/* After cluster_lock() has failed with @err: to give something back never times out. */
int cluster_give_back_later(const struct member *member, enum abandoned what, int err);

/* @self is the caller, if it is a task of this cluster. Also brings its own rank up to date. */
void cluster_unlock_with_effects(const struct cluster_view *view, struct member *self);

/* For steps that hold only events of the core, and do not make the caller wait. */
static inline void cluster_unlock(const struct cluster_view *view, struct member *self)
{
	gpusync_undo_commit(view->core.log);
	if (unlikely(gpusync_any_changed(&view->core)))
		cluster_unlock_with_effects(view, self);
	else
		pthread_mutex_unlock(&view->shared->mutex);
}

/* The mutex is held for these. */
void cluster_begin_job(const struct cluster_view *view, unsigned int id, uint64_t deadline_ns);
void cluster_end_job(const struct cluster_view *view, unsigned int id);
/* For a real-time job without a request, if it is still pending. Harmless to repeat. */
void cluster_postpone_job(const struct cluster_view *view, unsigned int id, uint64_t deadline_ns);
/* Takes a task out of the core and the ranks, whatever it holds. Harmless to repeat. */
void cluster_evict(const struct cluster_view *view, unsigned int id);
/* Takes from a task what the bits of enum abandoned name. Harmless to repeat. */
void cluster_withdraw(const struct cluster_view *view, unsigned int id, uint32_t what);
bool slot_is_alive(struct slot *slot);
/* Evicts the pending tasks that have died. One that holds nothing may take several sweeps. */
void cluster_sweep(const struct cluster_view *view);

/* Carries out what the core has changed, or with @all everything, without unlocking. */
void cluster_apply_effects(const struct cluster_view *view, bool all);
/* Tells the ranks whether a task has a job that can run, and at whose priority. */
void cluster_follow_task(const struct cluster_view *view, unsigned int id);
/* For a task that is not the caller. Without @again, only a rank that has changed is set. */
void cluster_update_rank(const struct cluster_view *view, unsigned int id, bool again);
void slot_apply_rank(const struct cluster_view *view, const struct slot *slot, int rank);

/* Lets slot_is_alive() see an exec(). It costs a system call, and needs no mutex. */
void slot_release_if_vanished(struct slot *slot);
/* Gives up the member's slot, and all that it holds here. Takes the mutex. */
void cluster_leave(struct member *member);
/* The litmus backend's count of pending jobs, which needs no mutex. Harmless to repeat. */
void cluster_count_job(const struct cluster_view *view, struct slot *slot, bool is_pending);
/* Evicts one task if it has died. Takes the mutex. */
void cluster_check_task(struct lgpu_domain *domain, unsigned int id);

/* Busy waiting is free only while no pending job needs this CPU. */
static inline bool cluster_has_spare_cpu(const struct cluster_view *view)
{
	return load_relaxed(&view->shared->pending_count) <= view->cpus;
}

#endif
