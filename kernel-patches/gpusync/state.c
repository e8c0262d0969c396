// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Lays a state out in one block, fills it, and attaches to it. */
#include "core.h"

/* Sizes are folded in, so that a program built with another layout is refused. */
#define STATE_MAGIC \
	((u32)(0x67730000 ^ (sizeof(struct gpusync_state) << 8) ^ sizeof(struct gpusync_task)))

/* Hands out the parts of a block in turn. Without a block it only measures. */
struct carver {
	char *block;
	size_t used;
};

static void *carve(struct carver *carver, size_t count, size_t item_bytes)
{
	size_t start = carver->used;

	carver->used += (count * item_bytes + 63) & ~(size_t)63;
	return carver->block ? carver->block + start : NULL;
}

/* No heap but the one outside TOP has more items than there can be queued requests. */
static u32 heap_stride(const struct gpusync_params *params)
{
	return 1 + min32(params->max_tasks, gpusync_max_queued(params));
}

/* Points @gs into @block, and returns the size that the block must have. */
static size_t lay_out(struct gpusync *gs, void *block, const struct gpusync_params *params,
		      u32 nr_locks)
{
	struct carver carver = { block, 0 };
	size_t heap_bytes = heap_stride(params) * sizeof(u16);
	bool average = params->predictor == GPUSYNC_PREDICTOR_AVERAGE;
	bool ordered = params->engine_order == GPUSYNC_ORDER_PRIORITY;
	u32 tasks = params->max_tasks;
	u32 gpus = params->gpus;

	gs->log = NULL;
	gs->state = carve(&carver, 1, sizeof(*gs->state));
	gs->tasks = carve(&carver, tasks, sizeof(*gs->tasks));
	gs->locks = carve(&carver, nr_locks, sizeof(*gs->locks));
	gs->gpus = carve(&carver, gpus, sizeof(*gs->gpus));
	gs->queues = carve(&carver, gpus * params->tokens_per_gpu, sizeof(*gs->queues));
	gs->windows = carve(&carver, average ? tasks * GPUSYNC_DISTANCES : 0, sizeof(*gs->windows));
	gs->distances = carve(&carver, gpus * gpus, sizeof(*gs->distances));
	gs->top = carve(&carver, 1, heap_bytes);
	gs->rest = carve(&carver, 1 + tasks, sizeof(u16));
	gs->busy_heaps = carve(&carver, gpus, heap_bytes);
	gs->steal_heaps = carve(&carver, gpus + 1, heap_bytes);
	gs->push_heaps = carve(&carver, nr_locks, heap_bytes);
	gs->order_heaps = carve(&carver, ordered ? nr_locks : 0, heap_bytes);
	return carver.used;
}

size_t gpusync_state_bytes(const struct gpusync_config *config)
{
	struct gpusync gs;

	if (gpusync_config_check(config))
		return 0;
	return lay_out(&gs, NULL, &config->params, gpusync_count_locks(config));
}

static void init_header(struct gpusync_state *state, const struct gpusync_config *config)
{
	const struct gpusync_params *params = &config->params;
	u32 max_queued = gpusync_max_queued(params);

	state->nr_locks = gpusync_count_locks(config);
	state->params = *params;
	state->params.max_queued = max_queued;
	state->params.engine_depth = min32(params->engine_depth, params->max_tasks);
	state->max_length = (max_queued - 1) / (params->gpus * params->tokens_per_gpu) + 1;
	state->heap_stride = heap_stride(params);
	state->retry_head = GPUSYNC_NONE;
}

/* An id out of use looks like an idle task, so adding and removing one takes few stores. */
static void init_task(struct gpusync_task *task, u32 id)
{
	task->effective = (u16)id;
	task->queue_best = (u16)id;
	task->partner = GPUSYNC_NONE;
	task->distance = GPUSYNC_NONE;
	task->last_gpu = GPUSYNC_NONE;
	task->pinned_gpu = GPUSYNC_NONE;
	task->pushes_on = GPUSYNC_NONE;
	for (u32 i = 0; i < GPUSYNC_CLAIMS; i++)
		task->claims[i].lock = GPUSYNC_NONE;
	for (u32 i = 0; i <= GPUSYNC_CLAIMS; i++)
		task->links[i] = (struct gpusync_link){ GPUSYNC_NONE, GPUSYNC_NONE };
}

static const struct gpusync_list empty_list = { GPUSYNC_NONE, GPUSYNC_NONE };

static void init_gpu(const struct gpusync *gs, const struct gpusync_config *config, u32 gpu)
{
	gs->gpus[gpu].engines = config->engines[gpu];
	for (u32 slot = 0; slot < config->params.tokens_per_gpu; slot++) {
		queue_at(gs, gpu, slot)->requests = empty_list;
		bits_add(gs, &gs->gpus[gpu].free_slots, slot);
	}
	for (u32 to = 0; to < config->params.gpus; to++)
		gs->distances[gpu * config->params.gpus + to] = config->distance[gpu][to];
}

static void init_locks(const struct gpusync *gs, const struct gpusync_config *config)
{
	u32 gpus = config->params.gpus;

	for (u32 i = 0; i < gs->state->nr_locks; i++) {
		struct gpusync_lock *lock = &gs->locks[i];

		lock->owners = empty_list;
		lock->waiters = empty_list;
		lock->reserved_for = GPUSYNC_NONE;
		lock->nesting_rank = GPUSYNC_NONE;
		lock->retry_next = GPUSYNC_NONE;
	}
	/* E4: outbound locks by GPU, then the locks that are inbound only. The lowest rank stays.
	 */
	for (u32 gpu = gpus; gpu--;)
		gs->locks[config->engines[gpu].inbound].nesting_rank = (u16)(gpus + gpu);
	for (u32 gpu = gpus; gpu--;)
		gs->locks[config->engines[gpu].outbound].nesting_rank = (u16)gpu;
}

static bool is_aligned(const void *block)
{
	return block && (uintptr_t)block % sizeof(u64) == 0;
}

int gpusync_init(void *block, size_t bytes, const struct gpusync_config *config)
{
	int error = gpusync_config_check(config);
	struct gpusync gs;
	size_t needed;

	if (error)
		return error;
	needed = gpusync_state_bytes(config);
	if (!is_aligned(block) || bytes < needed)
		return GPUSYNC_ERR_MEMORY;

	for (size_t i = 0; i < needed; i++)
		((char *)block)[i] = 0;
	lay_out(&gs, block, &config->params, gpusync_count_locks(config));
	init_header(gs.state, config);
	for (u32 id = 0; id < config->params.max_tasks; id++)
		init_task(&gs.tasks[id], id);
	for (u32 gpu = 0; gpu < config->params.gpus; gpu++)
		init_gpu(&gs, config, gpu);
	init_locks(&gs, config);
	gpusync_barrier(); /* a death before here leaves a block that gpusync_attach() refuses */
	gs.state->magic = STATE_MAGIC;
	return GPUSYNC_OK;
}

/* Whether an entry's offset can name every byte of the block. */
static bool log_reaches(const struct gpusync_undo *log, const void *block, size_t bytes)
{
	uintptr_t from = (uintptr_t)log;
	uintptr_t start = (uintptr_t)block;

	return (from > start ? from - start : start + bytes - from) <= 0x7fffffff;
}

int gpusync_attach(struct gpusync *gs, void *block, size_t bytes, struct gpusync_undo *log)
{
	const struct gpusync_state *state = block;
	struct gpusync measured;
	size_t needed;

	if (!is_aligned(block) || bytes < sizeof(*state))
		return GPUSYNC_ERR_MEMORY;
	if (state->magic != STATE_MAGIC)
		return GPUSYNC_ERR_NOT_A_STATE;
	needed = lay_out(&measured, NULL, &state->params, state->nr_locks);
	if (bytes < needed || (log && !(is_aligned(log) && log_reaches(log, block, needed))))
		return GPUSYNC_ERR_MEMORY;
	if (log && log->capacity < gpusync_worst_event(&state->params, state->nr_locks))
		return GPUSYNC_ERR_LOG_TOO_SMALL;

	lay_out(gs, block, &state->params, state->nr_locks);
	gs->log = log;
	return GPUSYNC_OK;
}
