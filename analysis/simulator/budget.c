// SPDX-License-Identifier: MIT
/*
 * The simulator as a host of the budgets: it makes the calls of the library's budget.c. A job that
 * is signalled ends at once, as gpuspin's does.
 */
#include "model.h"

void budget_init(struct task *task)
{
	const struct lgpu_budget *given = &task->work->budget;
	bool postpones = given->on_overrun == LGPU_OVERRUN_POSTPONE;

	task->budget.account = (struct gpusync_budget){
		.limit = { given->cpu_ns, given->hold_ns, given->tokens, given->kernels,
			   given->chunks },
		.period_ns = postpones ? task->timing->period_ns : 0,
	};
	for (u32 resource = 0; resource < GPUSYNC_RESOURCES; resource++)
		task->has_budget |= task->budget.account.limit[resource] != 0;
}

static enum lgpu_on_overrun on_overrun(const struct task *task)
{
	return task->work->budget.on_overrun;
}

static bool was_idle(const struct sim *sim, const struct task *task, u64 time_ns)
{
	for (u32 id = 0; id < sim->domain->max_tasks; id++) {
		const struct task *other = &sim->tasks[id];
		bool has_job = other->state != STOPPED;

		if (other != task && other->cluster == task->cluster && !is_best_effort(other) &&
		    ((has_job && other->job.release_ns < time_ns) || other->finished_ns > time_ns))
			return false;
	}
	return true;
}

static void take_priority(struct task *task)
{
	if (!is_best_effort(task))
		task->priority = task->budget.account.release_ns + task->timing->deadline_ns;
}

void budget_begin_job(const struct sim *sim, struct task *task)
{
	struct gpusync_budget *account = &task->budget.account;
	u64 release_ns = task->job.release_ns, free_ns = max_u64(release_ns, task->finished_ns);

	if (gpusync_budget_is_in_debt(account, release_ns) && was_idle(sim, task, free_ns))
		gpusync_budget_forgive(account, free_ns);
	gpusync_budget_begin_job(account, release_ns);
	task->budget.cpu_ns = task->budget.paid_chunks = 0;
	take_priority(task);
}

/* Charges what the job has used. Returns whether a limit is exceeded, or would be by @next. */
static bool judge(struct task *task, struct gpusync_demand next)
{
	struct budget *budget = &task->budget;
	u32 exceeded;

	budget->account.used[GPUSYNC_USE_CPU] += task->job.cpu_ns - budget->cpu_ns;
	budget->cpu_ns = task->job.cpu_ns;
	if (budget->is_in_hold)
		budget->account.used[GPUSYNC_USE_HOLD] += task->hold_ns - budget->hold_ns;
	budget->hold_ns = task->hold_ns;
	exceeded = gpusync_budget_exceeded(&budget->account, next);
	task->job.overruns |= exceeded;
	return exceeded;
}

static void next_instalment(struct task *task, struct gpusync_demand next)
{
	u64 instalments = gpusync_budget_postpone(&task->budget.account, next);

	task->job.postponements = (u32)min_u64(task->job.postponements + instalments, UINT32_MAX);
}

/* The job leaves its CPU, as another may now outrank it. */
static void postpone(struct sim *sim, struct task *task, struct gpusync_demand next)
{
	next_instalment(task, next);
	blocking_end_job(sim, task);
	take_priority(task);
	blocking_begin_job(sim, task);
	if (task->uses_gpu)
		locks_begin_job(sim, task);
	cpu_leave(sim, task, READY);
	cpu_make_ready(sim, task);
}

u64 budget_burst_ns(const struct task *task)
{
	if (on_overrun(task) == LGPU_OVERRUN_REPORT)
		return UINT64_MAX;
	return gpusync_budget_until_look_ns(&task->budget.account, GPUSYNC_USE_CPU);
}

bool budget_allows(struct sim *sim, struct task *task, struct gpusync_demand next)
{
	if (judge(task, next) && on_overrun(task) != LGPU_OVERRUN_REPORT) {
		if (on_overrun(task) == LGPU_OVERRUN_POSTPONE)
			postpone(sim, task, next);
		else
			task->step = STEP_FINISH;
		return false;
	}
	task->budget.account.used[next.resource] += next.amount;
	return true;
}

void budget_begin_hold(struct task *task)
{
	task->budget.is_in_hold = true;
	task->budget.hold_ns = 0;
}

void budget_end_hold(struct task *task)
{
	judge(task, GPUSYNC_NO_DEMAND);
	task->budget.is_in_hold = false;
}

/* A pipeline asks for as many of its copy's chunks as the budget has. */
static struct gpusync_demand demand_of(const struct sim *sim, struct task *task)
{
	const struct gpusync_budget *account = &task->budget.account;
	struct operation *operation = &task->operation;
	u64 chunks;

	if (operation->purpose == LGPU_WORK_KERNEL)
		return (struct gpusync_demand){ GPUSYNC_USE_KERNELS, 1 };
	if (!operation->is_pipelined)
		return (struct gpusync_demand){ GPUSYNC_USE_CHUNKS,
						operation->purpose != LGPU_WORK_MIGRATION };
	chunks = (operation->rest_bytes - 1) / sim->domain->chunk_bytes + 1;
	if (on_overrun(task) == LGPU_OVERRUN_POSTPONE)
		chunks = min_u64(chunks, gpusync_budget_at_once(account, GPUSYNC_USE_CHUNKS));
	task->budget.paid_chunks = chunks - 1;
	operation->is_last = chunks == 1;
	return (struct gpusync_demand){ GPUSYNC_USE_CHUNKS, chunks };
}

static bool may_yield(const struct task *task)
{
	return task->timing->gpu != NONE || task->cluster->core.state->params.gpus == 1;
}

bool budget_allows_operation(struct sim *sim, struct task *task)
{
	struct gpusync_demand next;
	bool goes_on;

	if (task->operation.is_paid)
		return true;
	next = demand_of(sim, task);
	goes_on = !judge(task, next) || on_overrun(task) == LGPU_OVERRUN_REPORT ||
		  (on_overrun(task) == LGPU_OVERRUN_POSTPONE && !may_yield(task));
	if (!goes_on) {
		job_end_hold(sim, task);
		if (on_overrun(task) == LGPU_OVERRUN_SIGNAL)
			return false;
		postpone(sim, task, next);
		task->budget.account.used[GPUSYNC_USE_TOKENS]++;
		task->has_yielded = true;
		task->step = STEP_REQUEST_TOKEN;
	}
	task->budget.account.used[next.resource] += next.amount;
	return goes_on;
}

void budget_end_job(struct task *task)
{
	judge(task, GPUSYNC_NO_DEMAND);
	if (on_overrun(task) == LGPU_OVERRUN_POSTPONE)
		next_instalment(task, GPUSYNC_NO_DEMAND);
}
