// SPDX-License-Identifier: MIT
/* Setting a cluster up, and keeping track of its pending jobs. */
#include "posix/cluster.h"

/* A best-effort job's priority is its release plus this: below every deadline, oldest first. */
#define BEST_EFFORT_NS (UINT64_C(1) << 63)

static unsigned int fork_depth;

static void count_fork(void)
{
	fork_depth++;
}

__attribute__((constructor)) static void count_forks(void)
{
	pthread_atfork(NULL, NULL, count_fork);
}

bool cluster_is_inherited(const struct cluster_view *view)
{
	return view->fork_depth != fork_depth;
}

void cluster_configure(struct gpusync_config *config, const struct platform *platform,
		       uint64_t gpus)
{
	const struct lgpu_domain_info *info = &platform->info;
	unsigned int row = 0;

	gpusync_config_init(config, info->max_tasks, cluster_size(platform),
			    (u32)__builtin_popcountll(gpus), info->tokens_per_gpu,
			    info->copy_engines);
	config->params.affinity = !(info->flags & LGPU_DOMAIN_NO_AFFINITY);
	config->params.engine_order = info->engine_order == LGPU_ORDER_PRIORITY ?
					      GPUSYNC_ORDER_PRIORITY :
					      GPUSYNC_ORDER_FIFO;
	config->params.two_locks = info->two_locks == LGPU_LOCKS_NESTED ? GPUSYNC_TWO_LOCKS_NESTED :
									  GPUSYNC_TWO_LOCKS_GROUP;
	config->params.engine_depth = info->engine_depth;
	for (uint64_t from = gpus; from; from &= from - 1, row++) {
		const struct lgpu_gpu_info *gpu = &platform->gpus[__builtin_ctzll(from)];
		unsigned int column = 0;

		config->engines[row] = (struct gpusync_engines){
			.execution = (u16)gpu->engines[LGPU_ENGINE_EXECUTE],
			.inbound = (u16)gpu->engines[LGPU_ENGINE_COPY_IN],
			.outbound = (u16)gpu->engines[LGPU_ENGINE_COPY_OUT],
		};
		for (uint64_t to = gpus; to; to &= to - 1)
			config->distance[row][column++] = gpu->distances[__builtin_ctzll(to)];
	}
}

/* Withdrawing a request is two events in one step: an abort, then a release. */
static u32 log_capacity(const struct gpusync_config *config)
{
	return 2 * gpusync_undo_capacity(config);
}

static size_t log_bytes(const struct gpusync_config *config)
{
	return align_up(gpusync_undo_bytes(log_capacity(config)), CACHE_LINE);
}

size_t cluster_bytes(const struct platform *platform, unsigned int index)
{
	uint64_t gpus = cluster_gpus(platform, index);
	struct gpusync_config config;

	if (!gpus)
		return sizeof(struct cluster);
	cluster_configure(&config, platform, gpus);
	return sizeof(struct cluster) + config.params.gpus * sizeof(struct share_board) +
	       log_bytes(&config) + align_up(gpusync_state_bytes(&config), CACHE_LINE);
}

static int attach_core(struct cluster_view *view, const struct platform *platform, bool initialise)
{
	struct gpusync_undo *log = (void *)(view->shares + __builtin_popcountll(view->gpus));
	struct gpusync_config config;
	void *state;
	int result;

	cluster_configure(&config, platform, view->gpus);
	state = (char *)log + log_bytes(&config);
	result = gpusync_config_check(&config);
	if (!result && initialise) {
		gpusync_undo_init(log, log_capacity(&config));
		result = gpusync_init(state, gpusync_state_bytes(&config), &config);
	}
	result = result ?: gpusync_attach(&view->core, state, gpusync_state_bytes(&config), log);
	if (result)
		return fail(initialise ? EINVAL : LGPU_EDOMAIN, "cluster %u: %s", view->index,
			    gpusync_strerror(result));
	return 0;
}

int cluster_attach(struct cluster_view *view, struct lgpu_domain *domain, unsigned int index,
		   void *memory, bool initialise)
{
	const struct platform *platform = &domain->shared->platform;
	unsigned int count = 0;

	*view = (struct cluster_view){
		.shared = memory,
		.shares = (void *)((struct cluster *)memory + 1),
		.domain = domain,
		.slots = domain->slots,
		.gpus = cluster_gpus(platform, index),
		.index = index,
		.cpus = cluster_size(platform),
		.top_rank = domain->shared->top_rank,
		.fork_depth = fork_depth,
	};
	for (uint64_t gpus = view->gpus; gpus; gpus &= gpus - 1)
		view->domain_gpu[count++] = (uint8_t)__builtin_ctzll(gpus);
	if (initialise) {
		shared_mutex_init(&view->shared->mutex, true);
		view->shared->ranks.cpus = (int)view->cpus;
		ranks_reset(&view->shared->ranks, highest_job_rank(view->top_rank));
		for (unsigned int gpu = 0; gpu < count; gpu++) {
			shared_mutex_init(&view->shares[gpu].mutex, false);
			gpusync_undo_init(&view->shares[gpu].log, GPUSYNC_SHARE_STORES);
		}
	}
	return view->gpus ? attach_core(view, platform, initialise) : 0;
}

static void count_pending(struct cluster *cluster, int change)
{
	store_relaxed(&cluster->pending_count, load_relaxed(&cluster->pending_count) + change);
}

/* For a best-effort job, @deadline_ns is its release. */
void cluster_begin_job(const struct cluster_view *view, unsigned int id, uint64_t deadline_ns)
{
	struct cluster *cluster = view->shared;

	if (view->slots[id].task.release == LGPU_BEST_EFFORT)
		deadline_ns += BEST_EFFORT_NS;
	else if (view->top_rank)
		ranks_insert(&cluster->ranks, id, deadline_ns);
	task_set_add(&cluster->pending, id);
	count_pending(cluster, 1);
	if (view->gpus)
		gpusync_task_set_deadline(&view->core, id, deadline_ns);
}

void cluster_end_job(const struct cluster_view *view, unsigned int id)
{
	struct cluster *cluster = view->shared;

	if (!task_set_has(&cluster->pending, id))
		return;
	task_set_remove(&cluster->pending, id);
	count_pending(cluster, -1);
	ranks_remove(&cluster->ranks, id);
	cluster_follow_task(view, id);
}

/* The job stays pending throughout, as a caller that dies here may not be its task. */
void cluster_postpone_job(const struct cluster_view *view, unsigned int id, uint64_t deadline_ns)
{
	struct cluster *cluster = view->shared;

	if (!task_set_has(&cluster->pending, id))
		return;
	if (view->top_rank) {
		ranks_remove(&cluster->ranks, id);
		ranks_insert(&cluster->ranks, id, deadline_ns);
	}
	if (view->gpus) {
		gpusync_task_set_deadline(&view->core, id, deadline_ns);
		gpusync_undo_commit(view->core.log);
	}
}

static uint32_t count_bits(const struct cluster_view *view)
{
	uint32_t count = 0;

	for (unsigned int i = 0; 64 * i < domain_info(view->domain)->max_tasks; i++)
		count += (uint32_t)__builtin_popcountll(atomic_load(&view->shared->counted[i]));
	return count;
}

/* It counts afresh, as a death could part an increment from its mark. The mark covers all of it. */
void cluster_count_job(const struct cluster_view *view, struct slot *slot, bool is_pending)
{
	struct cluster *cluster = view->shared;
	unsigned int id = (unsigned int)(slot - view->slots);
	uint32_t count;

	if (is_pending) {
		atomic_store(&slot->counted, true);
		atomic_fetch_or(&cluster->counted[id / 64], bit(id % 64));
	} else if (atomic_load(&slot->counted)) {
		atomic_fetch_and(&cluster->counted[id / 64], ~bit(id % 64));
	} else {
		return;
	}
	do { /* or it might overwrite a newer count */
		count = count_bits(view);
		atomic_store(&cluster->pending_count, count);
	} while (count_bits(view) != count);
	atomic_store(&slot->counted, is_pending);
}

void cluster_evict(const struct cluster_view *view, unsigned int id)
{
	if (view->gpus) {
		gpusync_task_remove(&view->core, id);
		gpusync_undo_commit(view->core.log);
	}
	cluster_end_job(view, id);
	cluster_count_job(view, &view->slots[id], false);
	atomic_fetch_and(&view->shared->scouts, ~scout_bit(id));
	store_relaxed(&view->slots[id].abandoned, ABANDONED_NOTHING);
}

static void withdraw_token(const struct gpusync *core, unsigned int id, bool was_used)
{
	uint32_t last_gpu = gpusync_last_gpu(core, id);

	if (gpusync_token_abort(core, id) != GPUSYNC_GRANTED)
		return;
	gpusync_token_release(core, id, GPUSYNC_NO_SAMPLE);
	if (!was_used)
		gpusync_task_set_last_gpu(core, id, last_gpu);
}

void cluster_withdraw(const struct cluster_view *view, unsigned int id, uint32_t what)
{
	const struct gpusync *core = &view->core;

	if (view->gpus && what & ABANDONED_ENGINES) {
		gpusync_engine_abort(core, id);
		gpusync_engine_release_all(core, id);
		gpusync_undo_commit(core->log);
	}
	if (view->gpus && what & (ABANDONED_TOKEN | ABANDONED_HOLD)) {
		withdraw_token(core, id, what & ABANDONED_HOLD);
		gpusync_undo_commit(core->log);
	}
	store_relaxed(&view->slots[id].grant, GRANT_DONE);
	cluster_follow_task(view, id);
	if (what & ABANDONED_JOB) {
		cluster_end_job(view, id);
		if (view->top_rank)
			cluster_update_rank(view, id, true);
	}
}
