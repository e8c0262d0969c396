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

struct device {
	struct platform *platform;
};

struct request {
	struct work work;
	uint64_t submitted_ns;
	uint64_t finished_ns;
	int result;
};

/* Request n is the helper's from when @submitted counts it until @performed does. */
struct queue {
	struct platform *platform;
	pthread_t thread;
	_Atomic uint32_t tid;
	bool is_overtaken;
	bool is_closing;
	_Atomic uint32_t submitted, performed;
	uint32_t retired;
	struct request requests[QUEUE_DEPTH];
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
	bool is_launch = work_engine(work) == LGPU_ENGINE_EXECUTE;
	double transfer_ns = (double)work->size * (double)NS_PER_S / (double)info->copy_bytes_per_s;
	uint64_t setup_ns =
		is_launch ? info->launch_ns : info->copy_setup_ns * (work->extent_count ?: 1);

	return add_saturating(setup_ns + (uint64_t)transfer_ns, work->duration_ns);
}

static size_t emulated_setup_bytes(const struct platform *platform)
{
	const struct lgpu_domain_info *info = &platform->info;

	return (size_t)((double)info->copy_setup_ns / NS_PER_S * (double)info->copy_bytes_per_s);
}

static int compute(const struct work *work)
{
	struct lgpu_launch on = { LGPU_DEVICE_EMULATED, (int)work->gpu, .state = work->state };

	if (work->type == WORK_KERNEL)
		return work->fn(&on, work->arg);
	for (unsigned int i = 0; i < work->extent_count; i++)
		memcpy(work->extents[i].to, work->extents[i].from, work->extents[i].size);
	if (work->type != WORK_SYNTHETIC && !work->extent_count)
		memcpy(work->to, work->from, work->size);
	return 0;
}

static void perform(const struct queue *queue, struct request *request)
{
	struct engine_set set = work_engines(queue->platform, &request->work);
	struct emulated_engine *engines[2];
	uint64_t start_ns = request->submitted_ns, end_ns;
	bool swap = set.count == 2 && set.engine[1] < set.engine[0];

	/* The modelled start does not count this thread's wake-up, which a GPU would not have. */
	for (unsigned int i = 0; i < set.count; i++) {
		engines[i] = &queue->platform->emulated[set.engine[i ^ swap]];
		shared_mutex_lock(&engines[i]->busy);
		start_ns = max_u64(start_ns, engines[i]->free_ns);
	}
	request->result = compute(&request->work);

	end_ns = add_saturating(start_ns, modelled_ns(&queue->platform->info, &request->work));
	request->finished_ns = max_u64(end_ns, now_ns());
	if (request->finished_ns == end_ns)
		sleep_until_ns(end_ns);
	for (unsigned int i = set.count; i--;) {
		engines[i]->free_ns = request->finished_ns;
		pthread_mutex_unlock(&engines[i]->busy);
	}
}

/* Only one such kernel at a time competes for the engine, as only one is at a stream's head. */
static void perform_in_background(const struct queue *queue, struct request *request)
{
	unsigned int engine = work_engines(queue->platform, &request->work).engine[0];
	pthread_mutex_t *stream = &queue->platform->emulated[engine].background;

	shared_mutex_lock(stream);
	perform(queue, request);
	pthread_mutex_unlock(stream);
}

static void publish(_Atomic uint32_t *word, uint32_t value)
{
	store_release(word, value); /* pairs with the acquire in outlast() */
	futex_wake_all(word);
}

static void outlast(_Atomic uint32_t *word, uint32_t value)
{
	while (load_acquire(word) == value)
		futex_wait(word, value, LGPU_FOREVER);
}

static void *helper_main(void *arg)
{
	struct queue *queue = arg;

	prctl(PR_SET_TIMERSLACK, 1);
	publish(&queue->tid, (uint32_t)gettid());
	for (uint32_t number = 0;; publish(&queue->performed, ++number)) {
		struct request *request = &queue->requests[number % QUEUE_DEPTH];

		outlast(&queue->submitted, number);
		if (queue->is_closing)
			return NULL;
		if (queue->is_overtaken && work_engine(&request->work) == LGPU_ENGINE_EXECUTE)
			perform_in_background(queue, request);
		else
			perform(queue, request);
	}
}

static int emulated_queue_open(struct device *device, const struct queue_params *params,
			       struct queue **opened, pid_t *helper)
{
	struct queue *queue = calloc(1, sizeof(*queue));
	int err;

	if (!queue)
		return refuse(ENOMEM);
	queue->platform = device->platform;
	queue->is_overtaken =
		params->best_effort && device->platform->info.flags & LGPU_DOMAIN_OVERTAKE;
	err = start_thread(&queue->thread, "lgpu-engine", helper_main, queue);
	if (err) {
		free(queue);
		return err;
	}
	outlast(&queue->tid, 0);
	*helper = (pid_t)queue->tid;
	/* A best-effort task's helper rises only while that task inherits a priority. */
	if (params->helper_rank && !params->best_effort)
		fifo_set_rank(*helper, params->helper_rank);
	*opened = queue;
	return 0;
}

static void emulated_queue_close(struct queue *queue)
{
	queue->is_closing = true;
	publish(&queue->submitted, queue->submitted + 1);
	pthread_join(queue->thread, NULL);
	free(queue);
}

static void emulated_find_helpers(struct queue *queue, uint64_t gpus, struct helpers *helpers)
{
	(void)gpus;
	helpers_add(helpers, (pid_t)queue->tid, LGPU_TRACE_NONE);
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

/* An emulated card's memory is the host's, so there is but one kind. */
static int emulated_region_open(struct queue *queue, unsigned int gpu, bool on_card, size_t size,
				struct region *region)
{
	int err = region_create_on_host(region, size);

	(void)queue;
	(void)gpu;
	(void)on_card;
	region->device = region->host;
	return err;
}

static void emulated_region_close(struct queue *queue, unsigned int gpu, struct region *region)
{
	(void)queue;
	(void)gpu;
	region_close(region);
}

static int emulated_share(struct device *device, uint64_t gpus, struct allocation *memory)
{
	int err = memory->is_exportable ?
			  region_map_file(&memory->fd, memory->size, &memory->host) :
			  emulated_host_alloc(NULL, memory->size, &memory->host);

	(void)device;
	(void)gpus;
	memory->device = err ? NULL : memory->host;
	return err;
}

static void emulated_unshare(struct device *device, uint64_t gpus, struct allocation *memory)
{
	(void)device;
	(void)gpus;
	munmap(memory->host, memory->size);
}

static int emulated_submit(struct queue *queue, const struct work *work)
{
	uint32_t number = load_relaxed(&queue->submitted);

	queue->requests[number % QUEUE_DEPTH] = (struct request){ *work, now_ns() };
	publish(&queue->submitted, number + 1);
	return 0;
}

static int emulated_lend(struct queue *queue, unsigned int gpu, enum lgpu_engine engine,
			 struct lgpu_launch *on)
{
	(void)queue;
	(void)engine;
	*on = (struct lgpu_launch){ LGPU_DEVICE_EMULATED, (int)gpu };
	return 0;
}

static int emulated_sleep(struct queue *queue, uint64_t *finished_ns)
{
	const struct request *request = &queue->requests[queue->retired % QUEUE_DEPTH];

	if (queue->retired == load_relaxed(&queue->submitted))
		return 0; /* after a loan, in which the program has computed by itself */
	outlast(&queue->performed, queue->retired++);
	*finished_ns = request->finished_ns;
	if (request->result)
		explain("the kernel function returned %d", request->result);
	return request->result;
}

static int emulated_poll(struct queue *queue)
{
	uint64_t finished_ns;

	if (queue->retired != load_relaxed(&queue->submitted) &&
	    queue->retired == load_relaxed(&queue->performed))
		return -EAGAIN;
	return emulated_sleep(queue, &finished_ns);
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
	.region_open = emulated_region_open,
	.region_close = emulated_region_close,
	.share = emulated_share,
	.unshare = emulated_unshare,
	.setup_bytes = emulated_setup_bytes,
	.submit = emulated_submit,
	.lend = emulated_lend,
	.poll = emulated_poll,
	.sleep = emulated_sleep,
};
