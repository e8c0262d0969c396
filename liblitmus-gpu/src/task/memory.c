// SPDX-License-Identifier: MIT
/* A task's buffers and pinned memory. */
#include <stdlib.h>

#include "litmus_gpu_io.h"
#include "task/task.h"

int check_buffer(const struct lgpu_task *task, const struct lgpu_buffer *buffer)
{
	return buffer && buffer->task == task ? 0 : fail(EINVAL, "the buffer is not this task's");
}

int staging_reserve(struct lgpu_task *task, size_t size)
{
	void *memory;
	int err;

	if (size <= task->staging.size)
		return 0;
	err = task->ops->host_alloc(task->queue, size, &memory);
	if (err)
		return err;
	if (task->staging.memory)
		task->ops->host_free(task->queue, task->staging.memory, task->staging.size);
	task->staging = (struct host_memory){ .memory = memory, .size = size };
	return 0;
}

static bool may_migrate_through_host(const struct lgpu_task *task)
{
	for (uint64_t to = task->gpus; to; to &= to - 1)
		for (uint64_t from = task->gpus & ~(to & -to); from; from &= from - 1)
			if (!migrates_directly(task, (unsigned int)__builtin_ctzll(to),
					       (unsigned int)__builtin_ctzll(from)))
				return true;
	return false;
}

static struct region *region_of(const struct lgpu_buffer *buffer, unsigned int gpu)
{
	return buffer->regions ? &buffer->regions[buffer->flags & LGPU_BUFFER_HPIN ? 0 : gpu] :
				 NULL;
}

static void buffer_free(struct lgpu_task *task, struct lgpu_buffer *buffer)
{
	for (unsigned int gpu = 0; gpu < LGPU_MAX_GPUS; gpu++) {
		if (!buffer->address[gpu])
			continue;
		if (buffer->regions)
			task->ops->region_close(task->queue, gpu, region_of(buffer, gpu));
		else
			task->ops->free(task->queue, gpu, buffer->address[gpu], buffer->size);
		if (buffer->flags & LGPU_BUFFER_HPIN)
			break;
	}
	free(buffer->regions);
	free(buffer);
}

static int buffer_place(struct lgpu_task *task, struct lgpu_buffer *buffer, unsigned int gpu)
{
	struct region *region = region_of(buffer, gpu);
	void *memory = NULL;
	int err = 0;

	if (!region)
		err = task->ops->alloc(task->queue, gpu, buffer->size, &memory);
	else if (!region->host)
		err = task->ops->region_open(task->queue, gpu, buffer->flags & LGPU_BUFFER_MAPPED,
					     buffer->size, region);
	if (err == -ENOMEM && !(buffer->flags & LGPU_BUFFER_HPIN))
		return fail(ENOMEM, "GPU %u has no room for a buffer of %zu bytes: %s", gpu,
			    buffer->size, lgpu_last_error());
	if (!err)
		buffer->address[gpu] = region ? region->device : memory;
	return err;
}

/* Returns whether @scheme is one. */
static bool buffer_set_scheme(struct lgpu_buffer *buffer, unsigned int scheme)
{
	if (scheme == LGPU_BUFFER_DMAP || scheme == LGPU_BUFFER_DMAPH) {
		buffer->methods[LGPU_IN] = LGPU_METHOD_IORW;
		buffer->methods[LGPU_OUT] =
			scheme == LGPU_BUFFER_DMAP ? LGPU_METHOD_IORW : LGPU_METHOD_DMA;
		return true;
	}
	return !scheme || scheme == LGPU_BUFFER_HPIN || scheme == LGPU_BUFFER_MAPPED;
}

int lgpu_buffer_create(lgpu_task *task, lgpu_buffer **created, size_t size, unsigned int flags)
{
	struct lgpu_buffer plan = { .task = task, .size = size, .flags = flags }, *buffer, **link;
	unsigned int scheme = flags & ~LGPU_BUFFER_STATE;
	int err = check_setup(task);

	if (err)
		return err;
	if (!created || !size || !buffer_set_scheme(&plan, scheme))
		return fail(EINVAL, "a buffer needs a size, known flags with one scheme at most, "
				    "and a place for its handle");
	buffer = malloc(sizeof(*buffer));
	if (!buffer)
		return refuse(ENOMEM);
	*buffer = plan;
	if (scheme) {
		buffer->regions = calloc(task->platform->info.gpus, sizeof(*buffer->regions));
		err = require(buffer->regions, ENOMEM);
	}
	for (uint64_t gpus = task->gpus; gpus && !err; gpus &= gpus - 1)
		err = buffer_place(task, buffer, (unsigned int)__builtin_ctzll(gpus));
	/* A migration keeps to the domain's chunk size, however large that is. */
	if (!err && flags & LGPU_BUFFER_STATE && may_migrate_through_host(task))
		err = staging_reserve(task, min_u64(size, task->platform->info.chunk_bytes));
	if (err) {
		buffer_free(task, buffer);
		return err;
	}

	for (link = &task->buffers; *link;)
		link = &(*link)->next;
	*link = *created = buffer;
	if (flags & LGPU_BUFFER_STATE && !task->first_state)
		task->first_state = buffer;
	return 0;
}

void *lgpu_buffer_address(const lgpu_buffer *buffer, int gpu)
{
	return buffer && gpu >= 0 && gpu < LGPU_MAX_GPUS ? buffer->address[gpu] : NULL;
}

void *lgpu_buffer_host_address(const lgpu_buffer *buffer, int gpu)
{
	return lgpu_buffer_address(buffer, gpu) && buffer->regions ?
		       region_of(buffer, (unsigned int)gpu)->host :
		       NULL;
}

int lgpu_buffer_send(lgpu_task *task, const lgpu_buffer *buffer, int gpu, int socket)
{
	int err = check_setup(task) ?: check_buffer(task, buffer);

	err = err ?: require(lgpu_buffer_address(buffer, gpu), LGPU_ENOGPU);
	if (!err && !buffer->regions)
		return fail(LGPU_ENOMAPPING, "only a pinned or a mapped buffer can be sent");
	return err ?: region_send(region_of(buffer, (unsigned int)gpu), socket);
}

int lgpu_host_alloc(lgpu_task *task, void **allocated, size_t size)
{
	struct host_memory *block;
	int err = check_setup(task);
	void *memory;

	if (err)
		return err;
	if (!allocated || !size)
		return fail(EINVAL, "host memory needs a size, and a place for its address");
	block = malloc(sizeof(*block));
	if (!block)
		return refuse(ENOMEM);
	err = task->ops->host_alloc(task->queue, size, &memory);
	if (err) {
		free(block);
		return err;
	}
	*block = (struct host_memory){ task->host_memory, memory, size };
	task->host_memory = block;
	*allocated = memory;
	return 0;
}

static bool contains(const void *block, size_t block_size, const void *memory, size_t size)
{
	size_t offset = (uintptr_t)memory - (uintptr_t)block;

	return offset < block_size && size <= block_size - offset;
}

bool host_memory_is_pinned(const struct lgpu_task *task, const void *memory, size_t size)
{
	for (const struct host_memory *block = task->host_memory; block; block = block->next)
		if (contains(block->memory, block->size, memory, size))
			return true;
	for (const struct lgpu_buffer *buffer = task->buffers; buffer; buffer = buffer->next)
		if (buffer->flags & LGPU_BUFFER_HPIN &&
		    contains(buffer->regions->host, buffer->size, memory, size))
			return true;
	return task->ops->is_pinned(task->queue, memory, size);
}

void memory_free_all(struct lgpu_task *task)
{
	while (task->buffers) {
		struct lgpu_buffer *buffer = task->buffers;

		task->buffers = buffer->next;
		buffer_free(task, buffer);
	}
	while (task->host_memory) {
		struct host_memory *block = task->host_memory;

		task->host_memory = block->next;
		task->ops->host_free(task->queue, block->memory, block->size);
		free(block);
	}
	if (task->staging.memory)
		task->ops->host_free(task->queue, task->staging.memory, task->staging.size);
}
