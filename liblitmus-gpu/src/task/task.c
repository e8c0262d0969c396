// SPDX-License-Identifier: MIT
/* Starting and stopping a task. */
#include "task/task.h"

#include <stdlib.h>
#include <string.h>

#define STAGING_BYTES (2 * MIB)

_Thread_local struct lgpu_task *current_task;

/* The child of a fork is another thread: it has none of the task's locks. */
static void disown_task(void)
{
	current_task = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, disown_task);
}

static int open_trace(struct lgpu_task *task)
{
	const struct lgpu_domain *domain = task->domain;
	struct tracer tracer = domain_tracer(domain, task->member.id);
	size_t bytes = domain_ring_bytes(domain);
	volatile char *memory = (char *)tracer.jobs;
	int err;

	if (!atomic_load(&domain->shared->tracing))
		return 0;
	err = segment_reserve(&domain->segment, (size_t)(memory - (char *)domain->shared), bytes);
	if (err)
		return err;
	for (size_t offset = 0; offset < bytes; offset += 4096)
		(void)memory[offset]; /* maps the page now, and not in the middle of a job */
	task->member.tracer = tracer;
	return 0;
}

static int open_queue(struct lgpu_task *task)
{
	struct slot *slot = task->member.slot;
	struct queue_params params = {
		.gpus = slot->task.gpu == NO_GPU ? task->member.cluster->gpus : bit(slot->task.gpu),
		.best_effort = slot->task.release == LGPU_BEST_EFFORT,
		.helper_rank = helper_rank(task->member.cluster->top_rank),
	};
	struct device *device;
	pid_t helper = 0;
	int err;

	if (!params.gpus || slot->flags & LGPU_TASK_NO_GPU)
		return 0;
	params.reach =
		slot->flags & LGPU_TASK_REACHES_CLUSTER ? task->member.cluster->gpus : params.gpus;
	err = domain_get_device(task->domain, &device);
	err = err ?: task->ops->queue_open(device, &params, &task->queue, &helper);
	if (err)
		return err;
	task->gpus = params.gpus;
	task->reach = params.reach;
	store_relaxed(&slot->helper_tid, helper);
	return 0;
}

static int set_up(struct lgpu_task *task, unsigned int id)
{
	struct lgpu_domain *domain = task->domain;
	const struct lgpu_domain_info *info = domain_info(domain);
	int err;

	task->member = (struct member){
		.cluster = &domain->clusters[domain->slots[id].task.cluster],
		.slot = &domain->slots[id],
		.id = id,
		.on_litmus = info->backend == LGPU_BACKEND_LITMUS,
		.od = -1,
		.timeout_ns = LGPU_FOREVER,
		.spin_ns = info->spin_ns,
	};
	task->platform = &domain->shared->platform;
	task->ops = device_ops_of(info->device);
	task->locks_engines = info->arbitration == LGPU_GPUSYNC;
	task->held_engine = NO_ENGINE;
	task->token.gpu = task->state_gpu = task->previous_gpu = NO_GPU;
	share_init(task);

	/* The queue comes before the cluster, so that helper threads may run on any CPU. */
	err = backend_join(&task->member) ?: open_queue(task) ?: thread_enter_cluster(task);
	if (!err && task->queue)
		err = staging_reserve(task, min_u64(info->chunk_bytes, STAGING_BYTES));
	return err ?: open_trace(task);
}

static void leave(struct lgpu_task *task)
{
	watchdog_stop(&task->budget.watchdog);
	backend_leave(&task->member);
	thread_restore(task);
	current_task = NULL;
}

void lgpu_task_free(lgpu_task *left)
{
	if (!left)
		return;
	if (left->queue) {
		memory_free_all(left);
		left->ops->queue_close(left->queue);
	}
	lgpu_domain_close(left->domain);
	free(left);
}

int lgpu_task_start(lgpu_task **started, const struct lgpu_task_params *params)
{
	struct lgpu_task *task;
	int id, err;

	if (!started)
		return refuse(EINVAL);
	if (current_task)
		return fail(EALREADY, "this thread is a task already");
	task = calloc(1, sizeof(*task));
	if (!task)
		return refuse(ENOMEM);
	err = thread_save(&task->before);
	err = err ?: lgpu_domain_join(&task->domain, params ? params->domain : NULL);
	if (err)
		goto free_task;
	id = roster_claim(task->domain, params);
	err = id < 0 ? id : set_up(task, (unsigned int)id);
	if (!err) {
		*started = current_task = task;
		return 0;
	}
	if (id >= 0)
		leave(task);
free_task:
	lgpu_task_free(task);
	return err;
}

int lgpu_task_leave(lgpu_task *task)
{
	int err = check_thread(task);

	if (err)
		return err;
	if (task->held_engine != NO_ENGINE)
		lgpu_engine_unlock(task, (enum lgpu_engine)task->held_engine);
	if (holds_token(task))
		lgpu_token_release(task);
	if (task->phase == TASK_IN_JOB)
		job_end_last(task);
	/* A task that leaves before the end of the run misses none of the jobs that it left. */
	if (task->phase != TASK_RUN_OVER)
		atomic_store(&task->member.slot->open_release_ns, 0);
	leave(task);
	return 0;
}

int lgpu_task_stop(lgpu_task *task)
{
	int err = check_thread(task) ?: lgpu_task_leave(task);

	if (!err)
		lgpu_task_free(task);
	return err;
}

void lgpu_task_get_info(const lgpu_task *task, struct lgpu_task_info *info)
{
	*info = (struct lgpu_task_info){
		.name = task_params(task)->name,
		.hardware = task->platform->info.hardware,
		.backend = task->platform->info.backend,
		.device = task->platform->info.device,
		.cpu_priorities_enforced = task->platform->info.cpu_priorities_enforced,
		.id = (int)task->member.id,
		.cluster = task_params(task)->cluster,
		.gpu = holds_token(task) ? (int)task->token.gpu : -1,
		.job = task->job.job,
		.release_ns = task->job.release_ns,
		.deadline_ns = task->job.deadline_ns,
		.postponed_ns = atomic_load(&task->budget.postponed_ns),
		.overruns = atomic_load(&task->budget.overruns),
		.on_overrun = task->member.slot->budget.on_overrun,
	};
}

int lgpu_task_set_timeout(lgpu_task *task, uint64_t timeout_ns)
{
	int err = check_thread(task);

	if (!err)
		task->member.timeout_ns = timeout_ns;
	return err;
}

/* The task is in the middle of a call, so for now it is no thread's. */
static int ask_program(void *waiting)
{
	struct lgpu_task *task = waiting;
	int result;

	current_task = NULL;
	result = task->interrupt_fn(task->interrupt_arg);
	current_task = task;
	return result;
}

int lgpu_task_set_interrupt(lgpu_task *task, lgpu_interrupt_fn *fn, void *arg)
{
	int err = check_thread(task);

	if (err)
		return err;
	task->interrupt_fn = fn;
	task->interrupt_arg = arg;
	task->member.interrupt = (struct interrupt){ fn ? ask_program : NULL, task };
	return 0;
}

int lgpu_task_use_stream(lgpu_task *task, void *stream)
{
	int err = check_setup(task);

	if (err)
		return err;
	if (task->reach & (task->reach - 1))
		return refuse(LGPU_ENOTPINNED);
	if (task->platform->info.partitions > 1)
		return fail(ENOTSUP, "a partition's kernels must use the library's streams");
	if (task->platform->info.flags & LGPU_DOMAIN_OVERTAKE)
		return fail(ENOTSUP, "under overtake, kernels must use the library's streams");
	task->ops->use_stream(task->queue, stream);
	return 0;
}

int lgpu_task_warm_up(lgpu_task *task, lgpu_kernel_fn *fn, void *arg)
{
	int err = check_setup(task) ?: require(fn, EINVAL);
	uint64_t finished_ns;

	if (err)
		return err;
	for (uint64_t gpus = task->gpus; gpus && !err; gpus &= gpus - 1) {
		unsigned int gpu = (unsigned int)__builtin_ctzll(gpus);
		struct work work = { WORK_KERNEL, gpu, .fn = fn, .arg = arg,
				     .state = task_state_address(task, gpu) };

		err = task->ops->submit(task->queue, &work);
		err = err ?: task->ops->sleep(task->queue, &finished_ns);
	}
	return err;
}
