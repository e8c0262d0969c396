// SPDX-License-Identifier: MIT
/*
 * The GPUs' engines. Under the paper's engine locks nothing ever queues here.
 *
 * A peer copy joins both of its queues in one step, so all queues agree on the order and none can
 * deadlock. An engine idles while the work at its head waits for the other one.
 */
#include "model.h"

static u64 kernel_ns(struct sim *sim, const struct task *task)
{
	struct engine *engine = &sim->engines[task->operation.engines[0]];
	u64 time_ns = task->operation.engine_ns;

	if (engine->last_user && engine->last_user != task && !(sim->params.flags & SIM_THREADS))
		time_ns += sim->params.process_switch_ns;
	engine->last_user = task;
	return time_ns;
}

static void start_if_first(struct sim *sim, struct task *task)
{
	struct operation *operation = &task->operation;
	u64 queued_ns = sim->now_ns - task->since_ns;

	if (task->state != ENGINE_QUEUE)
		return;
	for (u32 i = 0; i < operation->engine_count; i++)
		if (sim->engines[operation->engines[i]].head->task != task)
			return;
	set_state(sim, task, ON_ENGINE);
	if (operation->is_pipelined) /* it was set up while it waited */
		operation->engine_ns -= min_u64(operation->engine_ns, queued_ns);
	if (operation->purpose == LGPU_WORK_KERNEL)
		timer_set(sim, task, kernel_ns(sim, task));
	else if (operation->engine_ns)
		timer_set(sim, task, operation->engine_ns);
	else
		pcie_begin(sim, task);
	if (operation->is_pipelined && (!queued_ns || cpu_may_spin(sim, task, 0)))
		pipeline_begin_chunk(sim, task);
}

/* A kernel counts as one thread block, so the one that is running is not passed. */
static void enqueue(struct engine *engine, struct node *node, bool overtakes)
{
	struct node *ahead = overtakes ? engine->head : engine->tail;
	struct node **place = engine->head ? &ahead->next : &engine->head;

	node->next = *place;
	*place = node;
	if (!node->next)
		engine->tail = node;
}

void engine_submit(struct sim *sim, struct task *task)
{
	bool is_overtaking = sim->domain->flags & LGPU_DOMAIN_OVERTAKE &&
			     task->operation.purpose == LGPU_WORK_KERNEL;

	for (u32 i = 0; i < task->operation.engine_count; i++) {
		task->engine_nodes[i].task = task;
		enqueue(&sim->engines[task->operation.engines[i]], &task->engine_nodes[i],
			is_overtaking && !is_best_effort(task));
	}
	start_if_first(sim, task);
	if (is_overtaking && is_best_effort(task))
		locks_release_engines(sim, task);
}

static void finish(struct sim *sim, struct task *task)
{
	u64 waking_ns = cpu_may_spin(sim, task, 0) ? 0 : sim->params.interrupt_ns;

	/* As in the library, the sample counts the device's queue, but not the wait for a CPU. */
	task->hold_ns += sim->now_ns - task->since_ns + waking_ns;
	cpu_end_wait(sim, task, waking_ns);
	for (u32 i = 0; i < task->operation.engine_count; i++) {
		struct engine *engine = &sim->engines[task->operation.engines[i]];

		engine->head = engine->head->next;
		if (engine->head)
			start_if_first(sim, engine->head->task);
	}
}

void engine_time_up(struct sim *sim, struct task *task)
{
	if (task->state == ON_LINKS) {
		pcie_end(sim, task);
		if (task->sequel == SEQUEL_NONE || !pipeline_continue(sim, task))
			finish(sim, task);
	} else if (task->operation.purpose == LGPU_WORK_KERNEL) {
		finish(sim, task);
	} else {
		pcie_begin(sim, task);
	}
}
