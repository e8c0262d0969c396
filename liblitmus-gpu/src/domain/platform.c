// SPDX-License-Identifier: MIT
#include "domain/platform.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/cuda_driver.h"
#include "posix/fifo.h"

#define DEFAULT_MAX_TASKS 64
#define DEFAULT_CHUNK_BYTES (2 * MIB)
#define DEFAULT_SPIN_NS NS_PER_MS
#define MAX_SPIN_NS (100 * NS_PER_MS)
#define DEFAULT_BYTES_PER_S UINT64_C(10000000000)
#define FAST_MODES (LGPU_DOMAIN_PIPELINE | LGPU_DOMAIN_OVERTAKE | LGPU_DOMAIN_LOOKAHEAD)
#define KNOWN_FLAGS (2 * LGPU_DOMAIN_LOOKAHEAD - 1)

static int check_ranges(const struct lgpu_domain_params *params)
{
	const struct {
		const char *name;
		uint64_t value, most;
	} fields[] = {
		{ "flags", params->flags, KNOWN_FLAGS },
		{ "backend", params->backend, LGPU_BACKEND_LITMUS },
		{ "device", params->device, LGPU_DEVICE_EMULATED },
		{ "the number of tasks", params->max_tasks, LGPU_MAX_TASKS },
		{ "the number of CPUs", params->cpu_count, LGPU_MAX_CPUS },
		{ "the number of GPUs", (uint64_t)(params->cards ?: 1) * (params->partitions ?: 1),
		  LGPU_MAX_GPUS },
		{ "copy_engines", params->copy_engines, 2 },
		{ "arbitration", params->arbitration, LGPU_DRIVER },
		{ "engine_order", params->engine_order, LGPU_ORDER_PRIORITY },
		{ "engine_depth", params->engine_depth, MAX_ENGINE_DEPTH },
		{ "migration", params->migration, LGPU_MIGRATE_HOST },
		{ "two_locks", params->two_locks, LGPU_LOCKS_NESTED },
		{ "spin_ns", params->spin_ns == LGPU_SPIN_OFF ? 0 : params->spin_ns, MAX_SPIN_NS },
		{ "copy_setup_ns", params->copy_setup_ns, NS_PER_S },
		{ "launch_ns", params->launch_ns, NS_PER_S },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (fields[i].value > fields[i].most)
			return fail(EINVAL, "%s is %llu, past the limit of %llu", fields[i].name,
				    (unsigned long long)fields[i].value,
				    (unsigned long long)fields[i].most);
	if (!all_zero(params->reserved, ARRAY_SIZE(params->reserved)))
		return fail(EINVAL, "the reserved fields of the domain's parameters must be zero");
	if (params->backend == LGPU_BACKEND_LITMUS && params->flags & LGPU_DOMAIN_NO_CPU_PRIORITIES)
		return fail(EINVAL, "the litmus backend always enforces CPU priorities");
	if (params->flags & (LGPU_DOMAIN_PIPELINE | LGPU_DOMAIN_OVERTAKE) &&
	    params->engine_depth > 1)
		return fail(EINVAL,
			    "pipeline and overtake take the place of an engine depth above 1");
	if (params->flags & LGPU_DOMAIN_LOOKAHEAD && !(params->flags & LGPU_DOMAIN_PIPELINE))
		return fail(EINVAL, "lookahead needs pipeline");
	return 0;
}

static int choose_device(uint32_t asked)
{
	const char *name = getenv("LGPU_DEVICE");

	if (asked != LGPU_DEVICE_AUTO)
		return (int)asked;
	if (!name || !*name || !strcmp(name, "auto"))
		return cuda_load() ? LGPU_DEVICE_EMULATED : LGPU_DEVICE_CUDA;
	if (!strcmp(name, "cuda"))
		return LGPU_DEVICE_CUDA;
	if (!strcmp(name, "emulated"))
		return LGPU_DEVICE_EMULATED;
	return fail(EINVAL, "LGPU_DEVICE is '%s': set it to auto, cuda or emulated", name);
}

static int asked_backend(const struct lgpu_domain_params *params)
{
	const char *name = getenv("LGPU_BACKEND");

	if (params->backend != LGPU_BACKEND_AUTO)
		return (int)params->backend;
	if (params->flags & LGPU_DOMAIN_NO_CPU_PRIORITIES)
		return LGPU_BACKEND_POSIX;
	if (!name || !*name || !strcmp(name, "auto"))
		return LGPU_BACKEND_AUTO;
	if (!strcmp(name, "litmus"))
		return LGPU_BACKEND_LITMUS;
	if (!strcmp(name, "posix"))
		return LGPU_BACKEND_POSIX;
	return fail(EINVAL, "LGPU_BACKEND is '%s': set it to auto, litmus or posix", name);
}

/* The clusters are laid out by now, as it depends on them whether the kernel can serve. */
static int plan_backend(struct lgpu_domain_info *info, const struct lgpu_domain_params *params,
			struct plugin *plugin)
{
	int asked = asked_backend(params), err;

	if (asked < 0 || asked == LGPU_BACKEND_POSIX)
		return asked < 0 ? asked : 0;
	err = plugin_open(plugin, info, true);
	if (err)
		return asked == LGPU_BACKEND_LITMUS ? err : 0;
	info->backend = LGPU_BACKEND_LITMUS;
	info->cpu_priorities_enforced = true;
	return 0;
}

/* Returns the highest SCHED_FIFO priority that the domain will use, or 0. */
static int plan_priorities(struct lgpu_domain_info *info)
{
	int top_rank = 0;

	if (info->flags & LGPU_DOMAIN_NO_CPU_PRIORITIES)
		explain("the domain was set up without them");
	else
		top_rank = fifo_probe();
	info->cpu_priorities_enforced = top_rank > 0;
	if (top_rank > 0)
		return top_rank;
	snprintf(info->why_unenforced, sizeof(info->why_unenforced), "%s", lgpu_last_error());
	if (info->flags & LGPU_DOMAIN_STRICT)
		return fail(EPERM, "CPU priorities cannot be enforced: %s", info->why_unenforced);
	return 0;
}

int platform_plan(struct platform *platform, const struct lgpu_domain_params *params,
		  struct plugin *plugin, int *top_rank)
{
	struct lgpu_domain_info *info = &platform->info;
	int device = check_ranges(params) ?: choose_device(params->device), err;

	if (device < 0)
		return device;
	*info = (struct lgpu_domain_info){
		.backend = LGPU_BACKEND_POSIX,
		.device = (uint32_t)device,
		.max_tasks = params->max_tasks ?: DEFAULT_MAX_TASKS,
		.partitions = params->partitions ?: 1,
		.gpus = (params->cards ?: 1) * (params->partitions ?: 1),
		.arbitration = params->arbitration,
		.engine_order = params->engine_order,
		.engine_depth = params->engine_depth ?: 1,
		.migration = params->migration,
		.two_locks = params->two_locks,
		.flags = params->flags,
		.chunk_bytes = params->chunk_bytes ?: DEFAULT_CHUNK_BYTES,
		.copy_bytes_per_s = params->copy_bytes_per_s ?: DEFAULT_BYTES_PER_S,
		.copy_setup_ns = params->copy_setup_ns,
		.launch_ns = params->launch_ns,
		.spin_ns = params->spin_ns == LGPU_SPIN_OFF ? 0 : params->spin_ns,
	};
	/* Emulated engines need the CPUs that a spinning task would take. */
	if (!params->spin_ns && device == LGPU_DEVICE_CUDA)
		info->spin_ns = DEFAULT_SPIN_NS;
	err = topology_plan_cpus(platform, params) ?: topology_plan_gpus(platform, params);
	err = err ?: transfer_table_load(&platform->transfers, info->hardware);
	if (err)
		return err;

	/*
	 * With a token for every task nobody waits for one, and without the heuristics a request
	 * goes to the GPU with the fewest users: that is the load balancer of the driver baseline.
	 */
	info->tokens_per_gpu = params->tokens_per_gpu ?: 1 + info->copy_engines;
	if (info->arbitration != LGPU_GPUSYNC)
		info->flags &= ~FAST_MODES;
	if (info->arbitration == LGPU_DRIVER) {
		info->tokens_per_gpu = LGPU_TOKENS_UNLIMITED;
		info->flags |= LGPU_DOMAIN_NO_AFFINITY;
	}
	if (info->tokens_per_gpu > LGPU_MAX_TASKS)
		info->tokens_per_gpu = info->max_tasks;
	err = plan_backend(info, params, plugin);
	if (err || info->backend == LGPU_BACKEND_LITMUS)
		return err;
	*top_rank = plan_priorities(info);
	return *top_rank < 0 ? *top_rank : 0;
}

static bool within(uint64_t value, uint64_t most)
{
	return value >= 1 && value <= most;
}

bool platform_is_sound(const struct platform *platform)
{
	const struct lgpu_domain_info *info = &platform->info;

	if (!within(info->max_tasks, LGPU_MAX_TASKS) || !within(info->cpu_count, LGPU_MAX_CPUS) ||
	    !within(info->clusters, info->cpu_count) || !within(info->gpus, LGPU_MAX_GPUS) ||
	    !within(info->partitions, info->gpus) ||
	    !within(info->engine_depth, MAX_ENGINE_DEPTH) || !info->chunk_bytes ||
	    !info->copy_bytes_per_s || !transfer_table_is_sound(&platform->transfers))
		return false;
	for (unsigned int i = 0; i < info->gpus; i++) {
		const struct lgpu_gpu_info *gpu = &platform->gpus[i];

		if (gpu->cluster >= info->clusters || gpu->card != i / info->partitions)
			return false;
		for (unsigned int engine = 0; engine < ENGINES_PER_GPU; engine++)
			if (gpu->engines[engine] >= MAX_ENGINES)
				return false;
	}
	return true;
}

uint64_t cluster_gpus(const struct platform *platform, unsigned int cluster)
{
	uint64_t gpus = 0;

	for (unsigned int gpu = 0; gpu < platform->info.gpus; gpu++)
		if (platform->gpus[gpu].cluster == cluster)
			gpus |= bit(gpu);
	return gpus;
}
