// SPDX-License-Identifier: GPL-2.0-only
/*
 * workload PLUGIN CLUSTER_SIZE SET TASK... runs tasks for the trace checker. vm/scenarios.py writes
 * SET and each TASK, as the numbers of struct set and struct task.
 *
 * Tasks also check for themselves that they stay in their cluster and own their locks alone, so
 * a trace that tells another story than the machine does not pass.
 */
#include <sys/mman.h>

#include "calls.h"
#include "random.h"

#define MAX_TASKS 64

enum kind { PLAIN, USES_FMLP, USES_GPU, NON_PREEMPTIVE, OVERRUNS, SLEEPS, HOGS, CLINGS };

struct set {
	int gpus;
	int tokens_per_gpu;
	int by_priority;
	int nested;
	int timeout_us; /* of some lock calls; 0 for none */
	int kills; /* the tasks go on until that many have been killed and replaced */
};

struct task {
	int kind;
	int cluster;
	int period_us;
	int phase_us;
	int jobs;
	int cpu_us; /* outside any lock */
	int hold_us; /* of each lock: half on the CPU, half asleep */
};

static struct set set;
static struct task tasks[MAX_TASKS];
static int cluster_size;
static struct {
	atomic_bool stop;
	atomic_int unfinished; /* tasks other than hogs */
	atomic_int owners[4][16]; /* by cluster and engine */
} * shared;

static void hold(const struct task *task, int engine_a, int engine_b)
{
	atomic_int *owners = shared->owners[task->cluster];

	/* A task that is killed leaves its mark behind. */
	EXPECT(owners[engine_a]++ == 0 || set.kills);
	EXPECT(engine_b == NONE || owners[engine_b]++ == 0 || set.kills);
	burn(task->hold_us * US / 2);
	usleep(task->hold_us / 2);
	owners[engine_a]--;
	if (engine_b != NONE)
		owners[engine_b]--;
}

static bool obtains(unsigned int number, int lock_a, int lock_b, struct litmus_gpusync_reply *reply)
{
	bool limited = set.timeout_us && below(4) == 0;
	lt_t timeout = limited ? (lt_t)set.timeout_us * US : LITMUS_GPUSYNC_FOREVER;
	int result = gpu_call(number, timeout, lock_a, lock_b, reply);

	if (!limited || result != -ETIMEDOUT)
		EXPECT_EQ(result, 0);
	return !result;
}

static void migrate(const struct task *task, int outbound, int inbound)
{
	if (!obtains(LRT_gpusync_engine_lock, outbound, set.nested ? NONE : inbound, NULL))
		return;
	if (set.nested && !obtains(LRT_gpusync_engine_lock, inbound, NONE, NULL)) {
		EXPECT_EQ(unlock_engines(outbound, NONE), 0);
		return;
	}
	hold(task, outbound, inbound);
	EXPECT_EQ(unlock_engines(inbound, outbound), 0);
}

static void use_gpu(const struct task *task)
{
	static int last_gpu = NONE;
	struct litmus_gpusync_reply token;

	if (!obtains(LRT_gpusync_token_acquire, 0, 0, &token))
		return;
	if (last_gpu != NONE && last_gpu != token.gpu)
		migrate(task, 3 * last_gpu + 2, 3 * token.gpu + 1);
	last_gpu = token.gpu;
	if (obtains(LRT_gpusync_engine_lock, 3 * token.gpu, NONE, NULL)) {
		hold(task, 3 * token.gpu, NONE);
		EXPECT_EQ(unlock_engines(3 * token.gpu, NONE), 0);
	}
	EXPECT_EQ(release_token(), 0);
}

static void run_job(const struct task *task, int od)
{
	if (task->kind == USES_FMLP) {
		EXPECT_EQ(lock(od), 0);
		hold(&(struct task){ .hold_us = task->hold_us }, 15, NONE);
		EXPECT_EQ(unlock(od), 0);
	} else if (task->kind == USES_GPU) {
		use_gpu(task);
	} else if (task->kind == NON_PREEMPTIVE) {
		enter_np();
		burn(task->hold_us * US);
		leave_np();
	} else if (task->kind == SLEEPS) {
		usleep(task->hold_us);
	}
	burn(task->cpu_us * US);
	EXPECT_EQ(sched_getcpu() / cluster_size, task->cluster);
}

static void run_task(int id, bool with_the_others)
{
	const struct task *task = &tasks[id];
	struct rt_task params = periodic(task->period_us * US);
	struct litmus_gpusync_config config =
		gpu_config(id, cluster_size, set.gpus, set.tokens_per_gpu);
	int od = 0;

	srandom(getpid());
	params.cpu = task->cluster * cluster_size;
	params.phase = task->phase_us * US;
	if (task->kind == OVERRUNS) {
		params.exec_cost = task->cpu_us * US / 2;
		params.budget_policy = PRECISE_ENFORCEMENT;
	}
	if (task->kind == SLEEPS)
		params.release_policy = TASK_SPORADIC;
	config.cluster.engine_order = set.by_priority;
	config.cluster.two_locks = set.nested;
	config.cluster.affinity = 0; /* so that tasks migrate often */
	if (task->kind == USES_FMLP)
		od = open_object(FMLP, 0, NULL);
	if (task->kind == USES_GPU)
		od = open_object(LITMUS_GPUSYNC_OBJ, task->cluster, &config);
	EXPECT(od >= 0);
	become(params);
	if (with_the_others)
		EXPECT_EQ(call(LRT_wait_for_ts_release, 0), 0);
	/* A hog never enters the kernel, so the others finish only if its CPU is made to follow. */
	while (task->kind == HOGS && shared->unfinished)
		;
	/* This kind of hog is in a non-preemptive section until the kernel asks for its CPU. */
	while (task->kind == CLINGS && shared->unfinished) {
		enter_np();
		while (shared->unfinished && !page->sched.np.preempt)
			;
		leave_np();
	}
	for (int job = 0; job < task->jobs || (set.kills && !shared->stop); job++) {
		run_job(task, od);
		EXPECT_EQ(complete_job(), 0);
	}
	shared->unfinished -= task->kind < HOGS;
}

static void run_set(int count)
{
	pid_t pids[MAX_TASKS];

	/* Above hackbench. The tasks leave it time, since they sleep in their locks. */
	EXPECT_EQ(set_policy(0, SCHED_FIFO, 1), 0);
	for (int id = 0; id < count; id++) {
		shared->unfinished += tasks[id].kind < HOGS;
		CHILD(pids[id])
			run_task(id, true);
	}
	WAIT_UNTIL(release_waiters() == count);
	EXPECT_EQ(release_at(now() + 20 * MS), count);
	for (int kills = 0; kills < set.kills; kills++) {
		int id = below(count);

		usleep(5000 + below(10000));
		kill(pids[id], SIGKILL);
		EXPECT_EQ(reap(pids[id]), -SIGKILL);
		CHILD(pids[id])
			run_task(id, false);
	}
	shared->stop = true;
	for (int id = 0; id < count; id++)
		EXPECT_EQ(reap(pids[id]), 0);
}

static void parse(const char *text, void *numbers, size_t size)
{
	for (int *number = numbers; size; size -= sizeof(*number)) {
		char *end;

		*number++ = strtol(text, &end, 10);
		EXPECT(end != text && *end == (size > sizeof(*number) ? ',' : 0));
		text = end + 1;
	}
}

int main(int argc, char **argv)
{
	int count = argc - 4;

	EXPECT_BETWEEN(count, 1, MAX_TASKS);
	cluster_size = atoi(argv[2]);
	parse(argv[3], &set, sizeof(set));
	for (int id = 0; id < count; id++)
		parse(argv[4 + id], &tasks[id], sizeof(tasks[id]));
	life_limit_s = 120;
	shared = shared_memory(sizeof(*shared));
	EXPECT_EQ(mlockall(MCL_CURRENT), 0);
	map_control_page();
	use_plugin(argv[1], argv[2]);
	run_set(count);
	use_plugin("Linux", NULL);
	return 0;
}
