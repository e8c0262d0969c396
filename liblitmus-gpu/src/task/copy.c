// SPDX-License-Identifier: MIT
/*
 * Chunked copies. Each chunk is a request of its own, so a copy delays others by one chunk at most.
 * Pageable memory goes through the task's pinned staging buffer, and that memcpy() runs outside the
 * lock: handed such memory, the driver would stage it itself, at times that no lock knows of.
 */
#include <string.h>

#include "task/task.h"

/*
 * CUDA may send an inbound copy of up to this size through the execution engine, where it waits for
 * other processes' kernels though it holds only a copy engine's lock.
 */
#define INLINED_BYTES ((size_t)64 << 10)

static int check_range(const struct lgpu_task *task, const struct lgpu_buffer *buffer,
		       size_t offset, size_t size)
{
	if (!buffer || buffer->task != task)
		return fail(EINVAL, "the buffer is not this task's");
	if (offset > buffer->size || size > buffer->size - offset)
		return fail(ERANGE, "%zu bytes at offset %zu do not fit in a buffer of %zu", size,
			    offset, buffer->size);
	return 0;
}

/* The chunk before the last gives some of its bytes to a last one that would be inlined. */
static size_t piece_bytes(const struct lgpu_task *task, size_t left, bool staged)
{
	size_t most =
		min_u64(task->platform->info.chunk_bytes, staged ? task->staging.size : SIZE_MAX);

	if (left <= most)
		return left;
	if (left - most <= INLINED_BYTES && most > 2 * INLINED_BYTES)
		return most - INLINED_BYTES;
	return most;
}

static int copy_host(struct lgpu_task *task, enum work_type type, const struct lgpu_buffer *buffer,
		     size_t offset, char *host, size_t size)
{
	int err = check_range(task, buffer, offset, size);
	bool inbound = type == WORK_COPY_IN, staged;
	struct work work = { type, task->token.gpu };

	if (err || !size)
		return err;
	if (!host)
		return fail(EINVAL, "the host address of a copy is NULL");
	staged = !host_memory_is_pinned(task, host, size);
	for (size_t done = 0; done < size && !err; done += work.size) {
		char *device = (char *)buffer->address[work.gpu] + offset + done;
		char *pinned = staged ? task->staging.memory : host + done;

		work.size = piece_bytes(task, size - done, staged);
		work.to = inbound ? device : pinned;
		work.from = inbound ? pinned : device;
		if (staged && inbound)
			memcpy(pinned, host + done, work.size);
		err = run_work(task, &work, inbound ? LGPU_WORK_COPY_IN : LGPU_WORK_COPY_OUT);
		if (staged && !inbound && !err)
			memcpy(host + done, pinned, work.size);
	}
	return err;
}

int lgpu_copy_in_at(lgpu_task *task, lgpu_buffer *to, size_t offset, const void *from, size_t size)
{
	return check_token(task) ?: copy_host(task, WORK_COPY_IN, to, offset, (char *)from, size);
}

int lgpu_copy_out_at(lgpu_task *task, void *to, const lgpu_buffer *from, size_t offset, size_t size)
{
	return check_token(task) ?: copy_host(task, WORK_COPY_OUT, from, offset, to, size);
}

int lgpu_copy_in(lgpu_task *task, lgpu_buffer *to, const void *from, size_t size)
{
	return check_token(task) ?: copy_host(task, WORK_COPY_IN, to, 0, (char *)from, size);
}

int lgpu_copy_out(lgpu_task *task, void *to, const lgpu_buffer *from, size_t size)
{
	return check_token(task) ?: copy_host(task, WORK_COPY_OUT, from, 0, to, size);
}

bool migrates_directly(const struct lgpu_task *task, unsigned int to, unsigned int from)
{
	return task->platform->info.migration == LGPU_MIGRATE_PEER &&
	       task->platform->gpus[to].peers & bit(from);
}

/* Two copies, with one lock at a time. */
static int migrate_through_host(struct lgpu_task *task, const struct work *whole)
{
	struct work out = { WORK_COPY_OUT, whole->from_gpu, .to = task->staging.memory,
			    .from = whole->from, .size = whole->size };
	struct work in = { WORK_COPY_IN, whole->gpu, .to = whole->to, .from = task->staging.memory,
			   .size = whole->size };
	int err = run_work(task, &out, LGPU_WORK_MIGRATION);

	return err ?: run_work(task, &in, LGPU_WORK_MIGRATION);
}

int migrate_range(struct lgpu_task *task, const struct lgpu_buffer *buffer, size_t offset,
		  size_t size)
{
	struct work work = { WORK_COPY_PEER, task->token.gpu, task->previous_gpu };
	bool direct;
	int err = 0;

	if (work.from_gpu == NO_GPU || work.from_gpu == work.gpu)
		return 0;
	direct = migrates_directly(task, work.gpu, work.from_gpu);
	for (size_t done = 0; done < size && !err; done += work.size) {
		work.size = piece_bytes(task, size - done, !direct);
		work.to = (char *)buffer->address[work.gpu] + offset + done;
		work.from = (const char *)buffer->address[work.from_gpu] + offset + done;
		err = direct ? run_work(task, &work, LGPU_WORK_MIGRATION) :
			       migrate_through_host(task, &work);
	}
	return err;
}

int lgpu_copy_from_previous(lgpu_task *task, lgpu_buffer *buffer, size_t offset, size_t size)
{
	int err = check_token(task) ?: check_range(task, buffer, offset, size);

	if (!err && task->held_engine != NO_ENGINE)
		return refuse(LGPU_EHASENGINE);
	return err ?: migrate_range(task, buffer, offset, size);
}
