/* SPDX-License-Identifier: MIT */
/* A process's contexts and pooled streams. They are made when a task first needs their card. */
#ifndef LGPU_CUDA_CONTEXT_H
#define LGPU_CUDA_CONTEXT_H

#include "device/cuda_driver.h"

/* A card's primary context, or the green context of one of its partitions. */
struct context {
	cu_context handle;
	cu_green green;
	unsigned int sm_count;
	cu_module module;
	cu_function spin, copy;
	unsigned int blocks_per_wave;
};

/*
 * As many streams as the engine's lock has places, so only owners ever occupy a hardware queue,
 * however many tasks there are. Real-time and best-effort tasks have a pool each, of high and of
 * low stream priority: where both can be in flight, a real-time kernel then overtakes a
 * best-effort one between thread blocks.
 */
struct stream_pool {
	_Alignas(CACHE_LINE) _Atomic unsigned int taken; /* a bit per stream */
	cu_stream streams[MAX_ENGINE_DEPTH];
};

#define MAX_CONTEXTS (2 * LGPU_MAX_GPUS)

struct device {
	const struct platform *platform;
	pthread_mutex_t setup;
	uint64_t open_cards; /* under @setup */
	struct context contexts[MAX_CONTEXTS]; /* the cards', then the partitions' by GPU number */
	struct stream_pool pools[MAX_ENGINES][2]; /* by whether the task is real-time */
};

static inline bool pools_streams(const struct device *device)
{
	return device->platform->info.arbitration == LGPU_GPUSYNC;
}

static inline struct stream_pool *pool_of(struct device *device, unsigned int gpu,
					  unsigned int engine, bool urgent)
{
	const struct lgpu_domain_info *info = &device->platform->info;
	bool can_meet = info->engine_depth > 1 || info->flags & LGPU_DOMAIN_OVERTAKE;

	/* Copy engines ignore stream priorities, and hardware queues are scarce. */
	return &device->pools[device->platform->gpus[gpu].engines[engine]]
			     [urgent || engine != LGPU_ENGINE_EXECUTE || !can_meet];
}

static inline unsigned int card_context(const struct device *device, unsigned int gpu)
{
	return device->platform->gpus[gpu].card;
}

static inline unsigned int kernel_context(const struct device *device, unsigned int gpu)
{
	return device->platform->info.partitions > 1 ? LGPU_MAX_GPUS + gpu :
						       card_context(device, gpu);
}

/* That of an engine's pooled streams. Partitions share their card's copy engines. */
static inline unsigned int engine_context(const struct device *device, unsigned int gpu,
					  unsigned int engine)
{
	return engine == LGPU_ENGINE_EXECUTE ? kernel_context(device, gpu) :
					       card_context(device, gpu);
}

int cuda_open(struct device **opened, struct platform *platform);
void cuda_close(struct device *device);
/* Makes the contexts and pools of the GPUs in the mask, where that has not been done. */
int cuda_open_gpus(struct device *device, uint64_t gpus);
/* Leaves @context current. */
int cuda_create_stream(const struct context *context, bool urgent, cu_stream *stream);

/* See struct device_ops. They leave the calling thread's context as it was. */
int cuda_share(struct device *device, uint64_t gpus, struct allocation *memory);
void cuda_unshare(struct device *device, uint64_t gpus, struct allocation *memory);

/* The library's own kernels. @context must be current. */
int cuda_load_kernels(struct context *context);
int cuda_launch_spin(const struct context *context, cu_stream stream, uint64_t duration_ns);
int cuda_launch_copy(const struct context *context, cu_stream stream, const struct work *work);

#endif
