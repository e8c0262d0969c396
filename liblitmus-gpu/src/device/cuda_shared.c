// SPDX-License-Identifier: MIT
/* The cuda device's part of shared buffers. */
#include <string.h>

#include "device/cuda_context.h"

static const struct context *first_card(const struct device *device, uint64_t gpus)
{
	return &device->contexts[card_context(device, (unsigned int)__builtin_ctzll(gpus))];
}

/* On a stream of its own: the pooled ones are for the owners of locks. */
static int zero(const struct context *context, const struct allocation *memory)
{
	cu_stream stream;
	int err = cuda_create_stream(context, false, &stream);

	if (err)
		return err;
	err = CUDA(cuMemsetD8Async, (cu_address)memory->device, 0, memory->size, stream);
	err = err ?: CUDA(cuStreamSynchronize, stream);
	cuda.cuStreamDestroy_v2(stream);
	return err;
}

static int allocate_on_host(struct allocation *memory)
{
	int err = CUDA(cuMemHostAlloc, &memory->host, memory->size, CUABI_MEMHOSTALLOC_PORTABLE);

	if (!err)
		memory->device = memset(memory->host, 0, memory->size);
	return err;
}

static int allocate_on_card(const struct context *context, struct allocation *memory)
{
	cu_address address = 0;
	int err = CUDA(cuMemAlloc_v2, &address, memory->size);

	memory->device = (void *)address;
	return err ?: zero(context, memory);
}

int cuda_share(struct device *device, uint64_t gpus, struct allocation *memory)
{
	const struct context *context = first_card(device, gpus);
	cu_context before = NULL;
	int err = CUDA(cuCtxGetCurrent, &before) ?: cuda_open_gpus(device, gpus);

	err = err ?: CUDA(cuCtxSetCurrent, context->handle);
	if (!err)
		err = memory->on_host ? allocate_on_host(memory) :
					allocate_on_card(context, memory);
	cuda.cuCtxSetCurrent(before);
	return err;
}

void cuda_unshare(struct device *device, uint64_t gpus, struct allocation *memory)
{
	cu_context before = NULL;

	cuda.cuCtxGetCurrent(&before);
	cuda.cuCtxSetCurrent(first_card(device, gpus)->handle);
	if (memory->on_host)
		cuda.cuMemFreeHost(memory->host);
	else
		cuda.cuMemFree_v2((cu_address)memory->device);
	cuda.cuCtxSetCurrent(before);
}
