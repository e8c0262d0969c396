// SPDX-License-Identifier: MIT
/* The cuda device: a task's memory, submissions and fence. */
#include <stdlib.h>
#include <string.h>

#include "device/cuda_context.h"
#include "device/interrupts.h"
#include "posix/fifo.h"

struct queue {
	struct device *device;
	unsigned int first_gpu;
	bool urgent;
	bool has_user_stream;
	cu_stream user_stream;
	/* Without engine locks each task has its own streams, as it would under the plain driver.
	 */
	cu_stream own_streams[LGPU_MAX_GPUS];
	cu_event events[MAX_CONTEXTS]; /* an event can only be recorded in its own context */

	/* Where the work in flight went. */
	cu_stream stream;
	unsigned int context;
	struct stream_pool *pool; /* NULL if the stream is not borrowed */
	unsigned int pool_bit;
};

static int enter_context(const struct queue *queue, unsigned int context)
{
	/* Every time: the program may have switched since, and this costs no more than asking. */
	return CUDA(cuCtxSetCurrent, queue->device->contexts[context].handle);
}

static void borrow_stream(struct queue *queue, struct stream_pool *pool)
{
	unsigned int depth = queue->device->platform->info.engine_depth;

	/* None is free only during set-up, or if a borrower died. Sharing one is merely slower. */
	queue->stream = pool->streams[0];
	for (unsigned int i = 0; depth > 1 && i < depth; i++) {
		if (!(atomic_fetch_or(&pool->taken, 1U << i) & 1U << i)) {
			queue->stream = pool->streams[i];
			queue->pool = pool;
			queue->pool_bit = 1U << i;
			return;
		}
	}
}

static int finish(struct queue *queue, int result)
{
	if (queue->pool)
		atomic_fetch_and(&queue->pool->taken, ~queue->pool_bit);
	queue->pool = NULL;
	return result;
}

static int begin(struct queue *queue, unsigned int gpu, enum lgpu_engine engine)
{
	struct device *device = queue->device;
	int err;

	if (queue->has_user_stream) {
		queue->stream = queue->user_stream;
		queue->context = card_context(device, gpu);
	} else if (!pools_streams(device)) {
		queue->stream = queue->own_streams[gpu];
		queue->context = kernel_context(device, gpu);
	} else {
		borrow_stream(queue, pool_of(device, gpu, engine, queue->urgent));
		queue->context = engine_context(device, gpu, engine);
	}
	err = enter_context(queue, queue->context);
	return err ? finish(queue, err) : 0;
}

static struct lgpu_launch launch_of(const struct queue *queue, unsigned int gpu, void *state)
{
	return (struct lgpu_launch){ LGPU_DEVICE_CUDA, (int)gpu,
				     queue->device->platform->gpus[gpu].sm_count, queue->stream,
				     state };
}

static int cuda_poll(struct queue *queue)
{
	int result = cuda.cuStreamQuery(queue->stream);

	if (result == CUABI_ERROR_NOT_READY)
		return -EAGAIN;
	return finish(queue, cuda_checked("the work on the GPU", result));
}

/* The event is recorded only now, so that work which ends within the spin does not pay for it. */
static int cuda_sleep(struct queue *queue, uint64_t *finished_ns)
{
	cu_event event = queue->events[queue->context];
	int err = CUDA(cuEventRecord, event, queue->stream);

	err = err ?: cuda_checked("the work on the GPU", cuda.cuEventSynchronize(event));
	*finished_ns = now_ns();
	return finish(queue, err);
}

static int queue_kernel(struct queue *queue, const struct work *work)
{
	struct lgpu_launch on = launch_of(queue, work->gpu, work->state);
	int result = work->fn(&on, work->arg);

	if (result) {
		/* What it queued before it failed must not outlast the lock. */
		cuda.cuStreamSynchronize(queue->stream);
		explain("the kernel function returned %d", result);
	}
	return result;
}

static int queue_peer_copy(const struct queue *queue, const struct work *work)
{
	const struct device *device = queue->device;
	cu_context to = device->contexts[card_context(device, work->gpu)].handle;
	cu_context from = device->contexts[card_context(device, work->from_gpu)].handle;

	if (to == from)
		return CUDA(cuMemcpyDtoDAsync_v2, (cu_address)work->to, (cu_address)work->from,
			    work->size, queue->stream);
	return CUDA(cuMemcpyPeerAsync, (cu_address)work->to, to, (cu_address)work->from, from,
		    work->size, queue->stream);
}

static int cuda_submit(struct queue *queue, const struct work *work)
{
	int err = begin(queue, work->gpu, work_engine(work));

	if (err)
		return err;
	switch (work->type) {
	case WORK_KERNEL:
		err = queue_kernel(queue, work);
		break;
	case WORK_SYNTHETIC:
		err = cuda_launch_spin(&queue->device->contexts[queue->context], queue->stream,
				       work->duration_ns);
		break;
	case WORK_COPY_IN:
		err = CUDA(cuMemcpyHtoDAsync_v2, (cu_address)work->to, work->from, work->size,
			   queue->stream);
		break;
	case WORK_COPY_OUT:
		err = CUDA(cuMemcpyDtoHAsync_v2, work->to, (cu_address)work->from, work->size,
			   queue->stream);
		break;
	case WORK_COPY_PEER:
		err = queue_peer_copy(queue, work);
		break;
	}
	return err ? finish(queue, err) : 0;
}

static int cuda_lend(struct queue *queue, unsigned int gpu, enum lgpu_engine engine,
		     struct lgpu_launch *on)
{
	int err = begin(queue, gpu, engine);

	*on = launch_of(queue, gpu, NULL);
	return err;
}

static void cuda_use_stream(struct queue *queue, void *stream)
{
	queue->has_user_stream = true;
	queue->user_stream = stream;
}

static int cuda_alloc(struct queue *queue, unsigned int gpu, size_t size, void **memory)
{
	cu_address address = 0;
	int err = enter_context(queue, card_context(queue->device, gpu));

	err = err ?: CUDA(cuMemAlloc_v2, &address, size);
	if (err)
		return err;
	err = begin(queue, gpu, LGPU_ENGINE_EXECUTE);
	err = err ?: CUDA(cuMemsetD8Async, address, 0, size, queue->stream);
	err = finish(queue, err ?: CUDA(cuStreamSynchronize, queue->stream));
	if (err)
		cuda.cuMemFree_v2(address);
	*memory = (void *)address;
	return err;
}

static void cuda_free(struct queue *queue, unsigned int gpu, void *memory, size_t size)
{
	(void)size;
	if (!enter_context(queue, card_context(queue->device, gpu)))
		cuda.cuMemFree_v2((cu_address)memory);
}

static int cuda_host_alloc(struct queue *queue, size_t size, void **memory)
{
	int err = enter_context(queue, card_context(queue->device, queue->first_gpu));

	err = err ?: CUDA(cuMemHostAlloc, memory, size, CUABI_MEMHOSTALLOC_PORTABLE);
	if (!err)
		memset(*memory, 0, size);
	return err;
}

static void cuda_host_free(struct queue *queue, void *memory, size_t size)
{
	(void)size;
	if (!enter_context(queue, card_context(queue->device, queue->first_gpu)))
		cuda.cuMemFreeHost(memory);
}

static bool byte_is_pinned(cu_address address)
{
	unsigned int type = 0;

	return !cuda.cuPointerGetAttribute(&type, CUABI_POINTER_MEMORY_TYPE, address) &&
	       type == CUABI_MEMORYTYPE_HOST;
}

static bool cuda_is_pinned(struct queue *queue, const void *memory, size_t size)
{
	(void)queue;
	return byte_is_pinned((cu_address)memory) && byte_is_pinned((cu_address)memory + size - 1);
}

static void cuda_queue_close(struct queue *queue)
{
	for (unsigned int gpu = 0; gpu < LGPU_MAX_GPUS; gpu++)
		if (queue->own_streams[gpu])
			cuda.cuStreamDestroy_v2(queue->own_streams[gpu]);
	for (unsigned int context = 0; context < MAX_CONTEXTS; context++)
		if (queue->events[context])
			cuda.cuEventDestroy_v2(queue->events[context]);
	/* A partition's context may be destroyed next, and must not stay current. */
	cuda.cuCtxSetCurrent(
		queue->device->contexts[card_context(queue->device, queue->first_gpu)].handle);
	free(queue);
}

static int create_event(struct queue *queue, unsigned int context)
{
	unsigned int flags = CUABI_EVENT_BLOCKING_SYNC | CUABI_EVENT_DISABLE_TIMING;

	if (queue->events[context])
		return 0;
	return enter_context(queue, context) ?: CUDA(cuEventCreate, &queue->events[context], flags);
}

static void raise_driver_threads(int rank)
{
	struct helpers helpers = { 0 };

	cuda_find_driver_threads(&helpers);
	for (unsigned int i = 0; i < helpers.count; i++)
		fifo_set_rank(helpers.list[i].tid, rank);
}

static void cuda_find_helpers(struct queue *queue, uint64_t gpus, struct helpers *helpers)
{
	cuda_find_driver_threads(helpers);
	for (; gpus; gpus &= gpus - 1) {
		unsigned int gpu = (unsigned int)__builtin_ctzll(gpus);
		struct lgpu_card_info card;

		if (!cuda_describe_card(card_context(queue->device, gpu), &card))
			find_interrupt_threads(helpers, card.pci_address, gpu);
	}
}

static int cuda_queue_open(struct device *device, const struct queue_params *params,
			   struct queue **opened, pid_t *helper)
{
	struct queue *queue;
	int err = cuda_open_gpus(device, params->gpus);

	if (err)
		return err;
	queue = calloc(1, sizeof(*queue));
	if (!queue)
		return refuse(ENOMEM);
	queue->device = device;
	queue->urgent = !params->best_effort;
	queue->first_gpu = (unsigned int)__builtin_ctzll(params->gpus);
	for (uint64_t gpus = params->gpus; gpus && !err; gpus &= gpus - 1) {
		unsigned int gpu = (unsigned int)__builtin_ctzll(gpus);
		unsigned int context = kernel_context(device, gpu);

		err = create_event(queue, context);
		err = err ?: create_event(queue, card_context(device, gpu));
		if (!err && !pools_streams(device))
			err = cuda_create_stream(&device->contexts[context], queue->urgent,
						 &queue->own_streams[gpu]);
	}
	if (err) {
		cuda_queue_close(queue);
		return err;
	}
	if (params->helper_rank)
		raise_driver_threads(params->helper_rank);
	*helper = 0;
	*opened = queue;
	return 0;
}

const struct device_ops cuda_device = {
	.probe = cuda_probe,
	.open = cuda_open,
	.close = cuda_close,
	.queue_open = cuda_queue_open,
	.queue_close = cuda_queue_close,
	.find_helpers = cuda_find_helpers,
	.use_stream = cuda_use_stream,
	.alloc = cuda_alloc,
	.free = cuda_free,
	.host_alloc = cuda_host_alloc,
	.host_free = cuda_host_free,
	.is_pinned = cuda_is_pinned,
	.submit = cuda_submit,
	.lend = cuda_lend,
	.poll = cuda_poll,
	.sleep = cuda_sleep,
};
