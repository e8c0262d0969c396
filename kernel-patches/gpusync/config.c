// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Defaults for a configuration, and what makes one valid. */
#include "core.h"

/* The GPUs are the leaves of a binary tree: the class is the bit length of a XOR b, up to 3. */
static u8 tree_distance(u32 a, u32 b)
{
	u32 differ = a ^ b;

	return (u8)((differ >= 1) + (differ >= 2) + (differ >= 4));
}

void gpusync_config_init(struct gpusync_config *config, u32 max_tasks, u32 cpus, u32 gpus,
			 u32 tokens_per_gpu, u32 copy_engines)
{
	u32 copy_locks = copy_engines > 1 ? 2 : 1;

	config->params = (struct gpusync_params){
		.max_tasks = max_tasks,
		.cpus = cpus,
		.gpus = gpus,
		.tokens_per_gpu = tokens_per_gpu,
		.affinity = 1,
		.engine_order = GPUSYNC_ORDER_FIFO,
		.two_locks = GPUSYNC_TWO_LOCKS_GROUP,
		.engine_depth = 1,
		.predictor = GPUSYNC_PREDICTOR_FEEDBACK,
		.gain_a_permille = 102, /* poles at 0.47 and 0.42: no overshoot */
		.gain_b_permille = 303,
		.outlier_ns = 2000000000,
	};
	for (u32 gpu = 0; gpu < GPUSYNC_MAX_GPUS; gpu++) {
		u32 first = gpu * (1 + copy_locks);

		config->engines[gpu].execution = (u16)first;
		config->engines[gpu].inbound = (u16)(first + 1);
		config->engines[gpu].outbound = (u16)(first + copy_locks);
		for (u32 to = 0; to < GPUSYNC_MAX_GPUS; to++)
			config->distance[gpu][to] = tree_distance(gpu, to);
	}
}

static bool within(u64 value, u64 limit)
{
	return value >= 1 && value <= limit;
}

static bool limits_valid(const struct gpusync_params *params)
{
	return within(params->max_tasks, GPUSYNC_MAX_TASKS) && params->cpus >= 1 &&
	       within(params->gpus, GPUSYNC_MAX_GPUS) &&
	       within(params->tokens_per_gpu, GPUSYNC_MAX_TOKENS_PER_GPU) &&
	       params->affinity <= 1 && params->engine_order <= GPUSYNC_ORDER_PRIORITY &&
	       params->two_locks <= GPUSYNC_TWO_LOCKS_NESTED && params->engine_depth >= 1;
}

static bool engines_valid(const struct gpusync_config *config)
{
	for (u32 gpu = 0; gpu < config->params.gpus; gpu++) {
		const struct gpusync_engines *own = &config->engines[gpu];

		if (own->execution >= GPUSYNC_MAX_LOCKS || own->inbound >= GPUSYNC_MAX_LOCKS ||
		    own->outbound >= GPUSYNC_MAX_LOCKS)
			return false;
		for (u32 other = 0; other < config->params.gpus; other++) {
			if (own->execution == config->engines[other].inbound ||
			    own->execution == config->engines[other].outbound)
				return false;
		}
	}
	return true;
}

static bool distances_valid(const struct gpusync_config *config)
{
	for (u32 from = 0; from < config->params.gpus; from++) {
		for (u32 to = 0; to < config->params.gpus; to++) {
			if (config->distance[from][to] >= (from == to ? 1 : GPUSYNC_DISTANCES))
				return false;
		}
	}
	return true;
}

/* The poles, roots of z^2 + (a - 1)z + (b - a), lie inside the unit circle (Jury's test). */
static bool gains_stable(s64 a_permille, s64 b_permille)
{
	return b_permille > 0 && b_permille - a_permille < 1000 && a_permille - b_permille < 1000 &&
	       2000 - 2 * a_permille + b_permille > 0;
}

static bool predictor_valid(const struct gpusync_params *params)
{
	if (!within(params->outlier_ns, GPUSYNC_MAX_OUTLIER_NS))
		return false;
	if (params->predictor == GPUSYNC_PREDICTOR_FEEDBACK)
		return gains_stable(params->gain_a_permille, params->gain_b_permille);
	return params->predictor == GPUSYNC_PREDICTOR_AVERAGE;
}

int gpusync_config_check(const struct gpusync_config *config)
{
	if (!limits_valid(&config->params))
		return GPUSYNC_ERR_LIMITS;
	if (!engines_valid(config))
		return GPUSYNC_ERR_ENGINES;
	if (!distances_valid(config))
		return GPUSYNC_ERR_DISTANCES;
	if (!predictor_valid(&config->params))
		return GPUSYNC_ERR_PREDICTOR;
	return GPUSYNC_OK;
}

/* M */
u32 gpusync_max_queued(const struct gpusync_params *params)
{
	if (params->max_queued)
		return params->max_queued;
	return max32(params->cpus, params->gpus * params->tokens_per_gpu);
}

u32 gpusync_count_locks(const struct gpusync_config *config)
{
	u32 highest = 0;

	for (u32 gpu = 0; gpu < config->params.gpus; gpu++) {
		const struct gpusync_engines *engines = &config->engines[gpu];

		highest = max32(highest, engines->execution);
		highest = max32(highest, max32(engines->inbound, engines->outbound));
	}
	return highest + 1;
}
