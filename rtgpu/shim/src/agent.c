// SPDX-License-Identifier: MIT
/*
 * The agent, the shim's one thread. It is the task, so the task lasts as long as the process, and
 * the process's death is the task's. It ends the holds that no call of the program would end.
 *
 * On the posix backend the program's threads take the locks themselves, without a hand-over. The
 * litmus kernel takes requests only from the task's own thread, so there they are errands.
 */
#include <semaphore.h>
#include <signal.h>
#include <string.h>

#include "shim.h"

#define JOIN_ATTEMPTS 100

typedef int errand_fn(uint64_t argument);

lgpu_task *task;
const struct lgpu_domain_info *domain_info;

static struct {
	pthread_t thread;
	lgpu_domain *domain;
	sem_t bell, done;
	errand_fn *_Atomic errand; /* whoever sets it holds the arbiter's mutex */
	uint64_t argument;
	int result;
} agent;

static _Thread_local bool is_agent;

static int checked(int result)
{
	const char *cause;

	if (result >= 0)
		return result;
	cause = strdupa(lgpu_last_error());
	if (!task && agent.domain)
		lgpu_domain_close(agent.domain); /* it may have been made for this task alone */
	if (!strncmp(cause, "task ", strlen("task ")))
		die("%s", cause);
	die("task %s: %s", settings.task.name, cause);
}

static void *serve(void *unused)
{
	is_agent = true;
	for (uint64_t until_ns = LGPU_FOREVER;; until_ns = arbiter_tick()) {
		struct timespec until = to_timespec(until_ns);
		errand_fn *errand;

		sem_clockwait(&agent.bell, CLOCK_MONOTONIC, &until);
		errand = atomic_exchange(&agent.errand, NULL);
		if (errand) {
			bool has_left;

			agent.result = checked(errand(agent.argument));
			has_left = !task;
			sem_post(&agent.done);
			if (has_left)
				return unused;
		}
	}
}

void agent_wake(void)
{
	sem_post(&agent.bell);
}

static int send(errand_fn *errand, uint64_t argument)
{
	agent.argument = argument;
	agent.errand = errand;
	agent_wake();
	while (sem_wait(&agent.done))
		;
	return agent.result;
}

static int run(errand_fn *errand, uint64_t argument)
{
	if (is_agent || domain_info->backend == LGPU_BACKEND_POSIX)
		return checked(errand(argument));
	return send(errand, argument);
}

static int start(uint64_t unused)
{
	(void)unused;
	return lgpu_lease_start(&task, &settings.task) ?: lgpu_task_ready(task);
}

static int stop(uint64_t unused)
{
	int err = lgpu_task_stop(task);

	(void)unused;
	task = NULL;
	return err;
}

static int begin_job(uint64_t arrival_ns)
{
	return lgpu_lease_begin_job(task, arrival_ns);
}

static int end_job(uint64_t finish_ns)
{
	return lgpu_lease_end_job(task, finish_ns);
}

static int lock_engine(uint64_t engine)
{
	return lgpu_lease_lock(task, (enum lgpu_engine)engine);
}

static int unlock_all(uint64_t unused)
{
	(void)unused;
	return lgpu_lease_unlock(task);
}

/* The first program to name a domain makes it, but never in place of a run's. */
static int join_domain(void)
{
	const struct lgpu_domain_params params = {
		.name = settings.task.domain,
		.flags = LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_PIPELINE | LGPU_DOMAIN_LOOKAHEAD,
		.tokens_per_gpu = LGPU_TOKENS_UNLIMITED,
		.engine_order = LGPU_ORDER_PRIORITY,
	};
	int err = -EEXIST;

	for (int attempt = 0; err == -EEXIST && attempt < JOIN_ATTEMPTS; attempt++) {
		err = lgpu_domain_join(&agent.domain, params.name);
		if (err == -ENOENT && params.name && !lgpu_task_is_declared())
			err = lgpu_domain_create(&agent.domain, &params);
	}
	return err;
}

/* The caller joins: that may load the driver, and it may hold the dynamic linker's lock. */
bool agent_start(void)
{
	sigset_t all, own;
	int err;

	checked(join_domain());
	domain_info = lgpu_domain_get_info(agent.domain);
	sem_init(&agent.bell, 0, 0);
	sem_init(&agent.done, 0, 0);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &own);
	err = pthread_create(&agent.thread, NULL, serve, NULL);
	pthread_sigmask(SIG_SETMASK, &own, NULL);
	if (err)
		die("task %s: cannot start a thread; see `ulimit -u`", settings.task.name);
	pthread_setname_np(agent.thread, "rtgpu-shim");
	return send(start, 0) != LGPU_STOP;
}

void agent_stop(void)
{
	send(stop, 0);
	pthread_join(agent.thread, NULL);
	lgpu_domain_close(agent.domain);
}

bool agent_begin_job(uint64_t arrival_ns)
{
	return run(begin_job, arrival_ns) != LGPU_STOP;
}

void agent_end_job(uint64_t finish_ns)
{
	run(end_job, finish_ns);
}

void agent_lock(enum lgpu_engine engine)
{
	run(lock_engine, engine);
}

void agent_unlock(void)
{
	run(unlock_all, 0);
}

void agent_reset(void)
{
	static lgpu_task *volatile inherited; /* still reachable, for leak checkers */

	inherited = task ?: inherited;
	task = NULL;
	agent.errand = NULL;
}
