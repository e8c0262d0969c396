/* SPDX-License-Identifier: MIT */
#ifndef LGPU_PLATFORM_H
#define LGPU_PLATFORM_H

#include "device/device.h"
#include "litmus/plugin.h"

/*
 * Checks the parameters, resolves their defaults, and lays out clusters, GPUs and engines. Opens
 * @plugin if the backend is litmus.
 */
int platform_plan(struct platform *platform, const struct lgpu_domain_params *params,
		  struct plugin *plugin, int *top_rank);
/* The two halves of that which look at the machine. @platform->info has the counts. */
int topology_plan_cpus(struct platform *platform, const struct lgpu_domain_params *params);
int topology_plan_gpus(struct platform *platform, const struct lgpu_domain_params *params);

/* Whether a platform that another process wrote is safe to index with. */
bool platform_is_sound(const struct platform *platform);

static inline unsigned int cluster_size(const struct platform *platform)
{
	return platform->info.cpu_count / platform->info.clusters;
}

/* Bit n: GPU n belongs to the cluster. */
uint64_t cluster_gpus(const struct platform *platform, unsigned int cluster);

#endif
