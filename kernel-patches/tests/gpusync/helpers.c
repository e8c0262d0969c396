// SPDX-License-Identifier: GPL-2.0-only
/* Threads that a task's GPU work depends on, and when they have its priority. */
#include <glob.h>

#include "actor.h"

#define HELPER(number, tid, gpu) ((struct step){ make_call, number, .helper = { tid, gpu } })
#define ADD(tid, gpu) HELPER(LRT_gpusync_helper_add, tid, gpu)
#define REMOVE(tid, gpu) HELPER(LRT_gpusync_helper_remove, tid, gpu)

/* A process that the test need not wait for. */
static pid_t start_idler(void)
{
	return start_actor(BEST_EFFORT)->pid;
}

/* Gives the source of that helper's priority while the actor is awake. */
static int look_at_helper(struct actor *self)
{
	return source_of(self->step.helper.tid);
}

TEST(a_runtime_thread_inherits_while_its_task_sleeps_on_the_gpu, EDF)
{
	configure(4, 1, 2);
	struct actor *task = start_actor(20), *other = start_actor(30);
	pid_t helper = start_idler();

	RUN(task, ADD(helper, NONE));
	EXPECT_EQ(source_of(helper), 0);
	RUN(task, ACQUIRE);
	WAIT_UNTIL(source_of(helper) == task->pid);
	WAIT_UNTIL(run(task, (struct step){ look_at_helper, .helper = { helper } }) == 0);

	RUN(other, ACQUIRE);
	RUN(other, LOCK(EXECUTION_0));
	block_in(task, LOCK(EXECUTION_0));
	EXPECT_EQ(source_of(helper), 0);
	RUN(other, UNLOCK(EXECUTION_0));
	FINISH(task);
	WAIT_UNTIL(source_of(helper) == task->pid);

	RUN(task, UNLOCK(EXECUTION_0));
	RUN(task, RELEASE);
	EXPECT_EQ(source_of(helper), 0);
}

TEST(a_helper_has_the_best_of_what_its_tasks_have_or_inherit, CEDF)
{
	configure(4, 1, 2);
	struct actor *low = start_actor(30), *high = start_actor(20), *waiter = start_actor(10);
	pid_t helper = start_idler();

	RUN(low, ADD(helper, NONE));
	RUN(high, ADD(helper, NONE));
	RUN(low, ACQUIRE);
	RUN(high, ACQUIRE);
	WAIT_UNTIL(source_of(helper) == high->pid);
	block_in(waiter, ACQUIRE);
	WAIT_UNTIL(source_of(helper) == waiter->pid);
	kill_actor(waiter);
	RUN(high, REMOVE(helper, NONE));
	WAIT_UNTIL(source_of(helper) == low->pid);
	kill_actor(low);
	EXPECT_EQ(source_of(helper), 0);
}

static pid_t find_kernel_thread(const char *prefix)
{
	glob_t found;

	EXPECT_EQ(glob("/proc/[0-9]*", 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (!strncmp(read_file("%s/comm", found.gl_pathv[i]), prefix, strlen(prefix)))
			return atoi(found.gl_pathv[i] + strlen("/proc/"));
	FAIL("there is no thread named %s", prefix);
}

/* ACPI's stands in for a GPU's. */
TEST(an_interrupt_thread_inherits_from_the_holders_of_its_gpu, CEDF)
{
	pid_t irq = find_kernel_thread("irq/");

	configure(4, 2, 1);
	struct actor *on_0 = start_actor(10), *on_1 = start_actor(20);

	RUN(on_0, ADD(irq, 1));
	RUN(on_1, ADD(irq, 1));
	RUN(on_0, ACQUIRE);
	EXPECT_EQ(source_of(irq), 0);
	RUN(on_1, ACQUIRE);
	EXPECT_EQ(source_of(irq), on_1->pid);
	EXPECT_EQ(run(on_1, (struct step){ look_at_helper, .helper = { irq } }), on_1->pid);
	RUN(on_1, RELEASE);
	EXPECT_EQ(source_of(irq), 0);
	EXPECT_EQ(sched_getscheduler(irq), SCHED_FIFO);
}

TEST(a_helper_may_die_while_it_inherits, CEDF)
{
	configure(4, 1, 1);
	struct actor *task = start_actor(10);
	pid_t helper;

	CHILD(helper) {
		pause();
	}
	RUN(task, ADD(helper, NONE));
	RUN(task, ACQUIRE);
	WAIT_UNTIL(source_of(helper) == task->pid);
	kill(helper, SIGKILL);
	EXPECT_EQ(reap(helper), -SIGKILL);
	RUN(task, RELEASE);
	RUN(task, ACQUIRE);
	RUN(task, REMOVE(helper, NONE));
}

static int add_helper(pid_t tid, int gpu, int reserved)
{
	return call_with(LRT_gpusync_helper_add,
			 &(struct litmus_gpusync_helper){ tid, gpu, reserved });
}

TEST(what_cannot_be_a_helper_is_refused, CEDF)
{
	pid_t idlers[2], irq = find_kernel_thread("irq/");
	int count = 0;

	configure(4, LITMUS_GPUSYNC_MAX_GPUS, 1);
	for (int i = 0; i < 2; i++)
		idlers[i] = start_idler();
	EXPECT_EQ(add_helper(idlers[0], NONE, 0), -ENOTCONN);
	EXPECT(join(9) >= 0);
	EXPECT_EQ(call_with(LRT_gpusync_helper_add, WILD), -EFAULT);
	EXPECT_EQ(add_helper(idlers[0], NONE, 1), -EINVAL);
	EXPECT_EQ(add_helper(idlers[0], LITMUS_GPUSYNC_MAX_GPUS, 0), -EINVAL);
	EXPECT_EQ(add_helper(getpid(), NONE, 0), -EINVAL);
	EXPECT_EQ(add_helper(-1, NONE, 0), -ESRCH);
	EXPECT_EQ(add_helper(0, NONE, 0), -ESRCH);
	EXPECT_EQ(add_helper(find_kernel_thread("ksoftirqd/"), NONE, 0), -EINVAL);
	EXPECT_EQ(call_with(LRT_gpusync_helper_remove, &(struct litmus_gpusync_helper){ irq }),
		  -ENOENT);

	for (; count < LITMUS_GPUSYNC_MAX_HELPERS; count++)
		EXPECT_EQ(add_helper(idlers[count % 2], count / 2, 0), 0);
	EXPECT_EQ(add_helper(idlers[0], 0, 0), -EEXIST);
	EXPECT_EQ(add_helper(idlers[0], NONE, 0), -ENOSPC);
}

TEST(another_users_thread_needs_the_capability, CEDF)
{
	pid_t irq = find_kernel_thread("irq/"), roots = getpid(), user;

	configure(4, 1, 1);
	CHILD(user) {
		EXPECT_EQ(setuid(NOBODY), 0);
		EXPECT(join(0) >= 0);
		EXPECT_EQ(add_helper(roots, NONE, 0), -EPERM);
		EXPECT_EQ(add_helper(irq, 0, 0), -EPERM);
	}
}

/*
 * A task wakes its helper and sleeps until that has answered, while a less urgent task wants the
 * one CPU. The steps are the helper's, the task's, and the end of the other's job.
 */
static void expect_steps(bool registers, const char *steps)
{
	int to_helper[2], to_task[2];
	pid_t helper, child;
	char byte;

	EXPECT(!pipe(to_helper) && !pipe(to_task));
	configure(1, 1, 1);
	CHILD(helper) {
		EXPECT_EQ(read(to_helper[0], &byte, 1), 1);
		note('h');
		EXPECT_EQ(write(to_task[1], "", 1), 1);
	}
	CHILD(child) {
		EXPECT(join(0) >= 0);
		if (registers)
			EXPECT_EQ(add_helper(helper, NONE, 0), 0);
		await_release(1 * MS, 10 * SECOND);
		EXPECT_EQ(acquire_token(NULL), 0);
		EXPECT_EQ(write(to_helper[1], "", 1), 1);
		EXPECT_EQ(read(to_task[0], &byte, 1), 1);
		note('t');
	}
	CHILD(child) {
		await_release(0, 20 * SECOND);
		burn(20 * MS);
		note('o');
	}
	release_together(2);
	reap_all();
	EXPECT_TEXT(notes(), steps);
}

TEST(a_helper_runs_ahead_of_a_less_urgent_job, CEDF | TIMED)
{
	expect_steps(true, "hto");
}

TEST(a_thread_that_is_no_helper_does_not, CEDF | TIMED)
{
	expect_steps(false, "oht");
}
