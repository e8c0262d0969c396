// SPDX-License-Identifier: MIT
/* The thread that empties the tasks' rings into the trace file. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "domain/domain.h"
#include "posix/fifo.h"

#define DRAIN_INTERVAL_NS (20 * NS_PER_MS)
#define BACKLOG_BATCH 128
#define MAX_BACKLOG_JOBS (UINT64_C(1) << 20) /* per task; any more are counted as lost */

struct recorder {
	struct lgpu_domain *domain;
	int fd;
	int write_errno; /* the first; nothing is written after it */
	pthread_t thread;
	_Atomic uint32_t ending;
	struct lgpu_trace_run run; /* as last written, without the time of that */
	uint64_t backlog_lost;
	struct {
		uint32_t generation;
		uint64_t next_job; /* every earlier one has been written, or lost */
	} tasks[LGPU_MAX_TASKS];
};

static void write_parts(struct recorder *recorder, struct iovec *parts, int count)
{
	while (count && !recorder->write_errno) {
		ssize_t done = writev(recorder->fd, parts, count);

		if (done < 0 && errno != EINTR)
			recorder->write_errno = errno;
		for (; count && done >= (ssize_t)parts->iov_len; parts++, count--)
			done -= (ssize_t)parts->iov_len;
		if (count && done > 0)
			*parts = (struct iovec){ (char *)parts->iov_base + done,
						 parts->iov_len - (size_t)done };
	}
}

static void write_block(struct recorder *recorder, enum lgpu_block_kind kind, const void *records,
			size_t record_bytes, uint64_t count)
{
	struct lgpu_trace_block block = { kind, (uint32_t)record_bytes, count };
	struct iovec parts[] = { { &block, sizeof(block) },
				 { (void *)records, record_bytes * count } };

	write_parts(recorder, parts, ARRAY_SIZE(parts));
}

static void drain(struct recorder *recorder, struct ring *ring, enum lgpu_block_kind kind,
		  const void *records, size_t record_bytes, uint32_t capacity)
{
	uint64_t read = load_relaxed(&ring->read), written = load_acquire(&ring->written);

	while (read != written) {
		uint64_t first = read % capacity, count = min_u64(written - read, capacity - first);

		write_block(recorder, kind, (const char *)records + first * record_bytes,
			    record_bytes, count);
		if (kind == LGPU_BLOCK_JOBS) {
			const struct lgpu_trace_job *last =
				(const struct lgpu_trace_job *)records + first + count - 1;

			recorder->tasks[last->task % LGPU_MAX_TASKS].next_job = last->job + 1;
		}
		read += count;
		store_release(&ring->read, read); /* pairs with the acquire in ring_has_room() */
	}
}

static void drain_outlines(struct recorder *recorder)
{
	struct ring *ring = &recorder->domain->shared->outlines;
	char *bytes = domain_outlines(recorder->domain);
	uint64_t read = load_relaxed(&ring->read), written = load_acquire(&ring->written);
	size_t first = read % OUTLINE_RING_BYTES;
	size_t before_wrap = min_u64(written - read, OUTLINE_RING_BYTES - first);
	struct iovec parts[] = { { bytes + first, before_wrap },
				 { bytes, written - read - before_wrap } };

	if (read == written)
		return;
	write_parts(recorder, parts, ARRAY_SIZE(parts));
	store_release(&ring->read, written); /* pairs with the acquire in ring_has_room() */
}

/* False while the slot has never had a task. */
static bool drain_task(struct recorder *recorder, unsigned int id)
{
	struct lgpu_domain *domain = recorder->domain;
	struct tracer tracer = domain_tracer(domain, id);
	struct slot *slot = &domain->slots[id];

	if (atomic_load(&slot->generation) != recorder->tasks[id].generation) {
		struct lgpu_trace_task task;

		shared_mutex_lock(&domain->shared->roster);
		task = slot->task;
		recorder->tasks[id].generation = atomic_load(&slot->generation);
		pthread_mutex_unlock(&domain->shared->roster);
		recorder->tasks[id].next_job = 0;
		write_block(recorder, LGPU_BLOCK_TASKS, &task, sizeof(task), 1);
	}
	if (!recorder->tasks[id].generation)
		return false;
	drain(recorder, tracer.job_ring, LGPU_BLOCK_JOBS, tracer.jobs, sizeof(*tracer.jobs),
	      JOB_RING_RECORDS);
	drain(recorder, tracer.event_ring, LGPU_BLOCK_EVENTS, tracer.events, sizeof(*tracer.events),
	      tracer.event_capacity);
	drain(recorder, tracer.invocation_ring, LGPU_BLOCK_INVOCATIONS, tracer.invocations,
	      sizeof(*tracer.invocations), INVOCATION_RING_RECORDS);
	return true;
}

static void write_run(struct recorder *recorder, bool complete)
{
	const struct lgpu_domain *domain = recorder->domain;
	struct lgpu_trace_run run = { atomic_load(&domain->shared->start_ns),
				      atomic_load(&domain->shared->end_ns),
				      .events_lost = load_relaxed(&domain->shared->outlines.lost),
				      .jobs_lost = recorder->backlog_lost, .complete = complete };

	for (unsigned int id = 0; id < domain_info(domain)->max_tasks; id++) {
		run.events_lost += load_relaxed(&domain->slots[id].events.lost);
		run.events_lost += load_relaxed(&domain->slots[id].invocations.lost);
		run.jobs_lost += load_relaxed(&domain->slots[id].job_records.lost);
	}
	if (complete)
		run.end_ns = min_u64(run.end_ns, max_u64(now_ns(), run.start_ns));
	if (!memcmp(&run, &recorder->run, sizeof(run)))
		return;
	recorder->run = run;
	run.written_ns = now_ns();
	write_block(recorder, LGPU_BLOCK_RUN, &run, sizeof(run), 1);
}

static void *recorder_main(void *arg)
{
	struct recorder *recorder = arg;
	const struct lgpu_domain *domain = recorder->domain;

	/* Above the system's ordinary load, and yet it takes no time from a real-time job. */
	if (domain_info(domain)->cpu_priorities_enforced)
		fifo_set_rank(0, RECORDER_RANK);
	while (!atomic_load(&recorder->ending)) {
		write_run(recorder, false);
		drain_outlines(recorder);
		for (unsigned int id = 0; id < domain_info(domain)->max_tasks; id++)
			drain_task(recorder, id);
		futex_wait(&recorder->ending, false, now_ns() + DRAIN_INTERVAL_NS);
	}
	return NULL;
}

int lgpu_domain_record(lgpu_domain *domain, const char *path)
{
	struct lgpu_trace_header header = { .format = LGPU_TRACE_FORMAT };
	const struct platform *platform = &domain->shared->platform;
	struct recorder *recorder;
	int err;

	if (atomic_exchange(&domain->shared->tracing, true))
		return fail(EALREADY, "the domain %s is being recorded already",
			    platform->info.name);
	recorder = calloc(1, sizeof(*recorder));
	if (!recorder) {
		err = refuse(ENOMEM);
		goto stop_tracing;
	}
	recorder->domain = domain;
	recorder->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (recorder->fd < 0) {
		err = fail_errno("cannot create %s", path);
		goto free_recorder;
	}
	memcpy(header.magic, LGPU_TRACE_MAGIC, sizeof(header.magic));
	write_parts(recorder, &(struct iovec){ &header, sizeof(header) }, 1);
	write_block(recorder, LGPU_BLOCK_DOMAIN, &platform->info, sizeof(platform->info), 1);
	write_block(recorder, LGPU_BLOCK_GPUS, platform->gpus, sizeof(*platform->gpus),
		    platform->info.gpus);
	errno = recorder->write_errno;
	err = errno ? fail_errno("cannot write %s", path) :
		      start_thread(&recorder->thread, "lgpu-recorder", recorder_main, recorder);
	if (!err) {
		domain->recorder = recorder;
		return 0;
	}
	close(recorder->fd);
	unlink(path);
free_recorder:
	free(recorder);
stop_tracing:
	atomic_store(&domain->shared->tracing, false);
	return err;
}

/*
 * The jobs that were released and have no record: the one that the task is in or was killed in, and
 * those waiting behind it. A task that hangs could not report them itself.
 */
static void finish_task(struct recorder *recorder, unsigned int id)
{
	const struct slot *slot = &recorder->domain->slots[id];
	uint64_t until_ns = min_u64(atomic_load(&recorder->domain->shared->end_ns),
				    atomic_load(&slot->died_ns) ?: now_ns());
	/* Pairs with set_open_job(): the job is read on both sides of its release. */
	uint64_t job = atomic_load(&slot->open_job),
		 release_ns = atomic_load(&slot->open_release_ns);
	struct lgpu_trace_job batch[BACKLOG_BATCH];
	unsigned int count = 0;

	if (job != atomic_load(&slot->open_job))
		release_ns = 0;
	if (!drain_task(recorder, id))
		return;
	for (uint64_t last = job + MAX_BACKLOG_JOBS; release_ns && release_ns < until_ns; job++) {
		if (job == last) {
			recorder->backlog_lost += (until_ns - release_ns) / slot->task.period_ns;
			break;
		}
		if (job >= recorder->tasks[id].next_job)
			batch[count++] =
				job_record(&slot->task, job, release_ns, LGPU_JOB_UNFINISHED);
		if (count == BACKLOG_BATCH) {
			write_block(recorder, LGPU_BLOCK_JOBS, batch, sizeof(*batch), count);
			count = 0;
		}
		if (!slot->task.period_ns || atomic_load(&slot->event_driven))
			break;
		release_ns = next_release_ns(&slot->task, job, release_ns);
	}
	if (count)
		write_block(recorder, LGPU_BLOCK_JOBS, batch, sizeof(*batch), count);
}

int lgpu_domain_record_end(lgpu_domain *domain)
{
	struct recorder *recorder = domain->recorder;
	int error;

	if (!recorder)
		return fail(EINVAL, "this process is not recording the domain");
	atomic_store(&recorder->ending, true);
	futex_wake_all(&recorder->ending);
	pthread_join(recorder->thread, NULL);
	drain_outlines(recorder);
	for (unsigned int id = 0; id < domain_info(domain)->max_tasks; id++)
		finish_task(recorder, id);
	write_run(recorder, true);
	error = close(recorder->fd) && !recorder->write_errno ? errno : recorder->write_errno;
	free(recorder);
	domain->recorder = NULL;
	atomic_store(&domain->shared->tracing, false);
	return error ? fail(error, "the trace is cut off: %s", strerror(error)) : 0;
}
