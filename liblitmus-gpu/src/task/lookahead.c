// SPDX-License-Identifier: MIT
/*
 * LGPU_DOMAIN_LOOKAHEAD. A real-time task learns how long after a job's start it first asks for
 * each engine, and posts when the next such request is due: a periodic task before its release, any
 * other from the job's start. Best-effort tasks keep that engine clear.
 *
 * Copies in either direction also delay every command and signal on the bus. So a brief periodic
 * job, for which that counts most and costs least, posts all engines as due for its whole length.
 *
 * A post is a hint. It grants nothing, and a wrong or stale one costs only best-effort throughput.
 */
#include "task/task.h"

#define GRACE_NS (200 * NS_PER_US) /* a request that is this late is waited for no longer */
#define BRIEF_NS (2 * GRACE_NS)
#define BRIEF_PER_PERIOD 8

static bool posts(const struct lgpu_task *task)
{
	return task->platform->info.flags & LGPU_DOMAIN_LOOKAHEAD && !is_best_effort(task);
}

static bool is_brief(const struct lgpu_task *task)
{
	const struct lgpu_trace_task *params = task_params(task);

	return params->release == LGPU_PERIODIC && task->job_ns &&
	       task->job_ns < min_u64(BRIEF_NS, params->period_ns / BRIEF_PER_PERIOD);
}

/* Posts the requests that are still to come, for a job that is @lag_ns into its run at @time_ns. */
static void post_from(struct lgpu_task *task, uint64_t time_ns, uint64_t lag_ns)
{
	uint64_t due_ns[ENGINES_PER_GPU] = { 0 }, first_ns = task->engines_used ? time_ns : 0;

	for (unsigned int engine = 0; engine < ENGINES_PER_GPU; engine++) {
		if (!task->lags_ns[engine] || task->engines_used & bit(engine))
			continue;
		due_ns[engine] = time_ns + sub_saturating(task->lags_ns[engine], lag_ns);
		first_ns = min_u64(first_ns ?: due_ns[engine], due_ns[engine]);
	}
	store_relaxed(&task->member.slot->due_is_brief, is_brief(task));
	for (unsigned int engine = 0; engine < ENGINES_PER_GPU; engine++)
		store_relaxed(&task->member.slot->due_ns[engine],
			      is_brief(task) ? first_ns : due_ns[engine]);
}

void lookahead_post(struct lgpu_task *task, uint64_t start_ns)
{
	if (!posts(task) || task->state_gpu == NO_GPU)
		return;
	store_relaxed(&task->member.slot->due_gpu, task->state_gpu);
	post_from(task, start_ns, 0);
}

/* After the grant: an owner that saw neither post nor request would start a whole chunk. */
void lookahead_note_request(struct lgpu_task *task, enum lgpu_engine engine, uint64_t waited_ns)
{
	uint64_t time_ns;

	if (!posts(task) || task->engines_used & bit(engine))
		return;
	time_ns = now_ns();
	task->engines_used |= bit(engine);
	follow_low(&task->lags_ns[engine], time_ns - waited_ns - task->job.start_ns);
	store_relaxed(&task->member.slot->due_gpu, task->token.gpu);
	post_from(task, time_ns, task->lags_ns[engine]);
}

void lookahead_end_job(struct lgpu_task *task)
{
	if (!posts(task))
		return;
	for (unsigned int engine = 0; engine < ENGINES_PER_GPU; engine++) {
		store_relaxed(&task->member.slot->due_ns[engine], 0);
		if (!(task->engines_used & bit(engine)))
			task->lags_ns[engine] = 0;
	}
	task->engines_used = 0;
	follow_low(&task->job_ns, task->job.finish_ns - task->job.start_ns);
}

uint64_t lookahead_next_due_ns(const struct lgpu_task *task, unsigned int engine, uint64_t time_ns)
{
	const struct platform *platform = task->platform;
	uint64_t next_ns = LGPU_FOREVER;

	if (!(platform->info.flags & LGPU_DOMAIN_LOOKAHEAD) || !is_best_effort(task))
		return next_ns;
	for (unsigned int id = load_relaxed(&task->domain->shared->slots_used); id--;) {
		const struct slot *slot = &task->domain->slots[id];
		const uint32_t *engines =
			platform->gpus[load_relaxed(&slot->due_gpu) % LGPU_MAX_GPUS].engines;
		uint64_t grace_ns = load_relaxed(&slot->due_is_brief) ? BRIEF_NS : GRACE_NS;

		for (unsigned int i = 0; i < ENGINES_PER_GPU; i++) {
			uint64_t due_ns = load_relaxed(&slot->due_ns[i]);

			if (engines[i] == engine && due_ns + grace_ns > time_ns)
				next_ns = min_u64(next_ns, due_ns);
		}
	}
	return next_ns;
}

/* A job that is a little late posts anew. */
bool lookahead_is_same(uint64_t next_ns, uint64_t due_ns)
{
	return next_ns < due_ns + GRACE_NS;
}

/* It lets one request pass at most, or a kernel longer than the gaps would never run. */
void lookahead_delay_kernel(struct lgpu_task *task, unsigned int engine)
{
	struct member *member = &task->member;
	uint64_t since_ns = now_ns(), due_ns = lookahead_next_due_ns(task, engine, since_ns);
	uint64_t awake_ns;

	if (due_ns >= since_ns + min_u64(task->kernel_ns, member->timeout_ns))
		return;
	if (due_ns > since_ns && !backend_may_spin(member, due_ns - since_ns))
		sleep_until_ns(due_ns);
	awake_ns = now_ns();
	while (lookahead_is_same(lookahead_next_due_ns(task, engine, now_ns()), due_ns) &&
	       backend_may_spin(member, 0))
		cpu_relax();
	task->job.engine_wait_ns += awake_ns - since_ns;
	account_idle(task, awake_ns);
}

static bool has_cpu_for_each_task(const struct lgpu_task *task)
{
	const struct cluster_view *cluster = task->member.cluster;
	unsigned int tasks = 0;

	for (unsigned int id = load_relaxed(&task->domain->shared->slots_used); id--;)
		tasks += slot_is_running(&cluster->slots[id]) &&
			 cluster->slots[id].task.cluster == cluster->index;
	return tasks <= cluster->cpus;
}

uint64_t lookahead_early_ns(const struct lgpu_task *task, uint64_t release_ns)
{
	if (!posts(task) || task->member.on_litmus || !has_cpu_for_each_task(task))
		return 0;
	if (!task->member.cluster->top_rank)
		return min_u64(task->member.spin_ns, release_ns);
	/* Under SCHED_FIFO it sleeps for half of the gap at least, or Linux would lose the CPU. */
	return min_u64(task->member.spin_ns, sub_saturating(release_ns, now_ns()) / 2);
}
