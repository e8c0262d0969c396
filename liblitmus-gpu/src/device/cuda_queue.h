/* SPDX-License-Identifier: MIT */
/* A task's queue on the cuda device, as its work (cuda.c) and its memory (cuda_memory.c) see it. */
#ifndef LGPU_CUDA_QUEUE_H
#define LGPU_CUDA_QUEUE_H

#include "device/cuda_context.h"

/* An event can only be recorded in its own context. */
struct events {
	cu_event polled[QUEUE_DEPTH];
	cu_event blocking[QUEUE_DEPTH];
};

/* Pinned memory that the card reaches. */
struct queue_memory {
	/* The number of the latest FENCE_FLAG to pass. */
	_Alignas(CACHE_LINE) _Atomic uint32_t flag;
};

struct queue {
	struct device *device;
	unsigned int first_gpu;
	bool urgent;
	bool has_user_stream;
	cu_stream user_stream;
	/* Without engine locks each task has its own streams, as under the plain driver. */
	cu_stream own_streams[LGPU_MAX_GPUS];
	struct events events[MAX_CONTEXTS];
	struct queue_memory *memory;

	/* The work in flight has the numbers from @retired + 1 to @submitted, and one stream. */
	uint32_t submitted, retired;
	enum fence fences[QUEUE_DEPTH];
	cu_stream stream;
	bool may_be_followed; /* on the stream, by work that a wait must not include */
	unsigned int context;
	struct stream_pool *pool; /* NULL if the stream is not borrowed */
	unsigned int pool_bit;
};

static inline int enter_context(const struct queue *queue, unsigned int context)
{
	/* Every time: the program may have switched since, and this costs no more than asking. */
	return CUDA(cuCtxSetCurrent, queue->device->contexts[context].handle);
}

static inline int enter_card(const struct queue *queue, unsigned int gpu)
{
	return enter_context(queue, card_context(queue->device, gpu));
}

int cuda_zero(struct queue *queue, unsigned int gpu, cu_address address, size_t size);

/* See struct device_ops. */
int cuda_alloc(struct queue *queue, unsigned int gpu, size_t size, void **memory);
void cuda_free(struct queue *queue, unsigned int gpu, void *memory, size_t size);
int cuda_host_alloc(struct queue *queue, size_t size, void **memory);
void cuda_host_free(struct queue *queue, void *memory, size_t size);
bool cuda_is_pinned(struct queue *queue, const void *memory, size_t size);
int cuda_region_open(struct queue *queue, unsigned int gpu, bool on_card, size_t size,
		     struct region *region);
void cuda_region_close(struct queue *queue, unsigned int gpu, struct region *region);

#endif
