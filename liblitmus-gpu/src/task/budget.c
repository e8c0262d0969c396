// SPDX-License-Identifier: MIT
/*
 * Budgets: the library as the host of the core's account, on both backends.
 *
 * Inside the library a task judges itself, before each request and after it. In the program's own
 * code its watchdog does. A deadline changes only while the task has no request and no token, so
 * the protocol's bounds are those of jobs that keep their priority.
 */
#include <signal.h>
#include <unistd.h>

#include "task/task.h"

/* On litmus a thread can change no deadline but its own, so the watchdog has to ask it to. */
#define POSTPONE_SIGNAL (SIGRTMAX - 7)

_Static_assert(LGPU_OVER_CPU == 1 << GPUSYNC_USE_CPU && LGPU_OVER_HOLD == 1 << GPUSYNC_USE_HOLD &&
		       LGPU_OVER_TOKENS == 1 << GPUSYNC_USE_TOKENS &&
		       LGPU_OVER_KERNELS == 1 << GPUSYNC_USE_KERNELS &&
		       LGPU_OVER_CHUNKS == 1 << GPUSYNC_USE_CHUNKS,
	       "a set of overruns has a bit for each resource");

static void send_signal(const struct lgpu_task *task, int number)
{
	tgkill(getpid(), load_relaxed(&task->member.slot->tid), number);
}

/* On the task's thread, maybe in a signal handler. */
static void tell_kernel(struct lgpu_task *task)
{
	uint64_t release_ns = atomic_exchange(&task->budget.untold_release_ns, 0);

	if (release_ns)
		litmus_set_release(&task->member, release_ns);
}

static void on_postpone_signal(int number)
{
	int error = errno;

	(void)number;
	if (current_task)
		tell_kernel(current_task);
	errno = error;
}

static int take_postpone_signal(void)
{
	struct sigaction action = { .sa_handler = on_postpone_signal, .sa_flags = SA_RESTART }, old;
	sigset_t only;

	sigaction(POSTPONE_SIGNAL, NULL, &old);
	if (old.sa_handler != SIG_DFL && old.sa_handler != on_postpone_signal)
		return fail(EBUSY, "postponing on the litmus backend needs the signal SIGRTMAX-7, "
				   "which the program uses");
	sigaction(POSTPONE_SIGNAL, &action, NULL);
	sigemptyset(&only);
	sigaddset(&only, POSTPONE_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);
	return 0;
}

static void charge(struct budget *budget, uint64_t cpu_ns, uint64_t gpu_ns)
{
	budget->charged.cpu_ns += cpu_ns;
	budget->charged.gpu_ns += gpu_ns;
	budget->account.used[GPUSYNC_USE_CPU] += cpu_ns;
	if (budget->is_in_hold)
		budget->account.used[GPUSYNC_USE_HOLD] += cpu_ns + gpu_ns;
}

/* Returns whether a limit is exceeded, or would be by @next. */
static bool judge(struct lgpu_task *task, struct gpusync_demand next)
{
	struct budget *budget = &task->budget;
	unsigned int exceeded = gpusync_budget_exceeded(&budget->account, next);

	if (exceeded && !atomic_fetch_or(&budget->overruns, exceeded) &&
	    budget->on_overrun == LGPU_OVERRUN_SIGNAL)
		send_signal(task, SIGXCPU);
	return exceeded;
}

static void next_instalment(struct lgpu_task *task, struct gpusync_demand next)
{
	struct budget *budget = &task->budget;

	budget->postponements += gpusync_budget_postpone(&budget->account, next);
}

/* Gives the backend the present instalment's deadline. @self is NULL on the watchdog's thread. */
static int reschedule(struct lgpu_task *task, struct member *self)
{
	struct budget *budget = &task->budget;
	uint64_t release_ns = budget->account.release_ns;
	int err = 0;

	if (is_best_effort(task))
		return 0;
	if (!task->member.on_litmus) {
		err = posix_job_postpone(&task->member, release_ns + task_params(task)->deadline_ns,
					 self);
	} else if (self) {
		litmus_set_release(self, release_ns);
	} else {
		atomic_store(&budget->untold_release_ns, release_ns);
		send_signal(task, POSTPONE_SIGNAL);
	}
	atomic_store(&budget->postponed_ns, release_ns - task->job.release_ns);
	return err;
}

/* When there can next be something for the watchdog to do. */
static uint64_t next_look_ns(const struct budget *budget)
{
	uint64_t cpu_ns = gpusync_budget_until_look_ns(&budget->account, GPUSYNC_USE_CPU);
	uint64_t hold_ns = gpusync_budget_until_look_ns(&budget->account, GPUSYNC_USE_HOLD);

	if (budget->on_overrun == LGPU_OVERRUN_POSTPONE)
		return budget->is_in_hold ? LGPU_FOREVER : cpu_ns;
	if (atomic_load(&budget->overruns))
		return LGPU_FOREVER;
	return budget->is_in_hold ? min_u64(cpu_ns, hold_ns) : cpu_ns;
}

static void leave_background(struct lgpu_task *task)
{
	if (task->budget.is_in_background)
		posix_job_set_background(&task->member, false);
	task->budget.is_in_background = false;
}

/*
 * A job that computes ahead of its instalment's release does so outside SCHED_FIFO, or it would use
 * up the kernel's allowance of real-time CPU time, and have every task throttled. Returns for how
 * long.
 */
static uint64_t stay_in_background(struct lgpu_task *task)
{
	uint64_t early_ns = sub_saturating(task->budget.account.release_ns, now_ns());

	if (!early_ns || task->member.on_litmus) {
		leave_background(task);
		return LGPU_FOREVER;
	}
	posix_job_set_background(&task->member, true);
	task->budget.is_in_background = true;
	return early_ns;
}

static uint64_t look(void *arg, uint64_t clock_cpu_ns)
{
	struct lgpu_task *task = arg;
	struct budget *budget = &task->budget;
	uint64_t cpu_ns = sub_saturating(clock_cpu_ns, budget->clock_cpu_ns);
	bool is_exceeded;

	budget->clock_cpu_ns += cpu_ns;
	charge(budget, cpu_ns, 0);
	is_exceeded = judge(task, GPUSYNC_NO_DEMAND);
	if (budget->on_overrun != LGPU_OVERRUN_POSTPONE)
		return next_look_ns(budget);
	if (is_exceeded) {
		next_instalment(task, GPUSYNC_NO_DEMAND);
		reschedule(task, NULL);
	}
	return min_u64(next_look_ns(budget), stay_in_background(task));
}

int budget_start(struct lgpu_task *task)
{
	const struct lgpu_budget *given = &task->member.slot->budget;
	struct budget *budget = &task->budget;
	bool postpones = given->on_overrun == LGPU_OVERRUN_POSTPONE;

	budget->on_overrun = given->on_overrun;
	budget->account = (struct gpusync_budget){
		.limit = { given->cpu_ns, given->hold_ns, given->tokens, given->kernels,
			   given->chunks },
		.period_ns = postpones ? task_params(task)->period_ns : 0,
	};
	budget->applies = !all_zero(budget->account.limit, GPUSYNC_RESOURCES);
	if (budget->applies && task->lease.applies) {
		budget->applies = false;
		if (given->on_overrun != LGPU_OVERRUN_REPORT)
			return fail(ENOTSUP, "a lease's budget cannot be enforced, as its jobs run "
					     "on any thread");
	}
	if (!budget->applies || budget->watchdog.runs)
		return 0;
	if (given->on_overrun == LGPU_OVERRUN_SIGNAL && (given->cpu_ns || given->hold_ns))
		return watchdog_start(&budget->watchdog, &task->member, look, task);
	if (!postpones || !given->cpu_ns || is_best_effort(task))
		return 0;
	return (task->member.on_litmus ? take_postpone_signal() : 0) ?:
		       watchdog_start(&budget->watchdog, &task->member, look, task);
}

void budget_settle(struct lgpu_task *task)
{
	struct budget *budget = &task->budget;
	struct usage usage;

	watchdog_clear(&budget->watchdog);
	tell_kernel(task);
	leave_background(task);
	usage = task_usage(task);
	charge(budget, sub_saturating(usage.cpu_ns, budget->charged.cpu_ns),
	       usage.gpu_ns - budget->charged.gpu_ns);
	budget->clock_cpu_ns = task->clock_cpu_ns;
	budget->is_in_hold = holds_token(task) && !task->has_yielded;
}

void budget_resume(struct lgpu_task *task)
{
	struct budget *budget = &task->budget;

	budget_settle(task);
	if (judge(task, GPUSYNC_NO_DEMAND) && budget->on_overrun == LGPU_OVERRUN_POSTPONE &&
	    !budget->is_in_hold) {
		next_instalment(task, GPUSYNC_NO_DEMAND);
		reschedule(task, &task->member); /* a damaged domain fails the next request too */
	}
	watchdog_set(&budget->watchdog, next_look_ns(budget));
}

/* Its buffers are on this token's GPU, so its next token must be sure to be there too. */
static bool may_yield(const struct lgpu_task *task)
{
	return task->held_engine == NO_ENGINE && !(task->gpus & (task->gpus - 1));
}

static int postpone_request(struct lgpu_task *task, struct gpusync_demand next)
{
	struct budget *budget = &task->budget;
	int err;

	if (budget->is_in_hold && !may_yield(task))
		return 0;
	err = budget->is_in_hold ? token_yield(task) : 0;
	budget_settle(task);
	next_instalment(task, next);
	return err ?: reschedule(task, &task->member);
}

static int refuse_request(const struct budget *budget)
{
	static const char *const limits[GPUSYNC_RESOURCES] = {
		"CPU time", "time under tokens", "tokens", "kernels", "chunks",
	};

	return fail(LGPU_EOVERRUN, "the job has exceeded its budget of %s, and should end",
		    limits[__builtin_ctz(atomic_load(&budget->overruns))]);
}

int budget_request(struct lgpu_task *task, enum gpusync_resource resource, uint64_t amount)
{
	struct gpusync_demand next = { resource, amount };
	struct budget *budget = &task->budget;
	int err = 0;

	budget_settle(task);
	if (judge(task, next) && budget->on_overrun == LGPU_OVERRUN_POSTPONE)
		err = postpone_request(task, next);
	if (budget->on_overrun == LGPU_OVERRUN_SIGNAL && atomic_load(&budget->overruns))
		return refuse_request(budget);
	if (!err && task->has_yielded) {
		err = token_take_again(task);
		budget->account.used[GPUSYNC_USE_TOKENS] += !err;
		budget_settle(task);
	}
	if (!err)
		budget->account.used[resource] += amount;
	return err;
}

uint64_t budget_chunks_at_once(struct lgpu_task *task)
{
	if (task->budget.on_overrun != LGPU_OVERRUN_POSTPONE)
		return UINT64_MAX;
	budget_settle(task);
	return gpusync_budget_at_once(&task->budget.account, GPUSYNC_USE_CHUNKS);
}

/* False also if a job has finished since, as that may have been pending then. */
static bool was_idle(const struct lgpu_task *task, uint64_t time_ns)
{
	const struct lgpu_domain *domain = task->domain;

	for (unsigned int id = load_relaxed(&domain->shared->slots_used); id--;) {
		const struct slot *slot = &domain->slots[id];
		uint64_t release_ns;

		if (id == task->member.id || !slot_is_running(slot) ||
		    slot->task.cluster != task_params(task)->cluster ||
		    slot->task.release == LGPU_BEST_EFFORT)
			continue;
		/* Pairs with set_open_job(), before which job_finish_at() stores the finish. */
		release_ns = load_acquire(&slot->open_release_ns);
		if ((release_ns && release_ns < time_ns) ||
		    load_relaxed(&slot->finished_ns) > time_ns)
			return false;
	}
	return true;
}

int budget_begin_job(struct lgpu_task *task)
{
	struct budget *budget = &task->budget;
	uint64_t release_ns = task->job.release_ns;
	uint64_t free_ns = max_u64(release_ns, load_relaxed(&task->member.slot->finished_ns));
	int err = 0;

	if (gpusync_budget_is_in_debt(&budget->account, release_ns) && was_idle(task, free_ns))
		gpusync_budget_forgive(&budget->account, free_ns);
	gpusync_budget_begin_job(&budget->account, release_ns);
	budget->charged = task_usage(task);
	budget->postponements = 0;
	atomic_store(&budget->overruns, 0);
	atomic_store(&budget->postponed_ns, 0);
	if (budget->account.release_ns > release_ns)
		err = reschedule(task, &task->member);
	budget_resume(task);
	return err;
}

/* The job is over, so it is sent no signal. Its successors pay what it owes. */
void budget_end_job(struct lgpu_task *task)
{
	struct budget *budget = &task->budget;

	budget_settle(task);
	atomic_fetch_or(&budget->overruns,
			gpusync_budget_exceeded(&budget->account, GPUSYNC_NO_DEMAND));
	if (budget->on_overrun == LGPU_OVERRUN_POSTPONE)
		next_instalment(task, GPUSYNC_NO_DEMAND);
	task->job.overruns = atomic_load(&budget->overruns);
	task->job.postponements = (uint32_t)min_u64(budget->postponements, UINT32_MAX);
}
