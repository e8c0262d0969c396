// SPDX-License-Identifier: MIT
/* Tasks whose work a runtime submits and awaits by itself. See litmus_gpu_lease.h. */
#include "litmus_gpu_lease.h"

#include "task/span.h"

#define GRACES_PER_PERIOD 8
#define DEATH_CHECK_NS (100 * NS_PER_MS)

/* Makes a call that checks for the task's own thread. */
#define as_task(task, call)                                \
	({                                                 \
		struct lgpu_task *own_task = current_task; \
		int result;                                \
		current_task = (task);                     \
		result = (call);                           \
		current_task = own_task;                   \
		result;                                    \
	})

#define check_lease(task) require((task) && (task)->lease.applies, EINVAL)
#define check_process(task) require(!cluster_is_inherited((task)->member.cluster), LGPU_ETHREAD)
#define check_caller(task) \
	(check_lease(task) ?: (task)->member.on_litmus ? check_thread(task) : check_process(task))

bool lgpu_thread_is_task(void)
{
	return current_task;
}

static uint64_t gpus_of(const struct lgpu_domain *domain, const struct slot *slot)
{
	return slot->task.gpu == NO_GPU ? domain->clusters[slot->task.cluster].gpus :
					  bit(slot->task.gpu);
}

static int check_platform(const struct lgpu_task *task, uint64_t gpus)
{
	const struct lgpu_domain_info *info = &task->platform->info;

	if (!gpus || gpus & (gpus - 1))
		return refuse(gpus ? LGPU_ENOTPINNED : LGPU_ENOGPU);
	if (info->partitions > 1 || info->flags & LGPU_DOMAIN_OVERTAKE)
		return fail(ENOTSUP, "partitions and overtake need the library's own streams");
	return 0;
}

int lgpu_lease_start(lgpu_task **started, const struct lgpu_task_params *params)
{
	struct lgpu_task_params without_device;
	struct lgpu_task *task;
	int err = require(started && params, EINVAL);

	if (err)
		return err;
	without_device = *params;
	without_device.flags |= LGPU_TASK_NO_GPU;
	err = lgpu_task_start(&task, &without_device);
	if (err)
		return err;
	task->gpus = gpus_of(task->domain, task->member.slot);
	err = check_platform(task, task->gpus);
	if (err) {
		lgpu_task_stop(task);
		return err;
	}
	shared_mutex_lock(&task->domain->shared->roster);
	task->member.slot->flags &= ~LGPU_TASK_NO_GPU;
	pthread_mutex_unlock(&task->domain->shared->roster);
	task->lease.applies = true;
	*started = task;
	return 0;
}

int lgpu_lease_begin_job(lgpu_task *task, uint64_t arrival_ns)
{
	int err = check_caller(task) ?: require(task->phase > TASK_BEFORE_START, LGPU_ENOJOB);

	err = err ?: require(!holds_token(task), LGPU_EHASTOKEN);
	if (err)
		return err;
	if (arrival_ns)
		task->owed_release_ns = arrival_ns;
	return wait_for_job(task, arrival_ns);
}

int lgpu_lease_end_job(lgpu_task *task, uint64_t finish_ns)
{
	int err = check_caller(task) ?: require(task->phase == TASK_IN_JOB, LGPU_ENOJOB);

	err = err ?: require(!holds_token(task), LGPU_EHASTOKEN);
	return err ?: job_finish_at(task, max_u64(finish_ns, task->job.start_ns));
}

/* To the trace and the fair shares, the engine works for as long as it is held. */
static void begin_work(struct lgpu_task *task)
{
	struct span span = held_span(task, 0);

	span_begin(task, &span, 0);
	task->lease.since_ns = span.since_ns;
}

static void end_work(struct lgpu_task *task)
{
	struct span span = held_span(task, task->lease.since_ns);

	span_end(task, &span);
}

static int unlock_engine(struct lgpu_task *task)
{
	if (task->held_engine == NO_ENGINE)
		return 0;
	end_work(task);
	return as_task(task, lgpu_engine_unlock(task, (enum lgpu_engine)task->held_engine));
}

int lgpu_lease_lock(lgpu_task *task, enum lgpu_engine engine)
{
	int err = check_caller(task) ?: require(task->phase == TASK_IN_JOB, LGPU_ENOJOB);

	err = err ?: unlock_engine(task);
	if (!err && !holds_token(task))
		err = task->share.applies ? share_token_acquire(task) : token_take(task);
	err = err ?: as_task(task, lgpu_engine_lock(task, engine));
	if (!err)
		begin_work(task);
	return err;
}

int lgpu_lease_unlock(lgpu_task *task)
{
	int err = check_caller(task) ?: unlock_engine(task);

	return err ?: as_task(task, lgpu_token_release(task));
}

void lgpu_lease_post(lgpu_task *task, uint64_t due_ns)
{
	struct slot *slot = task->member.slot;

	store_relaxed(&slot->due_gpu, (uint32_t)__builtin_ctzll(task->gpus));
	for (unsigned int engine = 0; engine < ENGINES_PER_GPU; engine++)
		store_relaxed(&slot->due_ns[engine], due_ns);
}

/* On litmus the order of the waiters is not known, so a less urgent one counts too. */
static bool waits_here(const struct lgpu_task *task, unsigned int id)
{
	const struct cluster_view *view = task->member.cluster;
	const struct slot *slot = &view->slots[id];
	unsigned int engine = task->platform->gpus[task->token.gpu].engines[task->held_engine];
	bool waits;

	if (task->member.on_litmus)
		return litmus_asks_for(slot, engine);
	if (load_relaxed(&slot->grant) == GRANT_DONE || cluster_lock(view, 0))
		return false;
	waits = gpusync_waits_for_token(&view->core, id) ||
		(gpusync_gpu_of(&view->core, id) == cluster_local_gpu(view, task->token.gpu) &&
		 gpusync_engine_successor(&view->core, engine) != GPUSYNC_NONE &&
		 (is_best_effort(task) ||
		  !gpusync_engine_may_keep(&view->core, task->member.id, engine)));
	cluster_unlock(view, NULL);
	return waits;
}

static void look_at(const struct lgpu_task *task, unsigned int id, enum lgpu_engine engine,
		    uint64_t grace_ns, struct lgpu_outlook *outlook)
{
	const struct slot *slot = &task->domain->slots[id];
	bool waits = task->held_engine != NO_ENGINE && waits_here(task, id);
	uint64_t due_ns = load_relaxed(&slot->due_ns[engine]);

	outlook->has_company = task->locks_engines;
	if (slot->task.release == LGPU_BEST_EFFORT) {
		outlook->best_effort_waits |= waits;
		return;
	}
	outlook->real_time_waits |= waits;
	grace_ns = min_u64(grace_ns, slot->task.period_ns / GRACES_PER_PERIOD);
	if (due_ns && due_ns + grace_ns > outlook->time_ns &&
	    task->gpus & bit(load_relaxed(&slot->due_gpu) % LGPU_MAX_GPUS))
		outlook->due_ns = min_u64(outlook->due_ns, due_ns);
	else
		outlook->has_unannounced = true;
}

void lgpu_lease_look(lgpu_task *task, enum lgpu_engine engine, uint64_t grace_ns,
		     struct lgpu_outlook *outlook)
{
	struct lgpu_domain *domain = task->domain;
	uint64_t time_ns = now_ns();
	/* A task that died between jobs bars nobody, so no waiter would ever notice. */
	bool checks_deaths = time_ns >= task->lease.death_check_ns;

	*outlook = (struct lgpu_outlook){
		.time_ns = time_ns,
		.due_ns = LGPU_FOREVER,
		.may_spin = backend_may_spin(&task->member, 0),
		.is_over = time_ns >= load_relaxed(&domain->shared->end_ns),
	};
	for (unsigned int id = load_relaxed(&domain->shared->slots_used); id--;) {
		const struct slot *slot = &domain->slots[id];

		if (id == task->member.id || !slot_is_running(slot) ||
		    slot->flags & LGPU_TASK_NO_GPU || !(gpus_of(domain, slot) & task->gpus))
			continue;
		look_at(task, id, engine, grace_ns, outlook);
		if (checks_deaths)
			cluster_check_task(domain, id);
	}
	if (checks_deaths)
		task->lease.death_check_ns = time_ns + DEATH_CHECK_NS;
	if (time_ns >= task->share.renew_ns && task->held_engine != NO_ENGINE) {
		end_work(task);
		begin_work(task);
	}
}
