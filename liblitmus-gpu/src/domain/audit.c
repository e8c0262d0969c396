// SPDX-License-Identifier: MIT
#include "domain/audit.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>

#include "domain/mirror.h"
#include "gpusync_check.h"

#define COPIES 16

struct audit {
	struct lgpu_domain mirror;
	char *blank; /* the mirror's clusters as they were laid out, before any was read */
	char *scratch;
	pthread_mutex_t models[2]; /* one of each kind that a domain has */
	struct gpusync_violation violation;
};

/* Looks at the mirror's part number @index. Returns what is wrong, or NULL. */
typedef const char *examine_fn(struct audit *audit, unsigned int index);

static const void *blank_of(const struct audit *audit, const void *part)
{
	return audit->blank + ((const char *)part - (const char *)audit->mirror.clusters[0].shared);
}

#define is_as_laid_out(audit, field) (!memcmp(&(field), blank_of(audit, &(field)), sizeof(field)))

/* The kernel clears the id of an owner that dies, so any but @holder must be a thread's. */
static bool is_mutex_of(const struct audit *audit, const pthread_mutex_t *mutex, pid_t holder)
{
	uint32_t futex = (uint32_t)mutex->__data.__lock;
	pid_t owner = (pid_t)(futex & FUTEX_TID_MASK);

	if (mutex->__data.__kind != audit->models[0].__data.__kind &&
	    mutex->__data.__kind != audit->models[1].__data.__kind)
		return false;
	if (!owner)
		return !futex || futex & FUTEX_OWNER_DIED;
	return owner == holder || sched_getscheduler(owner) >= 0 || errno != ESRCH;
}

static bool is_mutex(const struct audit *audit, const pthread_mutex_t *mutex)
{
	return is_mutex_of(audit, mutex, 0);
}

static bool is_ring(const struct ring *ring, uint64_t capacity)
{
	return ring->written - ring->read <= capacity;
}

static const char *examine_header(struct audit *audit, unsigned int index)
{
	const struct shared *shared = audit->mirror.shared;
	uint64_t time_ns = now_ns();

	(void)index;
	if (!is_mutex(audit, &shared->roster) || !is_ring(&shared->outlines, OUTLINE_RING_BYTES) ||
	    shared->slots_used > shared->platform.info.max_tasks)
		return "its roster is impossible";
	for (unsigned int i = 0; i < MAX_ENGINES; i++) {
		const struct emulated_engine *engine = &shared->platform.emulated[i];

		if (!is_mutex(audit, &engine->busy) || !is_mutex(audit, &engine->background) ||
		    engine->free_ns > time_ns || shared->boards[i].tail > LGPU_MAX_TASKS)
			return "an engine's state is impossible";
	}
	return NULL;
}

static bool is_task(const struct platform *platform, const struct lgpu_trace_task *task)
{
	if (task->gpu != NO_GPU && (task->gpu >= platform->info.gpus ||
				    platform->gpus[task->gpu].cluster != task->cluster))
		return false;
	return !task->name[LGPU_NAME_SIZE - 1] && task->release <= LGPU_BEST_EFFORT &&
	       (task->release == LGPU_BEST_EFFORT) == !task->period_ns &&
	       task->jitter_ns < UINT64_MAX;
}

static const char *examine_slot(struct audit *audit, unsigned int id)
{
	const struct shared *shared = audit->mirror.shared;
	const struct slot *slot = &audit->mirror.slots[id];
	bool is_taken = slot->state == LGPU_TASK_DECLARED || slot_is_running(slot);

	if (slot->state > LGPU_TASK_DIED || slot->task.cluster >= shared->platform.info.clusters ||
	    (is_taken && !is_task(&shared->platform, &slot->task)) ||
	    slot->nice < GPUSYNC_MIN_NICE || slot->nice > GPUSYNC_MAX_NICE)
		return "a task's description is impossible";
	/* Its thread may be gone all the same: see slot_release_if_vanished(). */
	if (!is_mutex_of(audit, &slot->alive, slot_is_running(slot) ? slot->tid : 0))
		return "a task's mutex is impossible";
	if (!is_ring(&slot->events, shared->ring_events) ||
	    !is_ring(&slot->job_records, JOB_RING_RECORDS) ||
	    !is_ring(&slot->invocations, INVOCATION_RING_RECORDS))
		return "a task's trace rings are impossible";
	return NULL;
}

/* Takes back a step that is half done. False if the log has stores outside [@state, @end). */
static bool undo_within(const struct audit *audit, struct gpusync_undo *log, const void *state,
			const void *end)
{
	ptrdiff_t first = (const char *)state - (char *)log, last = (const char *)end - (char *)log;

	if (!is_as_laid_out(audit, log->capacity) || log->count > log->capacity)
		return false;
	for (uint32_t i = 0; i < log->count; i++) {
		const struct gpusync_undo_entry *entry = &gpusync_undo_entries(log)[i];

		if ((entry->bytes != 2 && entry->bytes != 4 && entry->bytes != 8) ||
		    entry->offset < first || entry->offset >= last || entry->offset % entry->bytes)
			return false;
	}
	gpusync_undo_rollback(log);
	return true;
}

static bool is_below(const struct gpusync_bitmap *map, unsigned int limit)
{
	for (unsigned int n = limit; n < 32 * ARRAY_SIZE(map->words); n = (n | 31) + 1)
		if (map->words[n / 32] >> n % 32)
			return false;
	return true;
}

/* What gpusync_check() takes on trust. */
static bool is_laid_out(const struct audit *audit, const struct gpusync *core)
{
	const struct gpusync_state *state = core->state;
	size_t gpus = state->params.gpus;

	if (memcmp(state, blank_of(audit, state), offsetof(struct gpusync_state, next_ticket)) !=
		    0 ||
	    memcmp(core->distances, blank_of(audit, core->distances), gpus * gpus) != 0 ||
	    !is_below(&state->changed, state->params.max_tasks))
		return false;
	for (unsigned int i = 0; i < gpus; i++)
		if (!is_as_laid_out(audit, core->gpus[i].engines) ||
		    !is_below(&core->gpus[i].free_slots, state->params.tokens_per_gpu))
			return false;
	for (unsigned int i = 0; i < state->nr_locks; i++)
		if (!is_as_laid_out(audit, core->locks[i].nesting_rank) ||
		    core->locks[i].retry_next != GPUSYNC_NONE)
			return false;
	return true;
}

/* The fields that gpusync_check() has no rule for, but an event follows. */
static bool is_safe_to_follow(const struct gpusync_task *task)
{
	for (unsigned int i = 0; i <= GPUSYNC_CLAIMS; i++) {
		bool is_listed = i < GPUSYNC_CLAIMS ? task->claims[i].lock != GPUSYNC_NONE :
						      task->place >= GPUSYNC_WAITER;

		if (!is_listed &&
		    (task->links[i].prev != GPUSYNC_NONE || task->links[i].next != GPUSYNC_NONE))
			return false;
	}
	return task->distance == GPUSYNC_NONE || task->distance < GPUSYNC_DISTANCES;
}

static char *end_of(const struct cluster_view *view)
{
	return (char *)view->shared + cluster_bytes(&view->domain->shared->platform, view->index);
}

static const char *examine_locks(struct audit *audit, const struct cluster_view *view)
{
	const struct gpusync *core = &view->core;

	if (!undo_within(audit, core->log, core->state, end_of(view)))
		return "an undo log is impossible";
	if (!is_laid_out(audit, core))
		return "the locks are not laid out as its header says";
	for (unsigned int id = 0; id < core->state->params.max_tasks; id++)
		if (!is_safe_to_follow(&core->tasks[id]))
			return "a task's requests are impossible";
	return gpusync_check(core, &audit->violation) ? NULL : audit->violation.text;
}

/* A slot that has had a task is never unused again, so its state is read after the job's. */
static bool jobs_have_tasks(const struct lgpu_domain *mirror, const struct task_set *pending)
{
	for_each_task(id, pending) {
		if (id >= domain_info(mirror)->max_tasks ||
		    mirror_read(mirror, &mirror->slots[id].state, sizeof(uint32_t)) ||
		    mirror->slots[id].state == LGPU_TASK_NONE)
			return false;
	}
	return true;
}

static const char *examine_cluster(struct audit *audit, unsigned int index)
{
	const struct cluster_view *view = &audit->mirror.clusters[index];
	const struct cluster *cluster = view->shared;
	unsigned int tasks = domain_info(&audit->mirror)->max_tasks;

	if (!is_mutex(audit, &cluster->mutex))
		return "a cluster's mutex is impossible";
	if (!jobs_have_tasks(&audit->mirror, &cluster->pending) ||
	    !is_as_laid_out(audit, cluster->ranks.highest) ||
	    !is_as_laid_out(audit, cluster->ranks.cpus) ||
	    !ranks_are_in_range(&cluster->ranks, tasks))
		return "a cluster's jobs are impossible";
	for (int gpu = 0; gpu < __builtin_popcountll(view->gpus); gpu++) {
		struct share_board *board = &view->shares[gpu];

		if (!is_mutex(audit, &board->mutex) ||
		    !undo_within(audit, &board->log, &board->state, &board->state + 1) ||
		    board->state.levels_used >> GPUSYNC_NICE_LEVELS)
			return "a GPU's fair shares are impossible";
	}
	return view->gpus ? examine_locks(audit, view) : NULL;
}

/*
 * Running tasks may tear a copy, and by chance leave two torn ones equal. So one sound copy clears
 * a part, and it is damaged only if none is sound and most were taken while it stood still.
 */
static int audit_part(struct audit *audit, void *part, size_t bytes, examine_fn *examine,
		      unsigned int index)
{
	const struct lgpu_domain *mirror = &audit->mirror;
	unsigned int still = 0;

	for (int copy = 0; copy < COPIES; copy++) {
		int err = mirror_read(mirror, part, bytes);
		const char *fault;

		if (!err && copy) {
			memcpy(audit->scratch, part, bytes);
			err = mirror_read(mirror, part, bytes);
			still += !memcmp(audit->scratch, part, bytes);
		}
		fault = err ? NULL : examine(audit, index);
		if (!fault)
			return err;
		if (still > COPIES / 2)
			return refuse_damaged(&mirror->segment, fault);
	}
	return 0;
}

static int audit_parts(struct audit *audit)
{
	struct lgpu_domain *mirror = &audit->mirror;
	const struct lgpu_domain_info *info = domain_info(mirror);
	char *clusters = (char *)mirror->clusters[0].shared;
	size_t bytes = (size_t)(end_of(&mirror->clusters[info->clusters - 1]) - clusters);
	int err;

	audit->blank = malloc(bytes);
	audit->scratch = malloc(max_u64(bytes, sizeof(struct shared)));
	if (!audit->blank || !audit->scratch)
		return refuse(ENOMEM);
	memcpy(audit->blank, clusters, bytes);
	shared_mutex_init(&audit->models[0], false);
	shared_mutex_init(&audit->models[1], true);

	err = audit_part(audit, mirror->shared, sizeof(struct shared), examine_header, 0);
	for (unsigned int id = 0; !err && id < info->max_tasks; id++)
		err = audit_part(audit, &mirror->slots[id], sizeof(struct slot), examine_slot, id);
	for (unsigned int i = 0; !err && i < info->clusters; i++) {
		struct cluster_view *view = &mirror->clusters[i];

		err = audit_part(audit, view->shared, (size_t)(end_of(view) - (char *)view->shared),
				 examine_cluster, i);
	}
	return err;
}

int audit_segment(const struct segment *segment)
{
	struct audit audit = { .mirror.segment = *segment };
	int err;

	audit.mirror.segment.memory = NULL;
	err = domain_lay_out_mirror(&audit.mirror) ?: audit_parts(&audit);
	free(audit.scratch);
	free(audit.blank);
	free(audit.mirror.clusters);
	free(audit.mirror.segment.memory);
	return err;
}
