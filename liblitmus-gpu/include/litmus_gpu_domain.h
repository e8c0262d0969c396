/* SPDX-License-Identifier: MIT */
/*
 * Setting up a domain, releasing its tasks together and recording them: what `rtgpu run` does.
 * Tasks need none of this. Any thread may use a domain's handle.
 */
#ifndef LITMUS_GPU_DOMAIN_H
#define LITMUS_GPU_DOMAIN_H

#include "litmus_gpu.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LGPU_TOKENS_UNLIMITED UINT32_MAX
#define LGPU_CHUNK_OFF UINT64_MAX
#define LGPU_SPIN_OFF UINT64_MAX
#define LGPU_TEXT_SIZE 256

typedef struct lgpu_domain lgpu_domain;

enum lgpu_arbitration { LGPU_GPUSYNC, LGPU_TOKENS_ONLY, LGPU_DRIVER };
enum lgpu_engine_order { LGPU_ORDER_FIFO, LGPU_ORDER_PRIORITY };
enum lgpu_migration { LGPU_MIGRATE_PEER, LGPU_MIGRATE_HOST };
enum lgpu_two_locks { LGPU_LOCKS_GROUP, LGPU_LOCKS_NESTED };

enum lgpu_domain_flags {
	LGPU_DOMAIN_STRICT = 1, /* fail with -EPERM if CPU priorities cannot be enforced */
	LGPU_DOMAIN_NO_AFFINITY = 2, /* place requests by queue length alone */
	LGPU_DOMAIN_NO_CPU_PRIORITIES = 4, /* leave SCHED_FIFO alone even where it is allowed */
	LGPU_DOMAIN_FREE_RUNNING = 8, /* no common release: a task's first wait is its time 0 */
	LGPU_DOMAIN_PRIVATE = 16, /* for this process's threads alone: no file can outlast it */
	/* The fast modes. Without them the engine locks are the paper's. */
	LGPU_DOMAIN_PIPELINE = 32, /* the next chunk is queued while one is in flight */
	LGPU_DOMAIN_OVERTAKE = 64, /* real-time kernels pass best-effort ones; one process only */
	LGPU_DOMAIN_LOOKAHEAD = 128, /* best-effort work makes room for requests that are due */
};

/* Zero is every field's default. */
struct lgpu_domain_params {
	const char *name; /* letters, digits, '.', '_' and '-' */
	const char *group; /* whose members may join too; default: the owner alone */
	const uint32_t *cpus; /* CPU numbers; default: the first @cpu_count of the caller's */
	const uint8_t *distances; /* classes 0 to 3, a row per GPU; default: probed */
	uint32_t flags;
	uint32_t backend; /* enum lgpu_backend; auto: $LGPU_BACKEND, or litmus where it can run */
	uint32_t device; /* enum lgpu_device; auto: $LGPU_DEVICE, or cuda where there is a card */
	uint32_t max_tasks; /* default: 64 */
	uint32_t cpu_count; /* default: all of the caller's */
	uint32_t cluster_size; /* default: @cpu_count */
	uint32_t cards; /* default: 1 */
	uint32_t partitions; /* per card; default: 1. GPU number = card * partitions + partition */
	uint32_t copy_engines; /* per card; default: 2, or 1 if a card has no more */
	uint32_t arbitration; /* enum lgpu_arbitration */
	uint32_t tokens_per_gpu; /* default: the GPU's engines */
	uint32_t engine_order; /* enum lgpu_engine_order */
	uint32_t engine_depth; /* requests in flight per engine; default: 1 */
	uint32_t migration; /* enum lgpu_migration */
	uint32_t two_locks; /* enum lgpu_two_locks */
	uint32_t trace_events; /* size of each task's event ring, a power of two; default: 32,768 */
	uint64_t chunk_bytes; /* default: 2 MiB */
	uint64_t spin_ns; /* longest busy wait before a sleep; default: 1 ms, off when emulated */
	uint64_t copy_bytes_per_s; /* emulated device; default: 10^10 */
	uint64_t copy_setup_ns; /* emulated device */
	uint64_t launch_ns; /* emulated device */
	uint64_t reserved[8];
};

/* The domain as it was made, every default resolved. Also a record of the trace file. */
struct lgpu_domain_info {
	uint32_t backend;
	uint32_t device;
	uint32_t cpu_priorities_enforced;
	uint32_t max_tasks;
	uint32_t cpu_count;
	uint32_t clusters;
	uint32_t gpus;
	uint32_t partitions;
	uint32_t copy_engines;
	uint32_t arbitration;
	uint32_t tokens_per_gpu;
	uint32_t engine_order;
	uint32_t engine_depth;
	uint32_t migration;
	uint32_t two_locks;
	uint32_t flags;
	uint64_t chunk_bytes;
	uint64_t spin_ns;
	uint64_t copy_bytes_per_s;
	uint64_t copy_setup_ns;
	uint64_t launch_ns;
	uint32_t cpus[LGPU_MAX_CPUS]; /* cluster after cluster, cpu_count / clusters each */
	char name[LGPU_NAME_SIZE];
	char hardware[LGPU_TEXT_SIZE]; /* the cards' model, or "emulated" */
	char why_unenforced[LGPU_TEXT_SIZE];
};

/* Also a record of the trace file. */
struct lgpu_gpu_info {
	uint32_t cluster;
	uint32_t card;
	uint32_t partition;
	uint32_t sm_count;
	int32_t numa_node; /* -1: unknown */
	uint32_t engines[3]; /* by enum lgpu_engine; GPUs that share an engine give one number */
	uint64_t peers; /* bit n: GPU n can be copied from without passing through the host */
	uint8_t distances[LGPU_MAX_GPUS];
};

enum lgpu_task_state {
	LGPU_TASK_NONE,
	LGPU_TASK_DECLARED, /* no thread has taken its place yet */
	LGPU_TASK_STARTED,
	LGPU_TASK_READY, /* it has waited for a job */
	LGPU_TASK_STOPPED,
	LGPU_TASK_DIED,
};

struct lgpu_task_status {
	uint32_t state; /* enum lgpu_task_state */
	int32_t tid;
	uint64_t jobs; /* finished */
	uint64_t skipped;
	uint64_t misses; /* finished after the deadline */
	uint64_t reserved[8];
};

/* -EEXIST if a domain of that name has a live member; one without is replaced. */
int lgpu_domain_create(lgpu_domain **domain, const struct lgpu_domain_params *params);
int lgpu_domain_open(lgpu_domain **domain, const char *name);
/* The last member to close a domain removes it from the system. */
void lgpu_domain_close(lgpu_domain *domain);

const struct lgpu_domain_info *lgpu_domain_get_info(const lgpu_domain *domain);
/* NULL past the last GPU. */
const struct lgpu_gpu_info *lgpu_domain_get_gpu(const lgpu_domain *domain, unsigned int gpu);

/*
 * Keeps a place for a task, and returns its id; ids count from 0 and break ties between deadlines.
 * The thread that takes the place is the one whose lgpu_thread_assign(), or else whose $LGPU_TASK,
 * or else whose own parameters give that name.
 */
int lgpu_domain_declare(lgpu_domain *domain, const struct lgpu_task_params *params);
/* $LGPU_TASK for the calling thread alone. @name must outlive the thread's lgpu_task_start(). */
void lgpu_thread_assign(const char *name);
/* Notices a death as well, and frees what the dead task held. */
int lgpu_domain_get_task(lgpu_domain *domain, unsigned int id, struct lgpu_task_status *status);

/* Sets time 0. No job is released @duration_ns or more after it; that may be LGPU_FOREVER. */
int lgpu_domain_release(lgpu_domain *domain, uint64_t at_ns, uint64_t duration_ns);
/* Ends the run now: each task's present or next wait for a job returns LGPU_STOP. */
void lgpu_domain_stop(lgpu_domain *domain);

/* Traces the tasks that start from now on into a new file; see litmus_gpu_trace.h. */
int lgpu_domain_record(lgpu_domain *domain, const char *path);
/* Completes the file. Returns the first error that writing it met. */
int lgpu_domain_record_end(lgpu_domain *domain);

/* The table by which LGPU_METHOD_AUTO picks. A domain reads it when it is made. */

#define LGPU_MAX_TRANSFER_ROWS 64

/* How long a copy of that size takes, by enum lgpu_direction. */
struct lgpu_transfer_row {
	uint64_t bytes;
	uint64_t dma_ns[2];
	uint64_t iorw_ns[2];
};

/* $LGPU_TRANSFER_TABLE, or else a file for @hardware under $XDG_DATA_HOME or ~/.local/share. */
int lgpu_transfer_table_path(const char *hardware, char *path, size_t size);
/* Replaces that file whole, or not at all. The sizes must ascend. */
int lgpu_transfer_table_store(const char *hardware, const struct lgpu_transfer_row *rows,
			      unsigned int count);

/* What this host offers */

struct lgpu_card_info {
	char name[LGPU_TEXT_SIZE];
	char pci_address[16];
	uint64_t memory_bytes;
	uint32_t sm_count;
	uint32_t copy_engines;
	uint32_t max_partitions; /* 1 where the driver has no green contexts */
	int32_t numa_node;
};

struct lgpu_host_info {
	uint32_t cpus; /* that the caller may run on */
	uint32_t can_enforce_cpu_priorities;
	uint32_t cuda_version; /* the driver's, 1000 * major + 10 * minor; 0: none */
	uint32_t cards;
	uint32_t has_litmus; /* the kernel has LITMUS^RT */
	char why_unenforced[LGPU_TEXT_SIZE];
	char why_no_cuda[LGPU_TEXT_SIZE];
	char why_no_litmus[LGPU_TEXT_SIZE]; /* empty if the caller may use the litmus backend */
	struct lgpu_card_info card[LGPU_MAX_GPUS];
};

void lgpu_probe_host(struct lgpu_host_info *info);

#ifdef __cplusplus
}
#endif
#endif
