// SPDX-License-Identifier: MIT
/*
 * The emulated device. An engine is a mutex in the domain's memory, so that processes share it as
 * they would a card's. Each task has a helper thread that takes the engine, really moves the bytes
 * or computes the kernel, and then keeps the engine, asleep, until the modelled time is up.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "device/device.h"
#include "posix/fifo.h"

enum phase { STARTING, IDLE, WORKING, CLOSING };

struct device {
	struct platform *platform;
};

/* The task owns the fields below @phase while it is IDLE, the helper otherwise. */
struct queue {
	struct platform *platform;
	pthread_t thread;
	pid_t tid;
	_Atomic uint32_t phase;
	struct work work;
	uint64_t submitted_ns;
	uint64_t finished_ns;
	int result;
};

static int emulated_probe(struct card *cards, unsigned int count, unsigned int partitions)
{
	(void)partitions;
	for (unsigned int i = 0; i < count; i++) {
		cards[i] = (struct card){ .info = { .copy_engines = 2, .numa_node = -1 } };
		snprintf(cards[i].info.name, sizeof(cards[i].info.name), "emulated");
		/* As on real boards, peer copies do not cross from one I/O hub to another. */
		for (unsigned int other = 0; other < count; other++)
			if (tree_distance(i, other) < 3)
				cards[i].peers |= bit(other);
	}
	return 0;
}

static int emulated_open(struct device **device, struct platform *platform)
{
	*device = malloc(sizeof(**device));
	if (!*device)
		return refuse(ENOMEM);
	(*device)->platform = platform;
	return 0;
}

static void emulated_close(struct device *device)
{
	free(device);
}

static uint64_t modelled_ns(const struct lgpu_domain_info *info, const struct work *work)
{
	if (work_engine(work) == LGPU_ENGINE_EXECUTE)
		return add_saturating(info->launch_ns, work->duration_ns);
	return info->copy_setup_ns +
	       (uint64_t)((double)work->size * (double)NS_PER_S / (double)info->copy_bytes_per_s);
}

static int compute(const struct work *work)
{
	struct lgpu_launch on = { LGPU_DEVICE_EMULATED, (int)work->gpu, .state = work->state };

	if (work->type == WORK_KERNEL)
		return work->fn(&on, work->arg);
	if (work->type != WORK_SYNTHETIC)
		memcpy(work->to, work->from, work->size);
	return 0;
}

static void perform(struct queue *queue)
{
	struct engine_set set = work_engines(queue->platform, &queue->work);
	struct emulated_engine *engines[2];
	uint64_t start_ns = queue->submitted_ns, end_ns;
	bool swap = set.count == 2 && set.engine[1] < set.engine[0];

	/* The modelled start does not count this thread's wake-up, which a GPU would not have. */
	for (unsigned int i = 0; i < set.count; i++) {
		engines[i] = &queue->platform->emulated[set.engine[i ^ swap]];
		shared_mutex_lock(&engines[i]->busy);
		start_ns = max_u64(start_ns, engines[i]->free_ns);
	}
	queue->result = compute(&queue->work);

	end_ns = add_saturating(start_ns, modelled_ns(&queue->platform->info, &queue->work));
	queue->finished_ns = max_u64(end_ns, now_ns());
	if (queue->finished_ns == end_ns) {
		struct timespec end = to_timespec(end_ns);

		while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
			;
	}
	for (unsigned int i = set.count; i--;) {
		engines[i]->free_ns = queue->finished_ns;
		pthread_mutex_unlock(&engines[i]->busy);
	}
}

static void enter(struct queue *queue, enum phase phase)
{
	store_release(&queue->phase, phase); /* pairs with the acquire in outlast() */
	futex_wake_all(&queue->phase);
}

static enum phase outlast(struct queue *queue, enum phase phase)
{
	uint32_t seen;

	while ((seen = load_acquire(&queue->phase)) == phase)
		futex_wait(&queue->phase, phase, LGPU_FOREVER);
	return seen;
}

static void *helper_main(void *arg)
{
	struct queue *queue = arg;

	prctl(PR_SET_TIMERSLACK, 1);
	queue->tid = gettid();
	enter(queue, IDLE);
	while (outlast(queue, IDLE) == WORKING) {
		perform(queue);
		enter(queue, IDLE);
	}
	return NULL;
}

static int emulated_queue_open(struct device *device, const struct queue_params *params,
			       struct queue **opened, pid_t *helper)
{
	struct queue *queue = calloc(1, sizeof(*queue));
	int err;

	if (!queue)
		return refuse(ENOMEM);
	queue->platform = device->platform;
	err = start_thread(&queue->thread, "lgpu-engine", helper_main, queue);
	if (err) {
		free(queue);
		return err;
	}
	outlast(queue, STARTING);
	/* A best-effort task's helper rises only while that task inherits a priority. */
	if (params->helper_rank && !params->best_effort)
		fifo_set_rank(queue->tid, params->helper_rank);
	*helper = queue->tid;
	*opened = queue;
	return 0;
}

static void emulated_queue_close(struct queue *queue)
{
	enter(queue, CLOSING);
	pthread_join(queue->thread, NULL);
	free(queue);
}

static void emulated_find_helpers(struct queue *queue, uint64_t gpus, struct helpers *helpers)
{
	(void)gpus;
	helpers_add(helpers, queue->tid, LGPU_TRACE_NONE);
}

static void emulated_use_stream(struct queue *queue, void *stream)
{
	(void)queue;
	(void)stream;
}

static int emulated_host_alloc(struct queue *queue, size_t size, void **memory)
{
	(void)queue;
	*memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	return *memory == MAP_FAILED ? fail_errno("cannot allocate %zu bytes", size) : 0;
}

static void emulated_host_free(struct queue *queue, void *memory, size_t size)
{
	(void)queue;
	munmap(memory, size);
}

static int emulated_alloc(struct queue *queue, unsigned int gpu, size_t size, void **memory)
{
	(void)gpu;
	return emulated_host_alloc(queue, size, memory);
}

static void emulated_free(struct queue *queue, unsigned int gpu, void *memory, size_t size)
{
	(void)gpu;
	emulated_host_free(queue, memory, size);
}

static bool emulated_is_pinned(struct queue *queue, const void *memory, size_t size)
{
	(void)queue;
	(void)memory;
	(void)size;
	return false;
}

static int emulated_submit(struct queue *queue, const struct work *work)
{
	queue->work = *work;
	queue->submitted_ns = now_ns();
	enter(queue, WORKING);
	return 0;
}

static int emulated_lend(struct queue *queue, unsigned int gpu, enum lgpu_engine engine,
			 struct lgpu_launch *on)
{
	(void)engine;
	queue->result = 0;
	*on = (struct lgpu_launch){ LGPU_DEVICE_EMULATED, (int)gpu };
	return 0;
}

static int result_of(const struct queue *queue)
{
	if (queue->result)
		explain("the kernel function returned %d", queue->result);
	return queue->result;
}

static int emulated_poll(struct queue *queue)
{
	return load_acquire(&queue->phase) == WORKING ? -EAGAIN : result_of(queue);
}

static int emulated_sleep(struct queue *queue, uint64_t *finished_ns)
{
	outlast(queue, WORKING);
	*finished_ns = queue->finished_ns;
	return result_of(queue);
}

const struct device_ops emulated_device = {
	.probe = emulated_probe,
	.open = emulated_open,
	.close = emulated_close,
	.queue_open = emulated_queue_open,
	.queue_close = emulated_queue_close,
	.find_helpers = emulated_find_helpers,
	.use_stream = emulated_use_stream,
	.alloc = emulated_alloc,
	.free = emulated_free,
	.host_alloc = emulated_host_alloc,
	.host_free = emulated_host_free,
	.is_pinned = emulated_is_pinned,
	.submit = emulated_submit,
	.lend = emulated_lend,
	.poll = emulated_poll,
	.sleep = emulated_sleep,
};
