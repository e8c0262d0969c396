// SPDX-License-Identifier: MIT
/* Snapshots of a domain, for one who is no member of it. */
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "domain/mirror.h"

/* What is remembered of a slot from one snapshot to the next. */
struct seen {
	uint32_t generation;
	uint32_t samples[ENGINES_PER_GPU];
	uint64_t throttled_ns;
	uint64_t held_since_ns;
	/* A grant reads no clock, but each release leaves a mark here. */
	struct hold {
		uint64_t jobs;
		uint64_t distance;
		struct gpusync_estimator estimators[GPUSYNC_DISTANCES];
	} hold;
};

struct lgpu_watch {
	struct lgpu_domain mirror; /* its descriptor is open during a visit only */
	ino_t inode; /* a later domain may have the same name */
	bool asks_kernel;
	void *scratch;
	uint64_t snapshot_ns;
	uint32_t samples;
	uint32_t busy_samples[MAX_ENGINES];
	struct seen seen[LGPU_MAX_TASKS];
};

static int begin_visit(struct lgpu_watch *watch)
{
	struct segment *segment = &watch->mirror.segment;
	struct stat status;
	int err = domain_borrow_file(segment, watch->asks_kernel, &status);

	if (err)
		return err;
	if (watch->inode && watch->inode != status.st_ino) {
		domain_return_file(segment);
		return fail(ENOENT, "the domain %s has ended", segment->name);
	}
	watch->inode = status.st_ino;
	segment->bytes = (size_t)status.st_size;
	return 0;
}

static int end_visit(struct lgpu_watch *watch, int err)
{
	domain_return_file(&watch->mirror.segment);
	return err;
}

static bool is_litmus(const struct lgpu_watch *watch)
{
	return domain_info(&watch->mirror)->backend == LGPU_BACKEND_LITMUS;
}

static int read_slots(const struct lgpu_domain *mirror)
{
	return mirror_read(mirror, mirror->slots,
			   domain_info(mirror)->max_tasks * sizeof(struct slot));
}

/* What a member never indexes with, and so does not check, but a viewer puts into words. */
static bool is_describable(const struct lgpu_domain_info *info)
{
	return info->backend <= LGPU_BACKEND_LITMUS && info->device <= LGPU_DEVICE_EMULATED &&
	       info->arbitration <= LGPU_DRIVER && info->engine_order <= LGPU_ORDER_PRIORITY &&
	       info->migration <= LGPU_MIGRATE_HOST && info->two_locks <= LGPU_LOCKS_NESTED &&
	       !(info->cpu_count % info->clusters);
}

static int set_up(struct lgpu_watch *watch)
{
	struct lgpu_domain *mirror = &watch->mirror;
	size_t most_bytes = 1;
	int err = domain_lay_out_mirror(mirror) ?: read_slots(mirror);

	if (err)
		return err;
	if (!is_describable(domain_info(mirror)))
		return fail(LGPU_EDOMAIN, "the domain %s is damaged", mirror->segment.name);
	for (unsigned int id = 0; id < domain_info(mirror)->max_tasks; id++) {
		watch->seen[id].generation = mirror->slots[id].generation;
		watch->seen[id].throttled_ns = mirror->slots[id].throttled_ns;
	}
	for (unsigned int i = 0; i < domain_info(mirror)->clusters; i++)
		most_bytes = max_u64(most_bytes, mirrored_bytes(&mirror->clusters[i].core));
	watch->scratch = malloc(most_bytes);
	watch->snapshot_ns = now_ns();
	watch->asks_kernel &= is_litmus(watch);
	if (!watch->scratch)
		return refuse(ENOMEM);
	if (watch->asks_kernel)
		return plugin_open_files(&mirror->plugin);
	if (is_litmus(watch))
		plugin_open_control(&mirror->plugin); /* without it, all but the locks is known */
	return 0;
}

int lgpu_watch_open(lgpu_watch **watch, const char *name, unsigned int flags)
{
	struct lgpu_watch *opened;
	int err;

	if (!watch || !name || flags & ~LGPU_WATCH_KERNEL)
		return fail(EINVAL, "a watch needs a name, known flags and a place for its handle");
	opened = calloc(1, sizeof(*opened));
	if (!opened)
		return refuse(ENOMEM);
	opened->mirror.plugin = NO_PLUGIN;
	opened->asks_kernel = flags & LGPU_WATCH_KERNEL;
	err = segment_set_name(&opened->mirror.segment, name) ?: begin_visit(opened);
	err = err ?: end_visit(opened, set_up(opened));
	if (err)
		lgpu_watch_close(opened);
	else
		*watch = opened;
	return err;
}

void lgpu_watch_close(lgpu_watch *watch)
{
	if (!watch)
		return;
	plugin_close(&watch->mirror.plugin);
	free(watch->mirror.clusters);
	free(watch->mirror.segment.memory);
	free(watch->scratch);
	free(watch);
}

const struct lgpu_domain_info *lgpu_watch_get_info(const lgpu_watch *watch)
{
	return domain_info(&watch->mirror);
}

const struct lgpu_gpu_info *lgpu_watch_get_gpu(const lgpu_watch *watch, unsigned int gpu)
{
	return lgpu_domain_get_gpu(&watch->mirror, gpu);
}

/* A robust mutex begins with its futex: the owner's id, or a mark that the owner has died. */
static uint32_t futex_of(const pthread_mutex_t *mutex)
{
	uint32_t word;

	memcpy(&word, mutex, sizeof(word));
	return word;
}

/* A lock is 16 bytes, so a sample touches one cache line for each GPU. */
static int read_lock_owners(const struct cluster_view *view, unsigned int count,
			    unsigned int *owners)
{
	struct gpusync_lock *locks = view->core.locks;
	int err = mirror_read(view->domain, locks, count * sizeof(*locks));

	for (unsigned int engine = 0; engine < count; engine++)
		owners[engine] = gpusync_node_task(locks[engine].owners.head);
	return err;
}

/* The kernel hands a dead task's engines on, but its marks stay. */
static bool has_ended(const struct lgpu_domain *mirror, struct slot *slot)
{
	return mirror_read(mirror, slot, offsetof(struct slot, grant)) || !slot_is_running(slot) ||
	       futex_of(&slot->alive) & FUTEX_OWNER_DIED;
}

/* The locks are in the kernel, so each owner leaves a mark. */
static int read_marked_owners(const struct cluster_view *view, unsigned int count,
			      unsigned int *owners)
{
	const struct lgpu_domain *mirror = view->domain;
	struct engine_board *boards = mirror->shared->boards;
	int err = mirror_read(mirror, boards, count * sizeof(*boards));

	for (unsigned int engine = 0; engine < count; engine++) {
		unsigned int id = boards[engine].owner - 1;
		bool is_owned = id < domain_info(mirror)->max_tasks &&
				!has_ended(mirror, &mirror->slots[id]);

		owners[engine] = is_owned ? id : GPUSYNC_NONE;
	}
	return err;
}

static int sample_cluster(struct lgpu_watch *watch, const struct cluster_view *view)
{
	const struct platform *platform = &watch->mirror.shared->platform;
	unsigned int count = mirror_count_engines(view), owners[MAX_ENGINES];
	int err = is_litmus(watch) ? read_marked_owners(view, count, owners) :
				     read_lock_owners(view, count, owners);

	for (uint64_t rest = view->gpus; rest && !err; rest &= rest - 1) {
		for (unsigned int kind = 0; kind < ENGINES_PER_GPU; kind++) {
			unsigned int engine = platform->gpus[__builtin_ctzll(rest)].engines[kind];
			unsigned int id = owners[engine];

			if (id >= platform->info.max_tasks)
				continue;
			watch->busy_samples[engine]++;
			watch->seen[id].samples[kind]++;
			owners[engine] = GPUSYNC_NONE; /* a shared engine counts once */
		}
	}
	return err;
}

int lgpu_watch_sample(lgpu_watch *watch)
{
	const struct lgpu_domain_info *info = domain_info(&watch->mirror);
	int err = begin_visit(watch);

	if (err)
		return err;
	if (info->arbitration != LGPU_GPUSYNC)
		return end_visit(watch, 0);
	for (unsigned int i = 0; i < info->clusters && !err; i++)
		if (watch->mirror.clusters[i].gpus)
			err = sample_cluster(watch, &watch->mirror.clusters[i]);
	watch->samples++;
	return end_visit(watch, err);
}

static enum lgpu_health health_of_thread(int tid)
{
	char path[48], text[128] = "";
	const char *name_end;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", tid, tid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) /* or /proc hides it */
		return getpgid(tid) < 0 && errno == ESRCH ? LGPU_HEALTH_DEAD : LGPU_HEALTH_GOOD;
	name_end = read(fd, text, sizeof(text) - 3) > 0 ? strrchr(text, ')') : NULL;
	close(fd);
	switch (name_end ? name_end[2] : 'X') {
	case 'T':
	case 't':
		return LGPU_HEALTH_STOPPED;
	case 'X':
	case 'Z':
		return LGPU_HEALTH_DEAD;
	default:
		return LGPU_HEALTH_GOOD;
	}
}

static enum lgpu_health health_of_task(const struct lgpu_domain *mirror, struct slot *slot)
{
	enum lgpu_health health;

	if (!slot_is_running(slot))
		return slot->state == LGPU_TASK_DIED ? LGPU_HEALTH_DEAD : LGPU_HEALTH_GOOD;
	/* First, since a dead thread's id may be a stranger's by now. */
	if (futex_of(&slot->alive) & FUTEX_OWNER_DIED)
		return LGPU_HEALTH_DEAD;
	health = health_of_thread(slot->tid);
	/* It may have left in good order since its slot was read. */
	if (health == LGPU_HEALTH_DEAD && !mirror_read(mirror, &slot->state, sizeof(slot->state)) &&
	    slot->state == LGPU_TASK_STOPPED)
		return LGPU_HEALTH_GOOD;
	return health;
}

static int read_cluster(const struct lgpu_watch *watch, const struct cluster_view *view,
			struct lgpu_cluster_snapshot *cluster)
{
	int result = mirror_read(&watch->mirror, &view->shared->mutex, sizeof(view->shared->mutex));
	uint32_t futex = futex_of(&view->shared->mutex);

	cluster->mutex_tid = (int32_t)(futex & FUTEX_TID_MASK);
	if (!result && view->gpus) {
		result = watch->asks_kernel ? mirror_kernel_locks(view) :
			 is_litmus(watch)   ? mirror_peek_at_kernel_locks(view) :
					      mirror_locks(view, watch->scratch);
	}
	if (result < 0)
		return result;
	cluster->locks = (uint32_t)result;
	if (cluster->mutex_tid && health_of_thread(cluster->mutex_tid) == LGPU_HEALTH_STOPPED)
		cluster->mutex_health = LGPU_HEALTH_STOPPED;
	else if (!cluster->mutex_tid && futex & FUTEX_OWNER_DIED)
		cluster->mutex_health = LGPU_HEALTH_DEAD;
	return 0;
}

static void time_hold(struct seen *seen, const struct gpusync_task *own,
		      struct lgpu_task_snapshot *task, uint64_t time_ns)
{
	struct hold hold = { task->jobs, own->distance };

	memcpy(hold.estimators, own->estimators, sizeof(hold.estimators));
	if (!seen->held_since_ns || memcmp(&hold, &seen->hold, sizeof(hold)) != 0)
		seen->held_since_ns = time_ns;
	seen->hold = hold;
	task->held_ns = time_ns - seen->held_since_ns;
}

static void describe_task(struct lgpu_watch *watch, unsigned int id, struct lgpu_snapshot *snapshot)
{
	struct slot *slot = &watch->mirror.slots[id];
	const struct cluster_view *view = &watch->mirror.clusters[slot->task.cluster];
	struct lgpu_task_snapshot *task = &snapshot->tasks[snapshot->task_count++];
	bool is_at_work = slot_is_running(slot) && !slot->run_over;
	struct seen *seen = &watch->seen[id];

	if (seen->generation != slot->generation)
		seen->throttled_ns = seen->held_since_ns = 0;
	*task = (struct lgpu_task_snapshot){
		.period_ns = slot->task.period_ns,
		.deadline_ns = slot->task.deadline_ns,
		.jobs = slot->jobs,
		.skipped = slot->skipped,
		.misses = slot->misses,
		.release_ns = is_at_work ? slot->open_release_ns : 0,
		.throttled_ns = sub_saturating(slot->throttled_ns, seen->throttled_ns),
		.id = id,
		.state = slot->state,
		.place = is_at_work && slot->is_throttled ? LGPU_PLACE_THROTTLED : LGPU_PLACE_NONE,
		.cluster = view->index,
		.tid = slot->tid,
		.nice = slot->share_nice,
		.gpu = -1,
		.token = -1,
		.partner = -1,
		.inherits = -1,
		.owns = { -1, -1 },
		.awaits = { -1, -1 },
	};
	task->health = health_of_task(&watch->mirror, slot);
	memcpy(task->name, slot->task.name, LGPU_NAME_SIZE - 1);
	memcpy(task->samples, seen->samples, sizeof(task->samples));
	if (view->gpus && snapshot->clusters[view->index].locks <= LGPU_LOCKS_TORN)
		mirror_describe(view, task);
	if (task->place == LGPU_PLACE_HOLDER)
		time_hold(seen, &view->core.tasks[id], task, snapshot->time_ns);
	else
		seen->held_since_ns = 0;
	seen->generation = slot->generation;
	seen->throttled_ns = slot->throttled_ns;
	memset(seen->samples, 0, sizeof(seen->samples));
}

static int take_snapshot(struct lgpu_watch *watch, struct lgpu_snapshot *snapshot)
{
	const struct lgpu_domain *mirror = &watch->mirror;
	const struct lgpu_domain_info *info = domain_info(mirror);
	struct shared *shared = mirror->shared;
	int err = mirror_read(mirror, &shared->start_ns, sizeof(shared->start_ns));

	memset(snapshot, 0, offsetof(struct lgpu_snapshot, tasks));
	snapshot->time_ns = now_ns();
	err = err ?: mirror_read(mirror, &shared->end_ns, sizeof(shared->end_ns));
	for (unsigned int i = 0; i < info->clusters && !err; i++)
		err = read_cluster(watch, &mirror->clusters[i], &snapshot->clusters[i]);
	err = err ?: read_slots(mirror);
	if (err)
		return err;

	for (unsigned int id = 0; id < info->max_tasks; id++) {
		const struct slot *slot = &mirror->slots[id];

		if (slot->state > LGPU_TASK_DIED || slot->task.cluster >= info->clusters)
			return fail(LGPU_EDOMAIN,
				    "the domain %s is damaged, in the place of task %u",
				    mirror->segment.name, id);
		if (slot->state != LGPU_TASK_NONE)
			describe_task(watch, id, snapshot);
	}
	snapshot->start_ns = shared->start_ns;
	snapshot->end_ns = shared->end_ns;
	snapshot->interval_ns = snapshot->time_ns - watch->snapshot_ns;
	snapshot->samples = watch->samples;
	memcpy(snapshot->busy_samples, watch->busy_samples, sizeof(watch->busy_samples));
	memset(watch->busy_samples, 0, sizeof(watch->busy_samples));
	watch->samples = 0;
	watch->snapshot_ns = snapshot->time_ns;
	return 0;
}

int lgpu_watch_snapshot(lgpu_watch *watch, struct lgpu_snapshot *snapshot)
{
	return begin_visit(watch) ?: end_visit(watch, take_snapshot(watch, snapshot));
}
