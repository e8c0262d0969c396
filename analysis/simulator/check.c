// SPDX-License-Identifier: MIT
/* Whether the parameters can be simulated. Past this, the simulator trusts every index and time. */
#include "model.h"

static bool within(u64 value, u64 most)
{
	return value >= 1 && value <= most;
}

static u64 slowest_bytes_per_s(const struct sim_params *params)
{
	const uint64_t *in = params->inbound_bytes_per_s, *out = params->outbound_bytes_per_s;

	return min_u64(min_u64(in[0], in[1]), min_u64(out[0], out[1]));
}

static bool platform_is_sound(const struct sim_params *params)
{
	const struct lgpu_domain_info *domain = params->domain;

	if (!within(domain->max_tasks, LGPU_MAX_TASKS) ||
	    !within(domain->cpu_count, LGPU_MAX_CPUS) ||
	    !within(domain->clusters, domain->cpu_count) || domain->cpu_count % domain->clusters ||
	    !within(domain->gpus, LGPU_MAX_GPUS) || !domain->chunk_bytes ||
	    !slowest_bytes_per_s(params))
		return false;
	if (domain->flags & (LGPU_DOMAIN_PIPELINE | LGPU_DOMAIN_OVERTAKE) &&
	    (domain->engine_depth > 1 || domain->arbitration != LGPU_GPUSYNC))
		return false;
	for (u32 i = 0; i < domain->gpus; i++) {
		const struct lgpu_gpu_info *gpu = &params->gpus[i];

		if (gpu->cluster >= domain->clusters)
			return false;
		for (u32 role = LGPU_ENGINE_EXECUTE; role <= LGPU_ENGINE_COPY_OUT; role++)
			if (gpu->engines[role] >= MAX_ENGINES)
				return false;
	}
	return true;
}

static bool are_ptasks(const struct sim_params *params, const uint64_t *ids, u64 count)
{
	for (u64 i = 0; i < count; i++)
		if (ids[i] >= params->domain->max_tasks || !params->work[ids[i]].capacity)
			return false;
	return true;
}

static bool channels_are_sound(const struct sim_params *params, u32 id)
{
	const struct sim_work *work = &params->work[id];

	for (u64 i = 0; i < work->fetch_count; i++)
		if (work->fetches[i].gpu >= params->domain->gpus ||
		    params->gpus[work->fetches[i].gpu].cluster != params->tasks[id].cluster)
			return false;
	return work->capacity <= SIM_MAX_CAPACITY &&
	       are_ptasks(params, work->producers, work->producer_count) &&
	       are_ptasks(params, work->consumers, work->consumer_count);
}

static bool task_is_sound(const struct sim_params *params, u32 id)
{
	const struct lgpu_trace_task *task = &params->tasks[id];
	double variation = params->work[id].variation;

	if (params->work[id].nice < GPUSYNC_MIN_NICE || params->work[id].nice > GPUSYNC_MAX_NICE)
		return false;
	if ((u32)params->work[id].budget.on_overrun > LGPU_OVERRUN_POSTPONE)
		return false;
	if (task->gpu != NONE &&
	    (task->gpu >= params->domain->gpus || params->gpus[task->gpu].cluster != task->cluster))
		return false;
	return task->cluster < params->domain->clusters && variation >= 0 && variation <= 1 &&
	       (task->release == LGPU_BEST_EFFORT || (task->period_ns && task->deadline_ns));
}

static u64 largest_copy_bytes(const struct sim_work *work)
{
	u64 bytes = max_u64(work->state_bytes, max_u64(work->input_bytes, work->output_bytes));

	for (u64 i = 0; i < work->fetch_count; i++)
		bytes = max_u64(bytes, work->fetches[i].bytes);
	return bytes;
}

static u64 longest_of_task(const struct sim_params *params, u32 id)
{
	const struct lgpu_trace_task *task = &params->tasks[id];
	const struct sim_work *work = &params->work[id];
	u64 longest_ns = transfer_ns(min_u64(largest_copy_bytes(work), params->domain->chunk_bytes),
				     slowest_bytes_per_s(params));
	const u64 times_ns[] = { task->period_ns, task->deadline_ns, task->phase_ns,
				 task->jitter_ns, work->cpu_ns };

	for (size_t i = 0; i < sizeof(times_ns) / sizeof(*times_ns); i++)
		longest_ns = max_u64(longest_ns, times_ns[i]);
	for (u64 i = 0; i < work->kernels; i++)
		longest_ns = max_u64(longest_ns, work->kernels_ns[i]);
	return longest_ns;
}

static u64 longest_of_run(const struct sim_params *params)
{
	const u64 times_ns[] = { params->domain->copy_setup_ns,
				 params->domain->launch_ns,
				 params->lock_ns,
				 params->wakeup_ns,
				 params->interrupt_ns,
				 params->release_ns,
				 params->outbound_setup_ns,
				 params->cold_copy_ns,
				 params->process_switch_ns,
				 params->duration_ns };
	u64 longest_ns = 0;

	for (size_t i = 0; i < sizeof(times_ns) / sizeof(*times_ns); i++)
		longest_ns = max_u64(longest_ns, times_ns[i]);
	for (u32 id = 0; id < params->domain->max_tasks; id++)
		longest_ns = max_u64(longest_ns, longest_of_task(params, id));
	return longest_ns;
}

int check_params(const struct sim_params *params)
{
	if (params->abi != SIM_ABI)
		return -ENOEXEC;
	if (!platform_is_sound(params))
		return -EINVAL;
	for (u32 id = 0; id < params->domain->max_tasks; id++)
		if (!task_is_sound(params, id) || !channels_are_sound(params, id))
			return -EINVAL;
	return longest_of_run(params) > SIM_LONGEST_NS ? -ERANGE : 0;
}
