/* SPDX-License-Identifier: MIT */
/*
 * What the library asks of a kind of GPU. A device belongs to one process and one domain, a queue
 * to one task. Submit work, then poll or sleep until it has finished. A second piece may be
 * submitted meanwhile, if it is for the same engine and the engine's depth is 1. The device knows
 * nothing of locks.
 */
#ifndef LGPU_DEVICE_H
#define LGPU_DEVICE_H

#include <sys/types.h>

#include "device/transfer_table.h"
#include "mapping/region.h"

#define ENGINES_PER_GPU 3
#define MAX_ENGINES (LGPU_MAX_GPUS * ENGINES_PER_GPU)
#define MAX_ENGINE_DEPTH 8
#define QUEUE_DEPTH 2
#define VECTOR_BYTES \
	16 /* thread blocks copy fast only between addresses that are equal modulo this */

/* The part of a domain's shared memory that a device uses. */
struct platform {
	struct lgpu_domain_info info;
	struct lgpu_gpu_info gpus[LGPU_MAX_GPUS];
	struct transfer_table transfers;
	struct emulated_engine {
		_Alignas(CACHE_LINE) pthread_mutex_t busy;
		pthread_mutex_t
			background; /* the low-priority stream, which overtaken work takes first */
		uint64_t free_ns; /* when its latest work ended */
	} emulated[MAX_ENGINES];
};

/* A card as probed, before the domain is laid out. */
struct card {
	struct lgpu_card_info info;
	uint32_t partition_sm_count;
	uint64_t peers; /* bit n: card n can be copied from directly */
};

enum work_type {
	WORK_KERNEL,
	WORK_SYNTHETIC,
	WORK_COPY_IN,
	WORK_COPY_OUT,
	WORK_COPY_PEER,
	WORK_COPY_BLOCKS,
};

/*
 * How the end of work is made known. Any can be polled or slept on, but only the last sleeps for no
 * more than its own work: the others then also wait for what has been queued behind it.
 */
enum fence {
	FENCE_NONE, /* costs nothing, but a poll too waits for what is behind */
	FENCE_FLAG, /* in mapped memory: seen 2 us sooner, and polled without the driver's locks */
	FENCE_EVENT, /* the only one that does not delay the work behind it */
	FENCE_INTERRUPT,
};

struct extent {
	void *to;
	const void *from;
	size_t size;
};

struct work {
	enum work_type type;
	unsigned int gpu;
	unsigned int from_gpu; /* of a peer copy */
	void *to;
	const void *from;
	size_t size;
	uint64_t duration_ns;
	lgpu_kernel_fn *fn;
	void *arg;
	void *state;
	unsigned int blocks; /* that copy; 0: one for each SM */
	enum fence fence;
	/* Of a copy in or out, in place of @to and @from: several, whose sizes add up to @size. */
	const struct extent *extents;
	unsigned int extent_count;
};

/* Memory of a shared buffer, which belongs to no queue: a GPU's, or the host's. */
struct allocation {
	size_t size;
	bool on_host;
	bool is_exportable;
	int fd; /* from which another process maps it, or -1 */
	void *host;
	void *device;
	size_t mapped_bytes; /* where the device has rounded @size up */
};

struct queue_params {
	uint64_t gpus; /* bit n: the task may be given GPU n */
	uint64_t reach; /* those, and the GPUs that it may copy from */
	bool best_effort;
	int helper_rank; /* SCHED_FIFO priority for threads that tasks wait for; 0: none */
};

#define MAX_HELPERS 128

/* Threads that have to run before a task's work is done, or before it hears of that. */
struct helpers {
	unsigned int count;
	struct helper {
		pid_t tid;
		unsigned int gpu; /* that an interrupt thread serves; otherwise LGPU_TRACE_NONE */
	} list[MAX_HELPERS];
};

static inline void helpers_add(struct helpers *helpers, pid_t tid, unsigned int gpu)
{
	if (helpers->count < MAX_HELPERS)
		helpers->list[helpers->count++] = (struct helper){ tid, gpu };
}

struct device;
struct queue;

struct device_ops {
	int (*probe)(struct card *cards, unsigned int count, unsigned int partitions);
	int (*open)(struct device **device, struct platform *platform);
	void (*close)(struct device *device);

	/* *@helper is the thread that does this queue's work, or 0. */
	int (*queue_open)(struct device *device, const struct queue_params *params,
			  struct queue **queue, pid_t *helper);
	void (*queue_close)(struct queue *queue);
	void (*find_helpers)(struct queue *queue, uint64_t gpus, struct helpers *helpers);
	void (*use_stream)(struct queue *queue, void *stream);

	int (*alloc)(struct queue *queue, unsigned int gpu, size_t size, void **memory);
	void (*free)(struct queue *queue, unsigned int gpu, void *memory, size_t size);
	int (*host_alloc)(struct queue *queue, size_t size, void **memory);
	void (*host_free)(struct queue *queue, void *memory, size_t size);
	/* For memory that host_alloc() did not give to this task. */
	bool (*is_pinned)(struct queue *queue, const void *memory, size_t size);
	/* Zeroed memory with both a host and a device address: the card's own, or pinned. */
	int (*region_open)(struct queue *queue, unsigned int gpu, bool on_card, size_t size,
			   struct region *region);
	void (*region_close)(struct queue *queue, unsigned int gpu, struct region *region);

	/*
	 * For any thread. Fills in the addresses of zeroed memory on the one GPU of @gpus, or
	 * pinned for them all. An exportable allocation that has a descriptor is that memory
	 * instead. Even after a failure, whatever has a device address is for unshare().
	 */
	int (*share)(struct device *device, uint64_t gpus, struct allocation *memory);
	void (*unshare)(struct device *device, uint64_t gpus, struct allocation *memory);
	/* As many bytes as the engine could have moved while it sets a copy up. */
	size_t (*setup_bytes)(const struct platform *platform);

	int (*submit)(struct queue *queue, const struct work *work);
	/* In place of submit(): the caller queues the work itself. Fills all of @on but state. */
	int (*lend)(struct queue *queue, unsigned int gpu, enum lgpu_engine engine,
		    struct lgpu_launch *on);
	/* Of the oldest work. poll() gives -EAGAIN while it runs; otherwise both give its result.
	 */
	int (*poll)(struct queue *queue);
	int (*sleep)(struct queue *queue, uint64_t *finished_ns);
};

extern const struct device_ops cuda_device;
extern const struct device_ops emulated_device;

static inline const struct device_ops *device_ops_of(uint32_t kind)
{
	return kind == LGPU_DEVICE_CUDA ? &cuda_device : &emulated_device;
}

/* The engine of @work->gpu that it occupies. A peer copy occupies the source's outbound one too. */
static inline enum lgpu_engine work_engine(const struct work *work)
{
	switch (work->type) {
	case WORK_COPY_IN:
	case WORK_COPY_PEER:
		return LGPU_ENGINE_COPY_IN;
	case WORK_COPY_OUT:
		return LGPU_ENGINE_COPY_OUT;
	default:
		return LGPU_ENGINE_EXECUTE;
	}
}

/* The distinct engines of a request, by their numbers in the domain. */
struct engine_set {
	unsigned int count;
	unsigned int engine[2];
};

static inline struct engine_set work_engines(const struct platform *platform,
					     const struct work *work)
{
	struct engine_set set = { 1, { platform->gpus[work->gpu].engines[work_engine(work)] } };

	if (work->type == WORK_COPY_PEER && work->from_gpu != work->gpu) {
		set.engine[1] = platform->gpus[work->from_gpu].engines[LGPU_ENGINE_COPY_OUT];
		set.count += set.engine[1] != set.engine[0];
	}
	return set;
}

/* The distance of two cards on a binary tree of switches and hubs. */
static inline unsigned int tree_distance(unsigned int a, unsigned int b)
{
	return (a ^ b) >= 4 ? 3 : (a ^ b) >= 2 ? 2 : a ^ b;
}

#endif
