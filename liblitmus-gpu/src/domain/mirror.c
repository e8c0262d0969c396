// SPDX-License-Identifier: MIT
/* Copying a cluster's lock state without its mutex, and making sense of the copy. */
#include "domain/mirror.h"

#include <linux/litmus_gpusync.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "litmus/backend.h"

#define COPIES 6 /* each costs the tasks a cache miss per line that they write next */

static int read_into(const struct lgpu_domain *mirror, void *to, const void *part, size_t bytes)
{
	off_t offset = (const char *)part - (const char *)mirror->shared;

	if (pread(mirror->segment.fd, to, bytes, offset) != (ssize_t)bytes)
		return fail(LGPU_EDOMAIN, "the domain %s is damaged: its file is cut short",
			    mirror->segment.name);
	return 0;
}

int mirror_read(const struct lgpu_domain *mirror, void *part, size_t bytes)
{
	return read_into(mirror, part, part, bytes);
}

unsigned int mirror_count_engines(const struct cluster_view *view)
{
	const struct lgpu_gpu_info *gpus = view->domain->shared->platform.gpus;
	uint64_t highest = 0;

	for (uint64_t rest = view->gpus; rest; rest &= rest - 1)
		for (unsigned int kind = 0; kind < ENGINES_PER_GPU; kind++)
			highest = max_u64(highest, gpus[__builtin_ctzll(rest)].engines[kind]);
	return (unsigned int)highest + 1;
}

/* gpusync_undo_rollback(), on the copy and trusting no entry. False if one is impossible. */
static bool roll_back(const struct gpusync *core, uint32_t count)
{
	while (count--) {
		const struct gpusync_undo_entry *entry = gpusync_undo_entries(core->log) + count;
		ptrdiff_t at = entry->offset - ((char *)core->state - (char *)core->log);

		if (at < 0 || (entry->bytes != 2 && entry->bytes != 4 && entry->bytes != 8) ||
		    at % entry->bytes)
			return false;
		if ((size_t)at >= mirrored_bytes(core))
			continue;
		core->log->count = count + 1;
		gpusync_undo_step(core->log);
	}
	return true;
}

static bool is_in_an_fq(const struct gpusync_task *task)
{
	return task->place == GPUSYNC_WAITER || task->place == GPUSYNC_HOLDER;
}

static bool is_none_or_below(unsigned int index, unsigned int count)
{
	return index == GPUSYNC_NONE || index < count;
}

/* Whether every index in the task's record is in range. A torn record may fail this too. */
static bool is_in_range(const struct cluster_view *view, const struct gpusync_task *task,
			unsigned int engines)
{
	const struct lgpu_domain_info *info = domain_info(view->domain);

	return task->place <= GPUSYNC_HOLDER && task->effective < info->max_tasks &&
	       is_none_or_below(task->partner, info->max_tasks) &&
	       is_none_or_below(task->claims[0].lock, engines) &&
	       is_none_or_below(task->claims[1].lock, engines) &&
	       (!is_in_an_fq(task) || (task->gpu < __builtin_popcountll(view->gpus) &&
				       task->slot < info->tokens_per_gpu));
}

/* What holds between steps, and is quick to check: donations pair up, and owners are counted. */
static bool is_whole(const struct cluster_view *view)
{
	const struct gpusync *core = &view->core;
	unsigned int engines = mirror_count_engines(view), owners[MAX_ENGINES] = { 0 };

	for (unsigned int id = 0; id < domain_info(view->domain)->max_tasks; id++) {
		const struct gpusync_task *task = &core->tasks[id];

		if (!is_in_range(view, task, engines) ||
		    (task->partner != GPUSYNC_NONE && core->tasks[task->partner].partner != id))
			return false;
		for (unsigned int i = 0; i < GPUSYNC_CLAIMS; i++)
			if (gpusync_owned_lock(core, id, i) != GPUSYNC_NONE)
				owners[task->claims[i].lock]++;
	}
	for (unsigned int engine = 0; engine < engines; engine++)
		if (owners[engine] != core->locks[engine].nr_owners)
			return false;
	return true;
}

/*
 * The tasks keep no sequence count, which would cost each of their steps two stores. So the state
 * is read before and after the log, and taken as still if the two are equal. The log then takes
 * back the half step of a task that is preempted, stopped or dead inside the mutex.
 */
static int copy_once(const struct cluster_view *view, void *scratch)
{
	const struct gpusync *core = &view->core;
	size_t bytes = mirrored_bytes(core);
	struct gpusync_undo log = { 0 };
	int err = read_into(view->domain, scratch, core->state, bytes);

	err = err ?: read_into(view->domain, &log, core->log, sizeof(log));
	if (!err && (log.capacity != core->log->capacity || log.count > log.capacity))
		return LGPU_LOCKS_DAMAGED;
	if (!err && log.count)
		err = mirror_read(view->domain, gpusync_undo_entries(core->log),
				  log.count * sizeof(struct gpusync_undo_entry));
	err = err ?: mirror_read(view->domain, core->state, bytes);
	if (err)
		return err;
	if (memcmp(scratch, core->state, bytes) != 0)
		return LGPU_LOCKS_TORN;
	return roll_back(core, log.count) && is_whole(view) ? LGPU_LOCKS_EXACT : LGPU_LOCKS_DAMAGED;
}

/* Busy tasks can leave two equal copies of a half step by chance, but damage stays. */
int mirror_locks(const struct cluster_view *view, void *scratch)
{
	int verdict = LGPU_LOCKS_DAMAGED;

	for (int copy = 0; copy < COPIES; copy++) {
		int result = copy_once(view, scratch);

		if (result <= LGPU_LOCKS_EXACT)
			return result;
		verdict = result < verdict ? result : verdict;
	}
	return verdict;
}

/* The layout is no part of the kernel's ABI, so a state of another size is not read. */
static uint32_t kernel_state_bytes(const struct cluster_view *view)
{
	struct gpusync_config config;

	cluster_configure(&config, &view->domain->shared->platform, view->gpus);
	return (uint32_t)gpusync_state_bytes(&config);
}

int mirror_kernel_locks(const struct cluster_view *view)
{
	int od = litmus_open_object(view, LITMUS_GPUSYNC_NONE, NO_GPU), size, error;
	struct litmus_gpusync_snapshot request = { (uint32_t)od, 0, (uintptr_t)view->core.state };

	if (od < 0)
		return od;
	request.size = kernel_state_bytes(view);
	size = ioctl(control_fd_of(view), LRT_gpusync_snapshot, &request);
	error = errno;
	litmus_close_object(view, od);
	if (size < 0)
		return fail(error, "cannot read the locks in the kernel: %s",
			    error == EPERM ? "that needs CAP_SYS_NICE" : strerror(error));
	if ((uint32_t)size != request.size)
		return fail(ENOTSUP,
			    "the kernel's lock state has another layout than the library's");
	return is_whole(view) ? LGPU_LOCKS_EXACT : LGPU_LOCKS_DAMAGED;
}

/* A kernel without this call, or with another layout, keeps its locks to itself. */
int mirror_peek_at_kernel_locks(const struct cluster_view *view)
{
	const struct gpusync *core = &view->core;
	struct litmus_gpusync_peek request = { .fd = (uint32_t)view->domain->segment.fd,
					       .id = view->index,
					       .size = (uint32_t)mirrored_bytes(core),
					       .buffer = (uintptr_t)core->state };
	int size, copies = 0;

	do
		size = ioctl(control_fd_of(view), LRT_gpusync_peek, &request);
	while (size < 0 && errno == EAGAIN && ++copies < COPIES);
	if (copies == COPIES)
		return LGPU_LOCKS_TORN;
	if (size < 0 && errno == ENOENT) { /* the object lasts only while it has members */
		for (unsigned int id = 0; id < domain_info(view->domain)->max_tasks; id++)
			core->tasks[id].place = GPUSYNC_ABSENT;
		return LGPU_LOCKS_EXACT;
	}
	if (size < 0 || (uint32_t)size != kernel_state_bytes(view))
		return LGPU_LOCKS_IN_KERNEL;
	return is_whole(view) ? LGPU_LOCKS_EXACT : LGPU_LOCKS_DAMAGED;
}

/* The list may be torn, so the walk is bounded. */
static uint64_t engine_turn(const struct cluster_view *view, unsigned int id, unsigned int claim)
{
	const struct lgpu_domain_info *info = domain_info(view->domain);
	const struct gpusync_task *tasks = view->core.tasks;
	unsigned int node = tasks[id].links[claim].prev, ahead = 0;

	if (info->engine_order == LGPU_ORDER_PRIORITY)
		return tasks[id].effective_deadline;
	for (; gpusync_node_task(node) < info->max_tasks && ahead < info->max_tasks; ahead++)
		node = tasks[gpusync_node_task(node)].links[node % GPUSYNC_CLAIMS].prev;
	return ahead;
}

void mirror_describe(const struct cluster_view *view, struct lgpu_task_snapshot *task)
{
	static const uint8_t places[] = {
		[GPUSYNC_IN_PQ] = LGPU_PLACE_PQ,
		[GPUSYNC_DONOR] = LGPU_PLACE_DONOR,
		[GPUSYNC_WAITER] = LGPU_PLACE_FQ,
		[GPUSYNC_HOLDER] = LGPU_PLACE_HOLDER,
	};
	const struct gpusync_task *own = &view->core.tasks[task->id];
	uint64_t cost_ns;

	if (own->place == GPUSYNC_ABSENT || !is_in_range(view, own, mirror_count_engines(view)))
		return;
	task->place = places[own->place] ?: task->place;
	task->turn = own->place == GPUSYNC_WAITER ? own->ticket : own->deadline;
	task->partner = own->partner == GPUSYNC_NONE ? -1 : own->partner;
	task->inherits = own->effective == task->id ? -1 : own->effective;
	if (is_in_an_fq(own)) {
		task->gpu = view->domain_gpu[own->gpu];
		task->token = own->slot;
	}
	cost_ns = own->place == GPUSYNC_HOLDER ? own->charged_ns :
						 gpusync_estimate_ns(&view->core, task->id, 0);
	/* Without a sample the core charges 1 to 4 ns, only to rank the distances. */
	task->predicted_ns = cost_ns > GPUSYNC_DISTANCES ? cost_ns : 0;

	for (unsigned int i = 0; i < GPUSYNC_CLAIMS; i++) {
		if (own->claims[i].lock == GPUSYNC_NONE)
			continue;
		(own->claims[i].waiting ? task->awaits : task->owns)[i] = own->claims[i].lock;
		task->engine_turn[i] = own->claims[i].waiting ? engine_turn(view, task->id, i) : 0;
	}
}
