// SPDX-License-Identifier: MIT
/* A task's buffers and pinned memory. */
#include <stdlib.h>

#include "task/task.h"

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

static void buffer_free(struct lgpu_task *task, struct lgpu_buffer *buffer)
{
	for (unsigned int gpu = 0; gpu < LGPU_MAX_GPUS; gpu++)
		if (buffer->address[gpu])
			task->ops->free(task->queue, gpu, buffer->address[gpu], buffer->size);
	free(buffer);
}

int lgpu_buffer_create(lgpu_task *task, lgpu_buffer **created, size_t size, unsigned int flags)
{
	struct lgpu_buffer *buffer, **link;
	int err = check_setup(task);

	if (err)
		return err;
	if (!created || !size || flags & ~LGPU_BUFFER_STATE)
		return fail(EINVAL,
			    "a buffer needs a size, known flags and a place for its handle");
	buffer = calloc(1, sizeof(*buffer));
	if (!buffer)
		return refuse(ENOMEM);
	*buffer = (struct lgpu_buffer){ .task = task, .size = size, .flags = flags };
	for (uint64_t gpus = task->gpus; gpus && !err; gpus &= gpus - 1) {
		unsigned int gpu = (unsigned int)__builtin_ctzll(gpus);
		void *memory;

		err = task->ops->alloc(task->queue, gpu, size, &memory);
		if (!err)
			buffer->address[gpu] = memory;
	}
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

bool host_memory_is_pinned(const struct lgpu_task *task, const void *memory, size_t size)
{
	for (const struct host_memory *block = task->host_memory; block; block = block->next) {
		size_t offset = (uintptr_t)memory - (uintptr_t)block->memory;

		if (offset < block->size && size <= block->size - offset)
			return true;
	}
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
