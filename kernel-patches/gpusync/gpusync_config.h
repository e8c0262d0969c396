/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a host says about one cluster. Labels such as H1 are those of docs/protocols.md. */
#ifndef GPUSYNC_CONFIG_H
#define GPUSYNC_CONFIG_H

#include "gpusync_types.h"

#define GPUSYNC_MAX_TASKS 1024U
#define GPUSYNC_MAX_GPUS 64U
#define GPUSYNC_MAX_TOKENS_PER_GPU 1024U
#define GPUSYNC_MAX_LOCKS (3U * GPUSYNC_MAX_GPUS)
#define GPUSYNC_MAX_OUTLIER_NS (1ULL << 40) /* 18 minutes */
#define GPUSYNC_DISTANCES 4U

/* No task, GPU, lock or distance class. */
#define GPUSYNC_NONE 0xffffU

enum gpusync_engine_order {
	GPUSYNC_ORDER_FIFO, /* E2 */
	GPUSYNC_ORDER_PRIORITY, /* E7 */
};

/* A cluster uses one way only: a group and a nested request can deadlock each other. */
enum gpusync_two_locks {
	GPUSYNC_TWO_LOCKS_GROUP, /* E5 */
	GPUSYNC_TWO_LOCKS_NESTED, /* E4 */
};

enum gpusync_predictor {
	GPUSYNC_PREDICTOR_FEEDBACK,
	GPUSYNC_PREDICTOR_AVERAGE,
};

/*
 * A GPU's lock numbers, each below GPUSYNC_MAX_LOCKS. GPUs may share locks, as the partitions of
 * a card share its copy engines. With one copy engine @inbound equals @outbound. No lock is both
 * an execution lock and a copy lock.
 */
struct gpusync_engines {
	u16 execution;
	u16 inbound;
	u16 outbound;
};

struct gpusync_params {
	u32 max_tasks; /* task ids lie below this */
	u32 cpus; /* m */
	u32 gpus; /* g */
	u32 tokens_per_gpu; /* rho; there are k = rho * g tokens */
	u32 max_queued; /* M; 0 stands for max(m, k) */
	u32 affinity; /* 1 for H1 and H2, 0 for shortest queues */
	u32 engine_order; /* enum gpusync_engine_order */
	u32 two_locks; /* enum gpusync_two_locks */
	u32 engine_depth; /* owners that one engine lock may have at once; 1 is a mutex (E8) */
	u32 predictor; /* enum gpusync_predictor */
	u32 gain_a_permille; /* the gains must give a stable controller */
	u32 gain_b_permille;
	u64 outlier_ns; /* longer samples are dropped */
};

/* Over 4 KiB, so not for a kernel stack. It is not needed after gpusync_init(). */
struct gpusync_config {
	struct gpusync_params params;
	struct gpusync_engines engines[GPUSYNC_MAX_GPUS];
	u8 distance[GPUSYNC_MAX_GPUS][GPUSYNC_MAX_GPUS]; /* [from][to]: 0 to 3; 0 to itself */
};

#endif /* GPUSYNC_CONFIG_H */
