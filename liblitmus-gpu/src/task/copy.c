// SPDX-License-Identifier: MIT
/*
 * Chunked copies, by each method. A chunk is a request of its own, so a copy delays others by one
 * chunk at most. Pageable memory goes through the task's pinned staging buffer, and that memcpy()
 * runs outside the lock: handed such memory, the driver would stage it itself, at times that no
 * lock knows of.
 */
#include <string.h>

#include "mapping/streaming.h"
#include "task/span.h"

struct copy {
	enum lgpu_direction direction;
	enum lgpu_method method;
	char *host;
	char *device;
	size_t size;
};

/* Memory between a copy's ends, that the CPU and the GPU both reach. */
struct relay {
	char *host;
	char *device;
	size_t size;
};

static int check_range(const struct lgpu_buffer *buffer, size_t offset, size_t size)
{
	if (offset > buffer->size || size > buffer->size - offset)
		return fail(ERANGE, "%zu bytes at offset %zu do not fit in a buffer of %zu", size,
			    offset, buffer->size);
	return 0;
}

int check_range_on(const struct lgpu_task *task, const struct lgpu_buffer *buffer, size_t offset,
		   size_t size, unsigned int gpu)
{
	if (!buffer || (buffer->task != task && buffer->domain != task->domain))
		return fail(EINVAL, "the buffer is not this task's, nor shared in its domain");
	if (!buffer->address[gpu])
		return fail(LGPU_ENOGPU, "the buffer was not made for GPU %u", gpu);
	return check_range(buffer, offset, size);
}

/* Never so that a single byte is left, which CUDA would give to no copy engine. */
size_t chunk_bytes_of(const struct lgpu_task *task, size_t left, size_t most)
{
	most = min_u64(most, task->platform->info.chunk_bytes);
	if (left <= most)
		return left;
	return most - (left - most == 1 && most > 2);
}

static enum lgpu_work purpose_of(const struct copy *copy)
{
	return copy->direction == LGPU_IN ? LGPU_WORK_COPY_IN : LGPU_WORK_COPY_OUT;
}

/* A pipeline keeps its lock from chunk to chunk, so it is given no more than the budget has. */
static int pipeline_within_budget(struct lgpu_task *task, struct work work, enum lgpu_work purpose)
{
	uint64_t chunk_bytes = task->platform->info.chunk_bytes;
	int err = 0;

	for (size_t left = work.size; left && !err; left -= work.size) {
		uint64_t needed = (left - 1) / chunk_bytes + 1;
		uint64_t chunks = min_u64(needed, budget_chunks_at_once(task));

		work.size = left;
		if (chunks < needed)
			work.size =
				(chunks - 1) * chunk_bytes +
				chunk_bytes_of(task, left - (chunks - 1) * chunk_bytes, SIZE_MAX);
		err = within_budget(task, GPUSYNC_USE_CHUNKS, chunks,
				    run_pipelined(task, &work, purpose));
		work.to = (char *)work.to + work.size;
		work.from = (const char *)work.from + work.size;
	}
	return err;
}

/* Has the GPU move @size bytes between @near, which it can reach, and @device. */
static int move_by_gpu(struct lgpu_task *task, const struct copy *copy, char *near, char *device,
		       size_t size)
{
	static const unsigned int blocks[LGPU_METHODS] = {
		[LGPU_METHOD_BLOCK] = 1, [LGPU_METHOD_BLOCK4] = 4
	};
	bool inbound = copy->direction == LGPU_IN;
	struct work work = { inbound ? WORK_COPY_IN : WORK_COPY_OUT,
			     task->token.gpu,
			     .to = inbound ? device : near,
			     .from = inbound ? near : device,
			     .size = size,
			     .blocks = blocks[copy->method] };
	int err = 0;

	if (copy->method != LGPU_METHOD_DMA)
		work.type = WORK_COPY_BLOCKS;
	else if (task->platform->info.flags & LGPU_DOMAIN_PIPELINE &&
		 task->held_engine == NO_ENGINE)
		return unlikely(task->budget.applies) ?
			       pipeline_within_budget(task, work, purpose_of(copy)) :
			       run_pipelined(task, &work, purpose_of(copy));
	for (; size && !err; size -= work.size) {
		work.size = chunk_bytes_of(task, size, SIZE_MAX);
		err = run_work(task, &work, purpose_of(copy));
		work.to = (char *)work.to + work.size;
		work.from = (const char *)work.from + work.size;
	}
	return err;
}

int copy_by_dma(struct lgpu_task *task, enum lgpu_direction direction, struct extent extent)
{
	const struct copy copy = { direction, LGPU_METHOD_DMA };
	char *from = (char *)extent.from;

	return direction == LGPU_IN ? move_by_gpu(task, &copy, from, extent.to, extent.size) :
				      move_by_gpu(task, &copy, extent.to, from, extent.size);
}

/* Has the CPU move @size bytes between the program's memory and @near. */
static void move_by_cpu(enum lgpu_direction direction, char *host, char *near, size_t size,
			bool is_mapped)
{
	if (host == near)
		return;
	if (!is_mapped)
		memmove(direction == LGPU_IN ? near : host, direction == LGPU_IN ? host : near,
			size);
	else if (direction == LGPU_IN)
		mapped_write_through(near, host, size);
	else
		lgpu_mapped_read(host, near, size);
}

static int copy_through(struct lgpu_task *task, const struct copy *copy, struct relay relay)
{
	bool inbound = copy->direction == LGPU_IN, is_mapped = copy->method == LGPU_METHOD_MEMWND;
	size_t bytes;
	int err = 0;

	for (size_t done = 0; done < copy->size && !err; done += bytes) {
		char *device = copy->device + done;
		/* Thread blocks are fast only if both ends are aligned alike. */
		size_t skew = copy->method == LGPU_METHOD_DMA || relay.size < 2 * VECTOR_BYTES ?
				      0 :
				      (uintptr_t)device % VECTOR_BYTES;

		bytes = chunk_bytes_of(task, copy->size - done, relay.size - skew);
		if (inbound)
			move_by_cpu(LGPU_IN, copy->host + done, relay.host + skew, bytes,
				    is_mapped);
		err = move_by_gpu(task, copy, relay.device + skew, device, bytes);
		if (!inbound && !err)
			move_by_cpu(LGPU_OUT, copy->host + done, relay.host + skew, bytes,
				    is_mapped);
	}
	return err;
}

/* It uses no engine, so it takes no lock, and in the trace it is time on the CPU. */
static int copy_by_iorw(struct lgpu_task *task, const struct copy *copy, char *near, bool is_mapped)
{
	struct span span = { .purpose = purpose_of(copy) };

	span_begin(task, &span, copy->size);
	move_by_cpu(copy->direction, copy->host, near, copy->size, is_mapped);
	span_end(task, &span);
	return 0;
}

static int copy_host(struct lgpu_task *task, enum lgpu_direction direction,
		     const struct lgpu_buffer *buffer, size_t offset, char *host, size_t size)
{
	const struct host_memory *staging = &task->staging;
	int err = check_range_on(task, buffer, offset, size, task->token.gpu);
	int gpu = (int)task->token.gpu;
	struct copy copy = { direction, .host = host, .size = size };

	if (err || !size)
		return err;
	if (!host)
		return fail(EINVAL, "the host address of a copy is NULL");
	copy.method = lgpu_buffer_get_method(buffer, direction, size);
	copy.device = (char *)buffer->address[gpu] + offset;
	if (copy.method == LGPU_METHOD_IORW) {
		char *near = (char *)lgpu_buffer_host_address(buffer, gpu) + offset;

		return within_budget(
			task, GPUSYNC_USE_CHUNKS, 0,
			copy_by_iorw(task, &copy, near, buffer->flags & LGPU_BUFFER_MAPPED));
	}
	if (copy.method == LGPU_METHOD_MEMWND)
		return copy_through(task, &copy,
				    (struct relay){ lgpu_buffer_host_address(task->window, gpu),
						    task->window->address[gpu], WINDOW_BYTES });
	if (host_memory_is_pinned(task, host, size))
		return move_by_gpu(task, &copy, host, copy.device, size);
	return copy_through(task, &copy,
			    (struct relay){ staging->memory, staging->memory, staging->size });
}

int lgpu_copy_in_at(lgpu_task *task, lgpu_buffer *to, size_t offset, const void *from, size_t size)
{
	return check_token(task) ?: copy_host(task, LGPU_IN, to, offset, (char *)from, size);
}

int lgpu_copy_out_at(lgpu_task *task, void *to, const lgpu_buffer *from, size_t offset, size_t size)
{
	return check_token(task) ?: copy_host(task, LGPU_OUT, from, offset, to, size);
}

int lgpu_copy_in(lgpu_task *task, lgpu_buffer *to, const void *from, size_t size)
{
	return check_token(task) ?: copy_host(task, LGPU_IN, to, 0, (char *)from, size);
}

int lgpu_copy_out(lgpu_task *task, void *to, const lgpu_buffer *from, size_t size)
{
	return check_token(task) ?: copy_host(task, LGPU_OUT, from, 0, to, size);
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

int migrate_extent(struct lgpu_task *task, unsigned int from_gpu, struct extent extent)
{
	struct work work = { WORK_COPY_PEER, task->token.gpu, from_gpu };
	bool direct = from_gpu == work.gpu || migrates_directly(task, work.gpu, from_gpu);
	int err = 0;

	for (size_t done = 0; done < extent.size && !err; done += work.size) {
		work.size = chunk_bytes_of(task, extent.size - done,
					   direct ? SIZE_MAX : task->staging.size);
		work.to = (char *)extent.to + done;
		work.from = (const char *)extent.from + done;
		err = direct ? run_work(task, &work, LGPU_WORK_MIGRATION) :
			       migrate_through_host(task, &work);
	}
	return err;
}

int migrate_range(struct lgpu_task *task, const struct lgpu_buffer *buffer, size_t offset,
		  size_t size)
{
	unsigned int to = task->token.gpu, from = task->previous_gpu;

	if (from == NO_GPU || from == to || buffer->flags & LGPU_BUFFER_HPIN)
		return 0;
	return migrate_extent(task, from,
			      (struct extent){ (char *)buffer->address[to] + offset,
					       (char *)buffer->address[from] + offset, size });
}

int lgpu_copy_from_previous(lgpu_task *task, lgpu_buffer *buffer, size_t offset, size_t size)
{
	int err = check_token(task) ?: check_buffer(task, buffer);

	err = err ?: check_range(buffer, offset, size);
	if (!err && task->held_engine != NO_ENGINE)
		return refuse(LGPU_EHASENGINE);
	return err ?: migrate_range(task, buffer, offset, size);
}
