// SPDX-License-Identifier: MIT
/* Who has which slot: declaring tasks, placing them in clusters, and claiming a slot. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "domain/domain.h"
#include "posix/cluster.h"

#define MAX_TIME_NS (UINT64_C(1) << 58) /* nine years; sums of a few cannot overflow */
#define TASK_FLAGS (LGPU_TASK_NO_GPU | LGPU_TASK_REACHES_CLUSTER)

static _Thread_local const char *thread_assignment;

void lgpu_thread_assign(const char *name)
{
	thread_assignment = name;
}

static const char *assigned_name(void)
{
	const char *name = thread_assignment ?: getenv("LGPU_TASK");

	return name && *name ? name : NULL;
}

bool lgpu_task_is_declared(void)
{
	return assigned_name();
}

/* Returns what is wrong, or NULL. */
static const char *find_fault(const struct lgpu_task_params *params)
{
	bool best_effort = params->release == LGPU_BEST_EFFORT;

	if ((unsigned int)params->release > LGPU_BEST_EFFORT ||
	    (unsigned int)params->on_late > LGPU_LATE_SKIP || params->flags & ~TASK_FLAGS ||
	    !all_zero(params->reserved, ARRAY_SIZE(params->reserved)))
		return "release, on_late, flags or a reserved field has an unknown value";
	if ((unsigned int)params->budget.on_overrun > LGPU_OVERRUN_POSTPONE)
		return "on_overrun has an unknown value";
	if ((params->budget.cpu_ns | params->budget.hold_ns) >= MAX_TIME_NS)
		return "a budget is above nine years";
	if (params->name && strlen(params->name) >= LGPU_NAME_SIZE)
		return "its name is longer than 127 bytes";
	if (best_effort && (params->period_ns || params->deadline_ns))
		return "a best-effort task has no period and no deadline";
	if (!best_effort && !params->period_ns)
		return "it needs a period, unless it is best-effort";
	if ((params->period_ns | params->deadline_ns | params->phase_ns | params->jitter_ns) >=
	    MAX_TIME_NS)
		return "its period, deadline, phase or jitter is above nine years";
	if (params->jitter_ns && params->release != LGPU_SPORADIC)
		return "only a sporadic task has jitter";
	if (params->nice < -20 || params->nice > 19 || (params->nice && !best_effort))
		return "nice is -20 to 19, and for best-effort tasks only";
	return NULL;
}

static bool is_taken(const struct slot *slot)
{
	return load_acquire(&slot->state) == LGPU_TASK_DECLARED || slot_is_running(slot);
}

/* The cluster with the fewest tasks, among those that have what this one needs. */
static int emptiest_cluster(const struct lgpu_domain *domain, bool needs_gpu)
{
	unsigned int tasks[LGPU_MAX_CPUS] = { 0 };
	int best = -1;

	for (unsigned int id = 0; id < domain_info(domain)->max_tasks; id++)
		if (is_taken(&domain->slots[id]))
			tasks[domain->slots[id].task.cluster]++;
	for (int i = 0; i < (int)domain_info(domain)->clusters; i++)
		if ((!needs_gpu || domain->clusters[i].gpus) &&
		    (best < 0 || tasks[i] < tasks[best]))
			best = i;
	return best;
}

static int place(const struct lgpu_domain *domain, const struct lgpu_task_params *params)
{
	const struct platform *platform = &domain->shared->platform;
	unsigned int cluster;

	if (params->cluster > platform->info.clusters)
		return fail(EINVAL, "it is pinned to cluster %u, but there are only %u",
			    params->cluster - 1, platform->info.clusters);
	if (params->gpu > platform->info.gpus)
		return fail(LGPU_ENOGPU, "it is pinned to GPU %u, but there are only %u",
			    params->gpu - 1, platform->info.gpus);
	if (!params->gpu)
		return params->cluster ?
			       (int)params->cluster - 1 :
			       emptiest_cluster(domain, !(params->flags & LGPU_TASK_NO_GPU));
	cluster = platform->gpus[params->gpu - 1].cluster;
	if (params->cluster && params->cluster - 1 != cluster)
		return fail(LGPU_ENOGPU, "it is pinned to cluster %u, but its GPU is in cluster %u",
			    params->cluster - 1, cluster);
	return (int)cluster;
}

static int find_free_slot(struct lgpu_domain *domain)
{
	unsigned int count = domain_info(domain)->max_tasks;

	for (unsigned int id = 0; id < count; id++)
		if (load_acquire(&domain->slots[id].state) == LGPU_TASK_NONE)
			return (int)id;
	for (unsigned int id = 0; id < count; id++) {
		cluster_check_task(domain, id);
		if (!is_taken(&domain->slots[id]))
			return (int)id;
	}
	return fail(ENOSPC, "the domain is full: it has places for %u tasks", count);
}

static int find_declared(const struct lgpu_domain *domain, const char *name)
{
	for (unsigned int id = 0; name && id < domain_info(domain)->max_tasks; id++)
		if (load_acquire(&domain->slots[id].state) == LGPU_TASK_DECLARED &&
		    !strcmp(domain->slots[id].task.name, name))
			return (int)id;
	return -ENOENT;
}

/* Fills a free slot but for its state, and returns its id. */
static int describe(struct lgpu_domain *domain, const struct lgpu_task_params *params)
{
	const char *fault = find_fault(params);
	int cluster = fault ? fail(EINVAL, "%s", fault) : place(domain, params);
	int id = cluster < 0 ? cluster : find_free_slot(domain);
	struct slot *slot;

	if (id < 0)
		return fail(-id, "task %.127s: %s", params->name ?: "without a name",
			    lgpu_last_error());
	slot = &domain->slots[id];
	slot->task = (struct lgpu_trace_task){
		.task = (uint16_t)id,
		.cluster = (uint16_t)cluster,
		.gpu = params->gpu ? (uint16_t)(params->gpu - 1) : NO_GPU,
		.release = (uint8_t)params->release,
		.on_late = (uint8_t)params->on_late,
		.period_ns = params->period_ns,
		.deadline_ns = params->deadline_ns ?: params->period_ns,
		.phase_ns = params->phase_ns,
		.jitter_ns = params->jitter_ns,
	};
	if (params->name && *params->name)
		snprintf(slot->task.name, LGPU_NAME_SIZE, "%s", params->name);
	else
		snprintf(slot->task.name, LGPU_NAME_SIZE, "task-%d", id);
	slot->share_nice = slot->nice = params->nice;
	slot->flags = params->flags;
	slot->budget = params->budget;
	slot->tid = slot->helper_tid = 0;
	slot->jobs = slot->skipped = slot->misses = 0;
	slot->open_job = slot->open_release_ns = slot->died_ns = slot->throttled_ns = 0;
	slot->event_driven = slot->run_over = slot->is_throttled = false;
	atomic_fetch_add(&slot->generation, 1);
	return id;
}

int lgpu_domain_declare(lgpu_domain *domain, const struct lgpu_task_params *params)
{
	int id;

	if (!params || !params->name || !*params->name)
		return fail(EINVAL, "a declared task needs a name");
	shared_mutex_lock(&domain->shared->roster);
	id = find_declared(domain, params->name) < 0 ?
		     describe(domain, params) :
		     fail(EEXIST, "task %s is declared twice", params->name);
	if (id >= 0)
		store_release(&domain->slots[id].state, LGPU_TASK_DECLARED);
	pthread_mutex_unlock(&domain->shared->roster);
	return id;
}

static int find_slot(struct lgpu_domain *domain, const struct lgpu_task_params *params)
{
	const char *assigned = assigned_name();
	int id = find_declared(domain, assigned);

	/* A declared program may start more tasks of its own, once it has taken its place. */
	if (id < 0 && params)
		id = find_declared(domain, params->name);
	if (id >= 0)
		return id;
	if (params)
		return describe(domain, params);
	if (assigned)
		return fail(ENOENT, "no place is kept for task %s in the domain %s", assigned,
			    domain->segment.name);
	return fail(EINVAL, "the task has no parameters: give them, or run it from a task set");
}

/* Between processes a card is time-sliced, so no two kernels would be on it at once. */
static int check_sole_process(struct lgpu_domain *domain, const struct slot *slot)
{
	struct shared *shared = domain->shared;
	const struct lgpu_domain_info *info = domain_info(domain);
	bool overtakes = info->flags & LGPU_DOMAIN_OVERTAKE;

	if (info->device != LGPU_DEVICE_CUDA || (info->partitions == 1 && !overtakes) ||
	    slot->flags & LGPU_TASK_NO_GPU || shared->sole_pid == getpid())
		return 0;
	for (unsigned int id = 0; id < info->max_tasks; id++) {
		cluster_check_task(domain, id);
		if (slot_is_running(&domain->slots[id]) &&
		    !(domain->slots[id].flags & LGPU_TASK_NO_GPU))
			return fail(ENOTSUP, "%s only within one process: make the tasks threads",
				    overtakes ? "kernels overtake" : "partitions run side by side");
	}
	shared->sole_pid = getpid();
	return 0;
}

static int claim(struct lgpu_domain *domain, const struct lgpu_task_params *params)
{
	int id = find_slot(domain, params), err;
	struct slot *slot;

	if (id < 0)
		return id;
	slot = &domain->slots[id];
	slot->flags |= params ? params->flags & TASK_FLAGS : 0;
	err = check_sole_process(domain, slot);
	if (err)
		return err;
	/* Nobody holds it: a slot is free only once its last holder has let go. */
	err = pthread_mutex_trylock(&slot->alive);
	if (err == EOWNERDEAD)
		err = pthread_mutex_consistent(&slot->alive);
	if (err)
		return refuse(LGPU_EDOMAIN);
	if (domain->shared->slots_used <= (unsigned int)id)
		domain->shared->slots_used = (unsigned int)id + 1;
	slot->tid = gettid();
	store_release(&slot->state, LGPU_TASK_STARTED);
	return id;
}

int roster_claim(struct lgpu_domain *domain, const struct lgpu_task_params *params)
{
	int id;

	shared_mutex_lock(&domain->shared->roster);
	id = claim(domain, params);
	pthread_mutex_unlock(&domain->shared->roster);
	return id;
}

int lgpu_domain_get_task(lgpu_domain *domain, unsigned int id, struct lgpu_task_status *status)
{
	const struct slot *slot;

	if (id >= domain_info(domain)->max_tasks)
		return fail(EINVAL, "the domain has no task %u", id);
	slot = &domain->slots[id];
	cluster_check_task(domain, id);
	*status = (struct lgpu_task_status){
		.state = load_acquire(&slot->state),
		.tid = load_relaxed(&slot->tid),
		.jobs = load_relaxed(&slot->jobs),
		.skipped = load_relaxed(&slot->skipped),
		.misses = load_relaxed(&slot->misses),
	};
	return 0;
}
