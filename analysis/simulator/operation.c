// SPDX-License-Identifier: MIT
/* Cuts a token hold into operations: the state's chunks, the input's, kernels, the output's. */
#include "model.h"

static void use_engine(const struct sim *sim, struct operation *operation, u16 gpu,
		       enum lgpu_engine role)
{
	u16 engine = (u16)sim->params.gpus[gpu].engines[role];

	/* Partitions share their card's copy engines, so a peer copy's two may be one. */
	if (operation->engine_count && operation->engines[0] == engine)
		return;
	operation->gpus[operation->engine_count] = gpu;
	operation->engines[operation->engine_count++] = engine;
}

/* Plans the next chunk of a copy of @total_bytes, without counting it as done. */
static void plan_chunk(const struct sim *sim, struct task *task, enum lgpu_work purpose,
		       u16 from_gpu, u16 to_gpu, u64 total_bytes)
{
	struct operation *operation = &task->operation;

	*operation = (struct operation){
		.purpose = purpose,
		.from_gpu = from_gpu,
		.to_gpu = to_gpu,
		.bytes = min_u64(total_bytes - task->stage_done, sim->domain->chunk_bytes),
		.rest_bytes = total_bytes - task->stage_done,
		.engine_ns =
			to_gpu == NONE ? sim->params.outbound_setup_ns : sim->domain->copy_setup_ns,
		.is_pipelined =
			sim->domain->flags & LGPU_DOMAIN_PIPELINE && purpose != LGPU_WORK_MIGRATION,
		.is_last = total_bytes - task->stage_done <= sim->domain->chunk_bytes,
	};
	if (task->budget.paid_chunks) {
		operation->is_paid = true;
		operation->is_last = !--task->budget.paid_chunks;
	}
	if (!task->stage_done)
		operation->engine_ns += sim->params.cold_copy_ns;
	if (to_gpu != NONE)
		use_engine(sim, operation, to_gpu, LGPU_ENGINE_COPY_IN);
	if (from_gpu != NONE)
		use_engine(sim, operation, from_gpu, LGPU_ENGINE_COPY_OUT);
}

/* Through host memory, each chunk goes out and then in, with one lock at a time. */
static void plan_migration(const struct sim *sim, struct task *task)
{
	u16 from_gpu = (u16)task->fetch.gpu, to_gpu = task->gpu;

	if (sim->domain->migration == LGPU_MIGRATE_HOST ||
	    !(sim->params.gpus[to_gpu].peers >> from_gpu & 1)) {
		task->staged = !task->staged;
		if (task->staged)
			to_gpu = NONE;
		else
			from_gpu = NONE;
	}
	plan_chunk(sim, task, LGPU_WORK_MIGRATION, from_gpu, to_gpu, task->fetch.bytes);
}

static u64 stage_total(const struct task *task)
{
	switch (task->stage) {
	case STAGE_STATE:
		if (task->fetch.gpu == NONE || task->fetch.gpu == task->gpu)
			return 0;
		return task->fetch.bytes;
	case STAGE_INPUT:
		return task->work->input_bytes;
	case STAGE_KERNELS:
		return task->work->kernels;
	default:
		return task->work->output_bytes;
	}
}

void operation_begin_hold(struct task *task)
{
	task->stage = STAGE_STATE;
	task->stage_done = 0;
	task->fetch = (struct sim_fetch){ task->state_gpu, task->work->state_bytes };
	task->fetches_begun = task->repeats_begun = 0;
}

/* False when the hold has no more. */
bool operation_plan_next(const struct sim *sim, struct task *task)
{
	struct operation *operation = &task->operation;
	const struct sim_work *work = task->work;

	for (; task->stage_done >= stage_total(task); task->stage_done = 0) {
		if (task->stage == STAGE_OUTPUT && task->repeats_begun++ == work->repeats)
			return false;
		if (task->stage == STAGE_OUTPUT)
			task->stage = STAGE_INPUT;
		else if (task->stage == STAGE_STATE && task->fetches_begun < work->fetch_count)
			task->fetch = work->fetches[task->fetches_begun++];
		else
			task->stage++;
	}
	switch (task->stage) {
	case STAGE_STATE:
		plan_migration(sim, task);
		break;
	case STAGE_INPUT:
		plan_chunk(sim, task, LGPU_WORK_COPY_IN, NONE, task->gpu, work->input_bytes);
		break;
	case STAGE_KERNELS:
		*operation = (struct operation){
			.purpose = LGPU_WORK_KERNEL,
			.engine_ns = sim->domain->launch_ns +
				     varied_ns(task, work->kernels_ns[task->stage_done++]),
		};
		use_engine(sim, operation, task->gpu, LGPU_ENGINE_EXECUTE);
		break;
	case STAGE_OUTPUT:
		plan_chunk(sim, task, LGPU_WORK_COPY_OUT, task->gpu, NONE, work->output_bytes);
		break;
	}
	if (!task->staged)
		task->stage_done += operation->bytes;
	return true;
}
