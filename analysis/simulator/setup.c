// SPDX-License-Identifier: MIT
/* Making and freeing a simulation. */
#include <stdlib.h>

#include "model.h"

/* Returns how many GPUs the cluster has. */
static u32 find_gpus(const struct sim *sim, struct cluster *cluster)
{
	u32 count = 0;

	for (u32 gpu = 0; gpu < sim->domain->gpus; gpu++)
		if (&sim->clusters[sim->params.gpus[gpu].cluster] == cluster)
			cluster->domain_gpu[count++] = (u8)gpu;
	return count;
}

static void configure(const struct sim *sim, const struct cluster *cluster, u32 gpus,
		      struct gpusync_config *config)
{
	const struct lgpu_domain_info *domain = sim->domain;
	struct gpusync_params *params = &config->params;

	gpusync_config_init(config, domain->max_tasks, cluster->cpus, gpus, domain->tokens_per_gpu,
			    domain->copy_engines);
	params->affinity = !(domain->flags & LGPU_DOMAIN_NO_AFFINITY);
	params->engine_depth = domain->engine_depth;
	if (domain->engine_order == LGPU_ORDER_PRIORITY)
		params->engine_order = GPUSYNC_ORDER_PRIORITY;
	if (domain->two_locks == LGPU_LOCKS_NESTED)
		params->two_locks = GPUSYNC_TWO_LOCKS_NESTED;
	for (u32 from = 0; from < gpus; from++) {
		const struct lgpu_gpu_info *gpu = &sim->params.gpus[cluster->domain_gpu[from]];

		config->engines[from].execution = (u16)gpu->engines[LGPU_ENGINE_EXECUTE];
		config->engines[from].inbound = (u16)gpu->engines[LGPU_ENGINE_COPY_IN];
		config->engines[from].outbound = (u16)gpu->engines[LGPU_ENGINE_COPY_OUT];
		for (u32 to = 0; to < gpus; to++)
			config->distance[from][to] = gpu->distances[cluster->domain_gpu[to]];
	}
}

static int make_core(const struct sim *sim, struct cluster *cluster)
{
	u32 gpus = find_gpus(sim, cluster);
	struct gpusync_config config;
	size_t bytes;
	void *block;

	if (!gpus)
		return 0;
	configure(sim, cluster, gpus, &config);
	bytes = gpusync_state_bytes(&config);
	if (!bytes)
		return -EINVAL;
	block = malloc(bytes);
	if (!block)
		return -ENOMEM;
	if (gpusync_init(block, bytes, &config) ||
	    gpusync_attach(&cluster->core, block, bytes, NULL)) {
		free(block);
		return -EINVAL;
	}
	return 0;
}

static int make_heap(struct heap *heap, u32 capacity, u16 *positions)
{
	*heap = (struct heap){ calloc(capacity, sizeof(*heap->entries)), positions };
	return heap->entries ? 0 : -ENOMEM;
}

static int make_cluster(struct sim *sim, u32 index)
{
	struct cluster *cluster = &sim->clusters[index];
	u32 tasks = sim->domain->max_tasks;
	int err;

	cluster->cpus = sim->domain->cpu_count / sim->domain->clusters;
	cluster->cpu_numbers = &sim->domain->cpus[index * cluster->cpus];
	err = make_heap(&cluster->ready, tasks, sim->cpu_positions);
	err = err ?: make_heap(&cluster->running, cluster->cpus, sim->cpu_positions);
	err = err ?: make_heap(&cluster->top, cluster->cpus + 1, sim->pending_positions);
	err = err ?: make_heap(&cluster->rest, tasks, sim->pending_positions);
	return err ?: make_core(sim, cluster);
}

static int join_core(const struct task *task)
{
	const struct cluster *cluster = task->cluster;
	u32 pin = GPUSYNC_NONE;

	if (!cluster->core.state)
		return -EINVAL;
	if (task->timing->gpu != NONE)
		for (pin = 0; cluster->domain_gpu[pin] != task->timing->gpu;)
			pin++;
	return gpusync_task_add(&cluster->core, task->id, LGPU_FOREVER, pin) ? -EINVAL : 0;
}

static int make_task(struct sim *sim, u16 id)
{
	const struct sim_work *work = &sim->params.work[id];
	struct task *task = &sim->tasks[id];

	*task = (struct task){
		.id = id,
		.effective = id,
		.state_gpu = NONE,
		.uses_gpu = work->state_bytes || work->fetch_count || work->input_bytes ||
			    work->kernels || work->output_bytes,
		.cluster = &sim->clusters[sim->params.tasks[id].cluster],
		.timing = &sim->params.tasks[id],
		.work = work,
	};
	if (is_ptask(task)) {
		task->ptask.made_ns = calloc(work->capacity + 1, sizeof(*task->ptask.made_ns));
		if (!task->ptask.made_ns)
			return -ENOMEM;
	}
	budget_init(task);
	job_await_first(sim, task);
	return task->uses_gpu ? join_core(task) : 0;
}

static int populate(struct sim *sim)
{
	u32 tasks = sim->domain->max_tasks;
	int err;

	sim->tasks = calloc(tasks, sizeof(*sim->tasks));
	sim->clusters = calloc(sim->domain->clusters, sizeof(*sim->clusters));
	if (!sim->tasks || !sim->clusters)
		return -ENOMEM;
	err = make_heap(&sim->timers, tasks, sim->timer_positions) ?: output_init(&sim->output);
	for (u32 index = 0; index < sim->domain->clusters && !err; index++)
		err = make_cluster(sim, index);
	for (u32 id = 0; id < tasks && !err; id++)
		err = make_task(sim, (u16)id);
	pcie_init(sim);
	return err;
}

int sim_create(struct sim **created, const struct sim_params *params)
{
	int err = check_params(params);
	struct sim *sim;

	if (err)
		return err;
	sim = calloc(1, sizeof(*sim));
	if (!sim)
		return -ENOMEM;
	sim->params = *params;
	sim->domain = params->domain;
	sim->now_ns = SIM_EPOCH_NS;
	sim->end_ns = SIM_EPOCH_NS + params->duration_ns;
	sim->unstopped = params->domain->max_tasks;
	err = populate(sim);
	if (err) {
		sim_destroy(sim);
		return err;
	}
	*created = sim;
	return 0;
}

void sim_destroy(struct sim *sim)
{
	for (u32 index = 0; sim->clusters && index < sim->domain->clusters; index++) {
		struct cluster *cluster = &sim->clusters[index];

		free(cluster->core.state);
		free(cluster->ready.entries);
		free(cluster->running.entries);
		free(cluster->top.entries);
		free(cluster->rest.entries);
	}
	for (u32 id = 0; sim->tasks && id < sim->domain->max_tasks; id++)
		free(sim->tasks[id].ptask.made_ns);
	output_free(&sim->output);
	free(sim->timers.entries);
	free(sim->clusters);
	free(sim->tasks);
	free(sim);
}
