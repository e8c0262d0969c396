// SPDX-License-Identifier: MIT
/* Which CPUs form a cluster, which cluster gets a card, and how far apart the GPUs are. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "domain/platform.h"
#include "domain/sysfs.h"

#define NO_CLUSTER UINT32_MAX

static int take_listed_cpus(struct lgpu_domain_info *info, const struct lgpu_domain_params *params,
			    cpu_set_t *allowed)
{
	for (uint32_t i = 0; i < params->cpu_count; i++) {
		uint32_t cpu = params->cpus[i];

		if (cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, allowed))
			return fail(EINVAL,
				    "CPU %u is listed twice, or this process may not run on it",
				    cpu);
		CPU_CLR(cpu, allowed);
		info->cpus[info->cpu_count++] = cpu;
	}
	return info->cpu_count ? 0 : fail(EINVAL, "the list of CPUs is empty");
}

/* Node by node, so that clusters follow NUMA nodes. */
static int take_first_cpus(struct lgpu_domain_info *info, uint32_t wanted, const cpu_set_t *allowed)
{
	uint32_t available = (uint32_t)CPU_COUNT(allowed);
	int nodes[CPU_SETSIZE], last_node = -1;

	if (wanted > available)
		return fail(EINVAL, "%u CPUs are asked for, but this process may run on %u", wanted,
			    available);
	wanted = wanted ?: (uint32_t)min_u64(available, LGPU_MAX_CPUS);
	for (uint32_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		nodes[cpu] = CPU_ISSET(cpu, allowed) ? sysfs_cpu_node(cpu) : -2;
		last_node = nodes[cpu] > last_node ? nodes[cpu] : last_node;
	}
	for (int node = -1; node <= last_node; node++)
		for (uint32_t cpu = 0; cpu < CPU_SETSIZE && info->cpu_count < wanted; cpu++)
			if (nodes[cpu] == node)
				info->cpus[info->cpu_count++] = cpu;
	return 0;
}

int topology_plan_cpus(struct platform *platform, const struct lgpu_domain_params *params)
{
	struct lgpu_domain_info *info = &platform->info;
	cpu_set_t allowed;
	uint32_t size;
	int err;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return fail_errno("cannot read which CPUs this process may use");
	err = params->cpus ? take_listed_cpus(info, params, &allowed) :
			     take_first_cpus(info, params->cpu_count, &allowed);
	if (err)
		return err;
	size = params->cluster_size ?: info->cpu_count;
	if (!size || info->cpu_count % size)
		return fail(EINVAL, "cluster_size is %u, which does not divide the %u CPUs", size,
			    info->cpu_count);
	info->clusters = info->cpu_count / size;
	return 0;
}

/*
 * Clusters get equal shares, and the first ones to fill up get one more if the cards do not divide.
 * Cards on a cluster's own node are dealt first; the rest go out in order, which keeps neighbours
 * together.
 */
static void deal_cards(const struct platform *platform, const struct card *cards,
		       unsigned int count, uint32_t *cluster_of)
{
	unsigned int clusters = platform->info.clusters, share = count / clusters;
	unsigned int spare = count % clusters, dealt[LGPU_MAX_CPUS] = { 0 };

	for (unsigned int card = 0; card < count; card++)
		cluster_of[card] = NO_CLUSTER;
	for (int by_node = 1; by_node >= 0; by_node--) {
		for (unsigned int cluster = 0; cluster < clusters; cluster++) {
			int node = sysfs_cpu_node(
				platform->info.cpus[cluster * cluster_size(platform)]);

			for (unsigned int card = 0; card < count; card++) {
				if (cluster_of[card] != NO_CLUSTER ||
				    dealt[cluster] >= share + (spare > 0) ||
				    (by_node && (node < 0 || cards[card].info.numa_node != node)))
					continue;
				cluster_of[card] = cluster;
				spare -= dealt[cluster]++ == share;
			}
		}
	}
}

static uint8_t card_distance(const struct card *cards, unsigned int a, unsigned int b)
{
	int probed = -1;

	if (a == b)
		return 1; /* two partitions: as near as two GPUs can be */
	if (cards[a].info.pci_address[0])
		probed = sysfs_pci_distance(cards[a].info.pci_address, cards[b].info.pci_address);
	return (uint8_t)(probed > 0 ? (unsigned int)probed : tree_distance(a, b));
}

static int plan_routes(struct platform *platform, const struct card *cards, const uint8_t *given)
{
	unsigned int gpus = platform->info.gpus;

	for (unsigned int a = 0; a < gpus; a++) {
		struct lgpu_gpu_info *gpu = &platform->gpus[a];

		for (unsigned int b = 0; b < gpus; b++) {
			unsigned int card = platform->gpus[b].card;

			if (given && given[a * gpus + b] > (a == b ? 0 : 3))
				return fail(
					EINVAL,
					"distances[%u][%u] is %u: classes are 0 to 3, and 0 from "
					"a GPU to itself",
					a, b, given[a * gpus + b]);
			if (a != b)
				gpu->distances[b] = given ? given[a * gpus + b] :
							    card_distance(cards, gpu->card, card);
			if (cards[gpu->card].peers & bit(card))
				gpu->peers |= bit(b);
		}
	}
	return 0;
}

static int lay_out_gpus(struct platform *platform, const struct lgpu_domain_params *params,
			const struct card *cards, unsigned int count)
{
	struct lgpu_domain_info *info = &platform->info;
	uint32_t cluster_of[LGPU_MAX_GPUS];

	info->copy_engines = params->copy_engines ?: 2;
	for (unsigned int card = 0; card < count; card++)
		if (cards[card].info.copy_engines < 2)
			info->copy_engines = 1;
	snprintf(info->hardware, sizeof(info->hardware), "%s", cards[0].info.name);
	deal_cards(platform, cards, count, cluster_of);

	/* A card's engines are numbered: its partitions', then inbound, then outbound. */
	for (unsigned int card = 0; card < count; card++) {
		uint32_t first = card * (info->partitions + info->copy_engines);
		uint32_t inbound = first + info->partitions;

		for (unsigned int partition = 0; partition < info->partitions; partition++)
			platform->gpus[card * info->partitions + partition] =
				(struct lgpu_gpu_info){
					.cluster = cluster_of[card],
					.card = card,
					.partition = partition,
					.sm_count = cards[card].partition_sm_count,
					.numa_node = cards[card].info.numa_node,
					.engines = { first + partition, inbound,
						     inbound + info->copy_engines - 1 },
				};
	}
	return plan_routes(platform, cards, params->distances);
}

int topology_plan_gpus(struct platform *platform, const struct lgpu_domain_params *params)
{
	unsigned int count = platform->info.gpus / platform->info.partitions;
	struct card *cards = calloc(count, sizeof(*cards));
	int err;

	if (!cards)
		return refuse(ENOMEM);
	err = device_ops_of(platform->info.device)->probe(cards, count, platform->info.partitions);
	err = err ?: lay_out_gpus(platform, params, cards, count);
	free(cards);
	return err;
}
