// SPDX-License-Identifier: MIT
/* The cuda device: a task's submissions and fences. */
#include <stdlib.h>

#include "device/cuda_queue.h"
#include "device/interrupts.h"
#include "posix/fifo.h"

#define INLINED_BYTES (64 << 10) /* at most; the driver of CUDA 13.0 stops at 24 KiB */
#define SETUP_BYTES (128 << 10) /* an H100's engine pauses for 2.8 us between two copies */
#define NAP_NS (20 * NS_PER_US)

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

	queue->may_be_followed = device->platform->info.flags & LGPU_DOMAIN_PIPELINE &&
				 engine != LGPU_ENGINE_EXECUTE;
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

/* Follows the work that was just queued. */
static int queue_fence(struct queue *queue, enum fence fence)
{
	const struct events *events = &queue->events[queue->context];
	uint32_t number = queue->submitted + 1, place = number % QUEUE_DEPTH;
	int err = 0;

	if (fence == FENCE_FLAG && !cuda.has_stream_writes)
		fence = FENCE_EVENT;
	if (fence == FENCE_FLAG)
		err = CUDA(cuStreamWriteValue32_v2, queue->stream, (cu_address)&queue->memory->flag,
			   number, 0);
	else if (fence != FENCE_NONE)
		err = CUDA(cuEventRecord,
			   fence == FENCE_EVENT ? events->polled[place] : events->blocking[place],
			   queue->stream);
	if (err) {
		cuda.cuStreamSynchronize(queue->stream); /* the work must not outlast the lock */
		return finish(queue, err);
	}
	queue->fences[place] = fence;
	queue->submitted = number;
	return 0;
}

static int retire(struct queue *queue, int result)
{
	queue->retired++;
	return finish(queue, result);
}

/* A fault leaves a flag unwritten. The sleep that ends every spin then finds it. */
static int query(const struct queue *queue)
{
	const struct events *events = &queue->events[queue->context];
	uint32_t number = queue->retired + 1, place = number % QUEUE_DEPTH;

	switch (queue->fences[place]) {
	case FENCE_FLAG:
		return (int32_t)(load_acquire(&queue->memory->flag) - number) >= 0 ?
			       0 :
			       CUABI_ERROR_NOT_READY;
	case FENCE_EVENT:
		return cuda.cuEventQuery(events->polled[place]);
	case FENCE_INTERRUPT:
		return cuda.cuEventQuery(events->blocking[place]);
	default:
		return cuda.cuStreamQuery(queue->stream);
	}
}

static int cuda_poll(struct queue *queue)
{
	int result = query(queue);

	if (result == CUABI_ERROR_NOT_READY)
		return -EAGAIN;
	return retire(queue, cuda_checked("the work on the GPU", result));
}

/* For work that has no interrupt behind it, and can no longer be given one. */
static int nap_until_done(const struct queue *queue)
{
	int result;

	while ((result = query(queue)) == CUABI_ERROR_NOT_READY) {
		result = cuda.cuStreamQuery(queue->stream);
		if (result != CUABI_ERROR_NOT_READY)
			break;
		sleep_until_ns(now_ns() + NAP_NS);
	}
	return result;
}

/* An interrupt is asked for only now, so that work which ends within the spin does not pay. */
static int cuda_sleep(struct queue *queue, uint64_t *finished_ns)
{
	uint32_t place = (queue->retired + 1) % QUEUE_DEPTH;
	cu_event event = queue->events[queue->context].blocking[place];
	enum fence fence = queue->fences[place];
	int result = 0;

	if (queue->may_be_followed && (fence == FENCE_FLAG || fence == FENCE_EVENT)) {
		result = nap_until_done(queue);
	} else {
		if (fence != FENCE_INTERRUPT)
			result = cuda.cuEventRecord(event, queue->stream);
		result = result ?: cuda.cuEventSynchronize(event);
	}
	*finished_ns = now_ns();
	return retire(queue, cuda_checked("the work on the GPU", result));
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

/* As two rows of @size / 2 bytes, back to back. */
static int queue_rows_in(const struct queue *queue, const struct work *work, size_t offset,
			 size_t size)
{
	const struct cu_copy_2d rows = {
		.from = { .type = CUABI_MEMORYTYPE_HOST,
			  .host = (const char *)work->from + offset,
			  .pitch = size / 2 },
		.to = { .type = CUABI_MEMORYTYPE_DEVICE,
			.device = (cu_address)work->to + offset,
			.pitch = size / 2 },
		.width = size / 2,
		.height = 2,
	};

	return CUDA(cuMemcpy2DAsync_v2, &rows, queue->stream);
}

/*
 * The driver puts the bytes of a small inbound copy among the execution engine's commands, where
 * they wait for other processes' kernels. It gives a copy of several rows to the copy engine.
 */
static int queue_copy_in(const struct queue *queue, const struct work *work)
{
	int err;

	if (work->size > INLINED_BYTES || work->size == 1)
		return CUDA(cuMemcpyHtoDAsync_v2, (cu_address)work->to, work->from, work->size,
			    queue->stream);
	err = queue_rows_in(queue, work, 0, work->size);
	return err || work->size % 2 == 0 ? err : queue_rows_in(queue, work, work->size - 2, 2);
}

static int queue_copy_out(const struct queue *queue, const struct work *work)
{
	return CUDA(cuMemcpyDtoHAsync_v2, work->to, (cu_address)work->from, work->size,
		    queue->stream);
}

static int queue_extents(const struct queue *queue, const struct work *work)
{
	struct work one = *work;
	int err = 0;

	for (unsigned int i = 0; i < work->extent_count && !err; i++) {
		one.to = work->extents[i].to;
		one.from = work->extents[i].from;
		one.size = work->extents[i].size;
		err = work->type == WORK_COPY_IN ? queue_copy_in(queue, &one) :
						   queue_copy_out(queue, &one);
	}
	if (err)
		cuda.cuStreamSynchronize(queue->stream); /* the work must not outlast the lock */
	return err;
}

static size_t cuda_setup_bytes(const struct platform *platform)
{
	(void)platform;
	return SETUP_BYTES;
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
	case WORK_COPY_BLOCKS:
		err = cuda_launch_copy(&queue->device->contexts[queue->context], queue->stream,
				       work);
		break;
	case WORK_COPY_IN:
		err = work->extents ? queue_extents(queue, work) : queue_copy_in(queue, work);
		break;
	case WORK_COPY_OUT:
		err = work->extents ? queue_extents(queue, work) : queue_copy_out(queue, work);
		break;
	case WORK_COPY_PEER:
		err = queue_peer_copy(queue, work);
		break;
	}
	return err ? finish(queue, err) : queue_fence(queue, work->fence);
}

static int cuda_lend(struct queue *queue, unsigned int gpu, enum lgpu_engine engine,
		     struct lgpu_launch *on)
{
	int err = begin(queue, gpu, engine);

	*on = launch_of(queue, gpu, NULL);
	return err ?: queue_fence(queue, FENCE_NONE);
}

static void cuda_use_stream(struct queue *queue, void *stream)
{
	queue->has_user_stream = true;
	queue->user_stream = stream;
}

int cuda_zero(struct queue *queue, unsigned int gpu, cu_address address, size_t size)
{
	int err = begin(queue, gpu, LGPU_ENGINE_EXECUTE);

	err = err ?: CUDA(cuMemsetD8Async, address, 0, size, queue->stream);
	return finish(queue, err ?: CUDA(cuStreamSynchronize, queue->stream));
}

static void destroy_events(const cu_event *events)
{
	for (unsigned int i = 0; i < QUEUE_DEPTH && events[i]; i++)
		cuda.cuEventDestroy_v2(events[i]);
}

static void cuda_queue_close(struct queue *queue)
{
	for (unsigned int gpu = 0; gpu < LGPU_MAX_GPUS; gpu++)
		if (queue->own_streams[gpu])
			cuda.cuStreamDestroy_v2(queue->own_streams[gpu]);
	for (unsigned int context = 0; context < MAX_CONTEXTS; context++) {
		destroy_events(queue->events[context].polled);
		destroy_events(queue->events[context].blocking);
	}
	/* A partition's context may be destroyed next, and must not stay current. */
	cuda.cuCtxSetCurrent(
		queue->device->contexts[card_context(queue->device, queue->first_gpu)].handle);
	if (queue->memory)
		cuda.cuMemFreeHost(queue->memory);
	free(queue);
}

static int create_events(struct queue *queue, unsigned int context)
{
	struct events *events = &queue->events[context];
	int err = enter_context(queue, context);

	for (unsigned int i = 0; !err && i < QUEUE_DEPTH && !events->polled[i]; i++) {
		err = CUDA(cuEventCreate, &events->polled[i], CUABI_EVENT_DISABLE_TIMING);
		if (!err)
			err = CUDA(cuEventCreate, &events->blocking[i],
				   CUABI_EVENT_DISABLE_TIMING | CUABI_EVENT_BLOCKING_SYNC);
	}
	return err;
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
	int err = cuda_open_gpus(device, params->reach);

	if (err)
		return err;
	queue = calloc(1, sizeof(*queue));
	if (!queue)
		return refuse(ENOMEM);
	queue->device = device;
	queue->urgent = !params->best_effort;
	queue->first_gpu = (unsigned int)__builtin_ctzll(params->gpus);
	err = cuda_host_alloc(queue, sizeof(*queue->memory), (void **)&queue->memory);
	for (uint64_t gpus = params->reach; gpus && !err; gpus &= gpus - 1) {
		unsigned int gpu = (unsigned int)__builtin_ctzll(gpus);
		unsigned int context = kernel_context(device, gpu);

		err = create_events(queue, context);
		err = err ?: create_events(queue, card_context(device, gpu));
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
	.region_open = cuda_region_open,
	.region_close = cuda_region_close,
	.share = cuda_share,
	.unshare = cuda_unshare,
	.setup_bytes = cuda_setup_bytes,
	.submit = cuda_submit,
	.lend = cuda_lend,
	.poll = cuda_poll,
	.sleep = cuda_sleep,
};
