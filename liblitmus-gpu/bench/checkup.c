// SPDX-License-Identifier: MIT
#include "checkup.h"

#include <sched.h>

#include "gpusync_check.h"
#include "posix/cluster.h"

#define PATIENCE_NS (10 * NS_PER_S)

enum checkup_role checkup_role_of(lgpu_domain *domain, int id)
{
	const struct gpusync *core = &domain->clusters->core;

	if (gpusync_place_of(core, id) == GPUSYNC_DONOR)
		return CHECKUP_DONOR;
	if (gpusync_waits(core, id))
		return CHECKUP_WAITER;
	return gpusync_holds_token(core, id) ? CHECKUP_HOLDER : CHECKUP_BYSTANDER;
}

bool checkup_is_in_job(lgpu_domain *domain, int id)
{
	return task_set_has(&domain->clusters->shared->pending, id);
}

bool checkup_is_known_dead(lgpu_domain *domain, int id)
{
	return load_acquire(&domain->slots[id].state) == LGPU_TASK_DIED;
}

unsigned int checkup_deaths_in_mutex(lgpu_domain *domain)
{
	return load_relaxed(&domain->clusters->shared->recoveries);
}

int checkup_top_rank(lgpu_domain *domain)
{
	return domain->clusters->top_rank;
}

const void *checkup_memory(lgpu_domain *domain, size_t *bytes)
{
	*bytes = domain->rings_offset;
	return domain->shared;
}

static bool users_are_counted(const struct cluster_view *view, unsigned int id)
{
	unsigned int users = 0;

	for_each_task(other, &view->shared->pending)
		users += gpusync_effective(&view->core, other) == id &&
			 !gpusync_waits(&view->core, other);
	return users == view->shared->ranks.users[id];
}

static const char *check_priority(const struct cluster_view *view, unsigned int id)
{
	const struct gpusync *core = &view->core;
	unsigned int source = gpusync_effective(core, id);
	struct slot *slot = &view->slots[id];
	int rank = atomic_load(&slot->rank);
	struct sched_param param;

	if (!rank != (view->slots[source].task.release == LGPU_BEST_EFFORT))
		return "a real-time job has no rank, or a best-effort one has";
	if (rank == view->top_rank && !gpusync_waits(core, id))
		return "a job that can run is set aside";
	for_each_task(other, &view->shared->pending)
		if (gpusync_outranks(core, gpusync_effective(core, other), source) &&
		    rank > OVERFLOW_RANK && rank < view->top_rank &&
		    atomic_load(&view->slots[other].rank) <= rank)
			return "the ranks are not in the order of the effective deadlines";
	if (!atomic_load(&slot->settling) && !sched_getparam(slot->tid, &param) &&
	    param.sched_priority != rank && slot_is_alive(slot))
		return "a thread does not run at its job's rank";
	return NULL;
}

static const char *check_task(const struct cluster_view *view, unsigned int id)
{
	enum gpusync_place place = gpusync_place_of(&view->core, id);
	bool is_pending = task_set_has(&view->shared->pending, id);
	const struct slot *slot = &view->slots[id];

	if (!slot_is_running(slot) && (is_pending || place != GPUSYNC_ABSENT))
		return "a task that has ended still has a job, or a place in the protocol";
	if (!is_pending && view->shared->ranks.of[id])
		return "a task without a job has a rank";
	if (view->top_rank && !users_are_counted(view, id))
		return "the jobs that run at a task's priority are miscounted";
	if (!is_pending)
		return place > GPUSYNC_IDLE ? "a task without a job has a request" : NULL;
	if (gpusync_waits(&view->core, id) != (atomic_load(&slot->grant) != GRANT_DONE))
		return "a grant was lost, or was published without being made";
	return view->top_rank ? check_priority(view, id) : NULL;
}

static const char *check_state(const struct cluster_view *view)
{
	static _Thread_local struct gpusync_violation violation;
	const char *wrong = NULL;
	uint32_t pending = 0;

	if (view->core.log->count || gpusync_any_changed(&view->core))
		return "a step was left unfinished";
	if (!gpusync_check(&view->core, &violation))
		return violation.text;
	for_each_task(id, &view->shared->pending)
		pending++;
	if (pending != load_relaxed(&view->shared->pending_count))
		return "the pending jobs are miscounted";
	for (unsigned int id = 0; !wrong && id < domain_info(view->domain)->max_tasks; id++)
		wrong = check_task(view, id);
	return wrong;
}

static bool is_free(pthread_mutex_t *mutex)
{
	int result = pthread_mutex_trylock(mutex);

	if (result == EOWNERDEAD)
		result = pthread_mutex_consistent(mutex);
	return !result && !pthread_mutex_unlock(mutex);
}

/* With no task left, check_state() leaves no room for a job, a rank, a request or an owner. */
static const char *check_leaks(const struct cluster_view *view)
{
	for (unsigned int id = 0; id < domain_info(view->domain)->max_tasks; id++) {
		struct slot *slot = &view->slots[id];

		if (slot_is_running(slot) || atomic_load(&slot->abandoned) ||
		    !is_free(&slot->alive))
			return "a slot is still taken";
	}
	if (!is_free(&view->domain->shared->roster))
		return "the roster is still locked";
	if (atomic_load(&view->shared->scouts))
		return "a task that has ended still counts as a scout";
	return check_state(view);
}

static const char *under_mutex(lgpu_domain *domain,
			       const char *(*check)(const struct cluster_view *))
{
	const char *wrong;

	if (cluster_lock(domain->clusters, PATIENCE_NS))
		return lgpu_last_error();
	wrong = check(domain->clusters);
	cluster_unlock(domain->clusters, NULL);
	return wrong;
}

const char *checkup_state(lgpu_domain *domain)
{
	return under_mutex(domain, check_state);
}

const char *checkup_leaks(lgpu_domain *domain)
{
	return under_mutex(domain, check_leaks);
}
