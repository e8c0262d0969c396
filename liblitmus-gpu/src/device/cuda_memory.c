// SPDX-License-Identifier: MIT
/* The cuda device's memory: plain, pinned and mapped. */
#include <string.h>
#include <unistd.h>

#include "device/cuda_queue.h"

int cuda_alloc(struct queue *queue, unsigned int gpu, size_t size, void **memory)
{
	cu_address address = 0;
	int err = enter_card(queue, gpu) ?: CUDA(cuMemAlloc_v2, &address, size);

	if (err)
		return err;
	err = cuda_zero(queue, gpu, address, size);
	if (err)
		cuda.cuMemFree_v2(address);
	*memory = (void *)address;
	return err;
}

void cuda_free(struct queue *queue, unsigned int gpu, void *memory, size_t size)
{
	(void)size;
	if (!enter_card(queue, gpu))
		cuda.cuMemFree_v2((cu_address)memory);
}

int cuda_host_alloc(struct queue *queue, size_t size, void **memory)
{
	int err = enter_card(queue, queue->first_gpu);

	err = err ?: CUDA(cuMemHostAlloc, memory, size, CUABI_MEMHOSTALLOC_PORTABLE);
	if (!err)
		memset(*memory, 0, size);
	return err;
}

void cuda_host_free(struct queue *queue, void *memory, size_t size)
{
	(void)size;
	if (!enter_card(queue, queue->first_gpu))
		cuda.cuMemFreeHost(memory);
}

static bool byte_is_pinned(cu_address address)
{
	unsigned int type = 0;

	return !cuda.cuPointerGetAttribute(&type, CUABI_POINTER_MEMORY_TYPE, address) &&
	       type == CUABI_MEMORYTYPE_HOST;
}

bool cuda_is_pinned(struct queue *queue, const void *memory, size_t size)
{
	(void)queue;
	return byte_is_pinned((cu_address)memory) && byte_is_pinned((cu_address)memory + size - 1);
}

static int pin(struct region *region, size_t size)
{
	cu_address address = 0;
	int err = region_create_on_host(region, size);

	if (err)
		return err;
	err = CUDA(cuMemHostRegister_v2, region->host, size,
		   CUABI_MEMHOSTREGISTER_PORTABLE | CUABI_MEMHOSTREGISTER_DEVICEMAP);
	if (err) {
		region_close(region);
		return err;
	}
	err = CUDA(cuMemHostGetDevicePointer_v2, &address, region->host, 0);
	region->device = (void *)address;
	if (err) {
		cuda.cuMemHostUnregister(region->host);
		region_close(region);
	}
	return err;
}

static int import(struct region *region)
{
	struct cu_external_handle handle = { CUABI_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
					     .fd = vulkan_export(&region->vulkan),
					     .size = region->vulkan.layout.bytes };
	const struct cu_external_range range = { .size = handle.size };
	cu_external external = NULL;
	cu_address address = 0;
	int err;

	if (handle.fd < 0)
		return handle.fd;
	err = CUDA(cuImportExternalMemory, &external, &handle);
	if (err) {
		close(handle.fd); /* the driver takes only a descriptor that it has imported */
		return err;
	}
	region->attachment = external;
	err = CUDA(cuExternalMemoryGetMappedBuffer, &address, external, &range);
	region->device = (void *)address;
	return err;
}

static int map(struct queue *queue, unsigned int gpu, struct region *region, size_t size)
{
	struct cu_uuid uuid = { 0 };
	int card = 0, err = CUDA(cuDeviceGet, &card, (int)card_context(queue->device, gpu));

	err = err ?: CUDA(cuDeviceGetUuid_v2, &uuid, card);
	err = err ?: region_create_on_card(region, uuid.bytes, size);
	if (err)
		return err;
	err = import(region) ?: cuda_zero(queue, gpu, (cu_address)region->device, size);
	if (err)
		cuda_region_close(queue, gpu, region);
	return err;
}

int cuda_region_open(struct queue *queue, unsigned int gpu, bool on_card, size_t size,
		     struct region *region)
{
	int err = enter_card(queue, gpu);

	return err ?: on_card ? map(queue, gpu, region, size) : pin(region, size);
}

void cuda_region_close(struct queue *queue, unsigned int gpu, struct region *region)
{
	enter_card(queue, gpu);
	if (region->fd >= 0)
		cuda.cuMemHostUnregister(region->host);
	else if (region->device)
		cuda.cuMemFree_v2((cu_address)region->device);
	if (region->attachment)
		cuda.cuDestroyExternalMemory(region->attachment);
	region_close(region);
}
