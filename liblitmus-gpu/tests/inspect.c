// SPDX-License-Identifier: MIT
#include "inspect.h"

#include <stdlib.h>
#include <string.h>

#include "gpusync_check.h"
#include "posix/cluster.h"

static void lock(const struct cluster_view *view)
{
	if (cluster_lock(view, LGPU_FOREVER))
		abort();
}

struct inspected_task inspect_task(lgpu_domain *domain, int id)
{
	const struct cluster_view *view = &domain->clusters[domain->slots[id].task.cluster];
	struct inspected_task task = { .helper_tid = domain->slots[id].helper_tid };

	lock(view);
	task.waits = gpusync_waits(&view->core, id);
	task.effective = (int)gpusync_effective(&view->core, id);
	for (unsigned int i = 0; i < 2; i++) {
		uint32_t engine = gpusync_owned_lock(&view->core, id, i);

		task.owns[i] = engine == GPUSYNC_NONE ? -1 : (int)engine;
	}
	cluster_unlock_with_effects(view, NULL);
	return task;
}

static bool ranks_are_in_order(const struct ranks *ranks, unsigned int tasks)
{
	for (unsigned int a = 0; a < tasks; a++) {
		for (unsigned int b = a + 1; b < tasks && ranks->of[a]; b++) {
			bool both_overflow =
				ranks->of[a] == OVERFLOW_RANK && ranks->of[b] == OVERFLOW_RANK;
			bool a_is_earlier = ranks->deadline_ns[a] <= ranks->deadline_ns[b];

			if (ranks->of[b] && !both_overflow &&
			    (a_is_earlier ? ranks->of[a] <= ranks->of[b] :
					    ranks->of[a] >= ranks->of[b]))
				return false;
		}
		if (ranks->of[a] && (ranks->of[a] < OVERFLOW_RANK || ranks->of[a] > ranks->highest))
			return false;
	}
	return true;
}

const char *inspect_invariants(lgpu_domain *domain)
{
	static _Thread_local struct gpusync_violation violation;
	const char *broken = NULL;

	for (unsigned int i = 0; !broken && i < domain_info(domain)->clusters; i++) {
		const struct cluster_view *view = &domain->clusters[i];

		lock(view);
		if (view->gpus && !gpusync_check(&view->core, &violation))
			broken = violation.text;
		if (!ranks_are_in_order(&view->shared->ranks, domain_info(domain)->max_tasks))
			broken = "the ranks are not in EDF order";
		cluster_unlock_with_effects(view, NULL);
	}
	return broken;
}

void inspect_lock(lgpu_domain *domain)
{
	lock(&domain->clusters[0]);
}

void inspect_unlock(lgpu_domain *domain)
{
	cluster_unlock_with_effects(&domain->clusters[0], NULL);
}

void inspect_begin_release(lgpu_domain *domain, int id, bool commit)
{
	const struct gpusync *core = &domain->clusters[0].core;

	if (gpusync_token_release(core, id, GPUSYNC_NO_SAMPLE))
		abort();
	if (commit)
		gpusync_undo_commit(core->log);
}

double inspect_rank_churn(unsigned int tasks, unsigned int seed)
{
	static struct ranks ranks, before;
	unsigned int jobs = 0, moved = 0;

	ranks_reset(&ranks, highest_job_rank(MAX_TOP_RANK));
	for (unsigned int time = 0; time < 5000; time++) {
		unsigned int id = (unsigned int)rand_r(&seed) % tasks, changes = 0;
		uint64_t deadline_ns = time + (unsigned int)rand_r(&seed) % (2 * tasks);
		bool reported;

		before = ranks;
		jobs += !ranks.of[id];
		reported = ranks.of[id] ? ranks_remove(&ranks, id) :
					  ranks_insert(&ranks, id, deadline_ns);
		for (unsigned int other = 0; other < tasks; other++) {
			if ((other == id) == (!ranks.of[other] == !before.of[other]))
				return -1; /* this job alone must have come or gone */
			changes += other != id && ranks.of[other] != before.of[other];
		}
		if ((changes && !reported) || !ranks_are_in_order(&ranks, tasks))
			return -1;
		moved += changes;
	}
	return (double)moved / jobs;
}
