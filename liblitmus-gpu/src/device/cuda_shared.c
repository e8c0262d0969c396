// SPDX-License-Identifier: MIT
/* The cuda device's part of shared buffers. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "device/cuda_context.h"

#define BY_DESCRIPTOR CUABI_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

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

static int map_on_host(struct allocation *memory)
{
	cu_address address = 0;
	int err = region_map_file(&memory->fd, memory->size, &memory->host);

	if (err)
		return err;
	err = CUDA(cuMemHostRegister_v2, memory->host, memory->size,
		   CUABI_MEMHOSTREGISTER_PORTABLE | CUABI_MEMHOSTREGISTER_DEVICEMAP);
	if (err)
		goto unmap;
	err = CUDA(cuMemHostGetDevicePointer_v2, &address, memory->host, 0);
	memory->device = (void *)address;
	if (!err)
		return 0;
	cuda.cuMemHostUnregister(memory->host);
unmap:
	munmap(memory->host, memory->size);
	return err;
}

/* The mapping keeps the memory alive, so the handle can go. */
static int map_handle(struct allocation *memory, cu_memory handle)
{
	cu_address address = 0;
	int err = CUDA(cuMemAddressReserve, &address, memory->mapped_bytes, 0, 0, 0);

	if (err)
		return err;
	err = CUDA(cuMemMap, address, memory->mapped_bytes, 0, handle, 0);
	if (err)
		cuda.cuMemAddressFree(address, memory->mapped_bytes);
	else
		memory->device = (void *)address;
	return err;
}

/* Peer access between contexts does not cover such memory: each reader is named. */
static int admit_cards(const struct platform *platform, unsigned int gpu,
		       const struct allocation *memory)
{
	const struct lgpu_domain_info *info = &platform->info;
	struct cu_access cards[LGPU_MAX_GPUS];
	size_t count = 0;

	for (unsigned int reader = 0; reader < info->gpus; reader += info->partitions) {
		const struct lgpu_gpu_info *other = &platform->gpus[reader];

		if (other->card == platform->gpus[gpu].card ||
		    (info->migration == LGPU_MIGRATE_PEER && other->peers & bit(gpu)))
			cards[count++] =
				(struct cu_access){ { CUABI_MEM_LOCATION_TYPE_DEVICE,
						      (int)other->card },
						    CUABI_MEM_ACCESS_FLAGS_PROT_READWRITE };
	}
	return CUDA(cuMemSetAccess, (cu_address)memory->device, memory->mapped_bytes, cards, count);
}

static int map_on_card(const struct device *device, unsigned int gpu, struct allocation *memory)
{
	unsigned int card = card_context(device, gpu);
	const struct cu_memory_kind kind = { CUABI_MEM_ALLOCATION_TYPE_PINNED,
					     BY_DESCRIPTOR,
					     { CUABI_MEM_LOCATION_TYPE_DEVICE, (int)card } };
	bool is_new = memory->fd < 0;
	cu_memory handle = 0;
	size_t unit = 1;
	int err;

	if (!cuda.has_virtual_memory)
		return fail(ENOTSUP, "the NVIDIA driver is too old to share device memory");
	err = CUDA(cuMemGetAllocationGranularity, &unit, &kind,
		   CUABI_MEM_ALLOC_GRANULARITY_MINIMUM);
	memory->mapped_bytes = align_up(memory->size, unit);
	if (!err)
		err = is_new ? CUDA(cuMemCreate, &handle, memory->mapped_bytes, &kind, 0) :
			       CUDA(cuMemImportFromShareableHandle, &handle,
				    (void *)(intptr_t)memory->fd, BY_DESCRIPTOR);
	if (err)
		return err;
	if (is_new)
		err = CUDA(cuMemExportToShareableHandle, &memory->fd, handle, BY_DESCRIPTOR, 0);
	err = err ?: map_handle(memory, handle);
	cuda.cuMemRelease(handle);
	err = err ?: admit_cards(device->platform, gpu, memory);
	if (err || !is_new)
		return err;
	fcntl(memory->fd, F_SETFD, FD_CLOEXEC);
	return zero(&device->contexts[card], memory);
}

static int share(const struct device *device, unsigned int gpu, struct allocation *memory)
{
	const struct context *context = &device->contexts[card_context(device, gpu)];
	int err = CUDA(cuCtxSetCurrent, context->handle);

	if (err)
		return err;
	if (memory->is_exportable)
		return memory->on_host ? map_on_host(memory) : map_on_card(device, gpu, memory);
	return memory->on_host ? allocate_on_host(memory) : allocate_on_card(context, memory);
}

int cuda_share(struct device *device, uint64_t gpus, struct allocation *memory)
{
	cu_context before = NULL;
	int err = CUDA(cuCtxGetCurrent, &before) ?: cuda_open_gpus(device, gpus);

	err = err ?: share(device, (unsigned int)__builtin_ctzll(gpus), memory);
	cuda.cuCtxSetCurrent(before);
	return err;
}

void cuda_unshare(struct device *device, uint64_t gpus, struct allocation *memory)
{
	unsigned int card = card_context(device, (unsigned int)__builtin_ctzll(gpus));
	cu_address address = (cu_address)memory->device;
	cu_context before = NULL;

	cuda.cuCtxGetCurrent(&before);
	cuda.cuCtxSetCurrent(device->contexts[card].handle);
	if (memory->is_exportable && memory->on_host) {
		cuda.cuMemHostUnregister(memory->host);
		munmap(memory->host, memory->size);
	} else if (memory->is_exportable) {
		cuda.cuMemUnmap(address, memory->mapped_bytes);
		cuda.cuMemAddressFree(address, memory->mapped_bytes);
	} else if (memory->on_host) {
		cuda.cuMemFreeHost(memory->host);
	} else {
		cuda.cuMemFree_v2(address);
	}
	cuda.cuCtxSetCurrent(before);
}
