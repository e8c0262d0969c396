// SPDX-License-Identifier: MIT
#include "device/cuda_context.h"

#include <stdlib.h>
#include <string.h>

int cuda_open(struct device **opened, struct platform *platform)
{
	struct device *device;
	int err = cuda_load();

	if (err)
		return err;
	device = aligned_alloc(_Alignof(struct device), sizeof(*device));
	if (!device)
		return refuse(ENOMEM);
	memset(device, 0, sizeof(*device));
	device->platform = platform;
	pthread_mutex_init(&device->setup, NULL);
	*opened = device;
	return 0;
}

int cuda_create_stream(const struct context *context, bool urgent, cu_stream *stream)
{
	int least = 0, greatest = 0, err = CUDA(cuCtxSetCurrent, context->handle);

	err = err ?: CUDA(cuCtxGetStreamPriorityRange, &least, &greatest);
	if (err)
		return err;
	if (context->green)
		return CUDA(cuGreenCtxStreamCreate, stream, context->green,
			    CUABI_STREAM_NON_BLOCKING, urgent ? greatest : least);
	return CUDA(cuStreamCreateWithPriority, stream, CUABI_STREAM_NON_BLOCKING,
		    urgent ? greatest : least);
}

static int open_partition(struct context *context, int card, struct cu_resource *part)
{
	cu_descriptor descriptor;
	int err = CUDA(cuDevResourceGenerateDesc, &descriptor, part, 1);

	if (!err)
		err = CUDA(cuGreenCtxCreate, &context->green, descriptor, card,
			   CUABI_GREEN_CTX_DEFAULT_STREAM);
	return err ?: CUDA(cuCtxFromGreenCtx, &context->handle, context->green);
}

static int fill_pool(struct device *device, unsigned int gpu, unsigned int engine, bool urgent)
{
	struct stream_pool *pool = pool_of(device, gpu, engine, urgent);
	const struct context *context = &device->contexts[engine_context(device, gpu, engine)];
	int err = 0;

	for (unsigned int i = 0; !err && i < device->platform->info.engine_depth; i++)
		if (!pool->streams[i])
			err = cuda_create_stream(context, urgent, &pool->streams[i]);
	return err;
}

static void empty_pool(struct stream_pool *pool)
{
	for (unsigned int i = 0; i < MAX_ENGINE_DEPTH && pool->streams[i]; i++)
		cuda.cuStreamDestroy_v2(pool->streams[i]);
	memset(pool->streams, 0, sizeof(pool->streams));
}

static int fill_pools(struct device *device, unsigned int gpu)
{
	int err = 0;

	for (unsigned int engine = 0; !err && engine < ENGINES_PER_GPU; engine++)
		err = fill_pool(device, gpu, engine, true) ?: fill_pool(device, gpu, engine, false);
	return err;
}

/* Without this the driver would route a peer copy through the host, behind the locks' back. */
static int enable_peers(struct device *device, unsigned int card)
{
	const struct platform *platform = device->platform;
	unsigned int partitions = platform->info.partitions;

	for (unsigned int other = 0; other < platform->info.gpus / partitions; other++) {
		unsigned int pair[2] = { card, other };

		if (!(device->open_cards & bit(other)))
			continue;
		for (unsigned int i = 0; i < 2; i++) {
			unsigned int to = pair[i], from = pair[!i];
			int result;

			if (!(platform->gpus[to * partitions].peers & bit(from * partitions)))
				continue;
			result = cuda.cuCtxSetCurrent(device->contexts[to].handle);
			if (!result)
				result = cuda.cuCtxEnablePeerAccess(device->contexts[from].handle,
								    0);
			if (result && result != CUABI_ERROR_PEER_ACCESS_ALREADY_ENABLED)
				return cuda_failure("cuCtxEnablePeerAccess", result);
		}
	}
	return 0;
}

static void close_context(struct context *context)
{
	if (context->module && !cuda.cuCtxSetCurrent(context->handle))
		cuda.cuModuleUnload(context->module);
	if (context->green) {
		cuda.cuCtxSetCurrent(NULL);
		cuda.cuGreenCtxDestroy(context->green);
	}
	memset(context, 0, sizeof(*context));
}

/* Also undoes an open_card() that failed half way. */
static void close_card(struct device *device, unsigned int card)
{
	unsigned int partitions = device->platform->info.partitions;
	int handle;

	if (!device->contexts[card].handle)
		return;
	for (unsigned int gpu = card * partitions; gpu < (card + 1) * partitions; gpu++) {
		for (unsigned int engine = 0; engine < ENGINES_PER_GPU; engine++) {
			empty_pool(pool_of(device, gpu, engine, true));
			empty_pool(pool_of(device, gpu, engine, false));
		}
		close_context(&device->contexts[LGPU_MAX_GPUS + gpu]);
	}
	close_context(&device->contexts[card]);
	if (!cuda.cuDeviceGet(&handle, (int)card))
		cuda.cuDevicePrimaryCtxRelease_v2(handle);
}

static int open_card(struct device *device, unsigned int card)
{
	unsigned int partitions = device->platform->info.partitions;
	struct cu_resource parts[LGPU_MAX_GPUS];
	int handle = 0, err = CUDA(cuDeviceGet, &handle, (int)card);

	err = err ?: CUDA(cuDevicePrimaryCtxRetain, &device->contexts[card].handle, handle);
	if (!err && partitions > 1)
		err = cuda_split_card(card, partitions, parts);
	for (unsigned int i = 0; !err && i < partitions; i++) {
		unsigned int gpu = card * partitions + i;
		struct context *context = &device->contexts[kernel_context(device, gpu)];

		context->sm_count = device->platform->gpus[gpu].sm_count;
		if (partitions > 1)
			err = open_partition(context, handle, &parts[i]);
		err = err ?: CUDA(cuCtxSetCurrent, context->handle);
		err = err ?: cuda_load_kernels(context);
		if (!err && pools_streams(device))
			err = fill_pools(device, gpu);
	}
	err = err ?: enable_peers(device, card);
	if (err)
		close_card(device, card);
	else
		device->open_cards |= bit(card);
	return err;
}

int cuda_open_gpus(struct device *device, uint64_t gpus)
{
	int err = 0;

	pthread_mutex_lock(&device->setup);
	for (; gpus && !err; gpus &= gpus - 1) {
		unsigned int card = device->platform->gpus[__builtin_ctzll(gpus)].card;

		if (!(device->open_cards & bit(card)))
			err = open_card(device, card);
	}
	pthread_mutex_unlock(&device->setup);
	return err;
}

void cuda_close(struct device *device)
{
	for (uint64_t cards = device->open_cards; cards; cards &= cards - 1)
		close_card(device, (unsigned int)__builtin_ctzll(cards));
	pthread_mutex_destroy(&device->setup);
	free(device);
}
