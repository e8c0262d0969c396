// SPDX-License-Identifier: GPL-2.0-only
/* What liblitmus's own runtests relies on, behaviour by behaviour. */
#include <sys/syscall.h>

#include "test.h"

TEST(runtests_bad_parameter_pointers_are_refused, LINUX | EDF)
{
	EXPECT_EQ(set_params(gettid(), NULL), -EINVAL);
	EXPECT_EQ(set_params(gettid(), WILD), -EFAULT);
}

TEST(runtests_parameters_read_back_unchanged, LINUX | EDF)
{
	struct rt_task set = { .exec_cost = 90, .period = 321, .relative_deadline = 123, .cpu = 3 };
	struct rt_task got;

	EXPECT_EQ(set_params(gettid(), &set), 0);
	EXPECT_EQ(get_params(gettid(), &got), 0);
	EXPECT_EQ(got.exec_cost, 90);
	EXPECT_EQ(got.period, 321);
	EXPECT_EQ(got.relative_deadline, 123);
	EXPECT_EQ(got.cpu, 3);
}

TEST(runtests_infeasible_parameters_are_refused, LINUX | EDF)
{
	struct rt_task params = { .exec_cost = 110, .period = 100, .relative_deadline = 200 };

	EXPECT_EQ(set_params(gettid(), &params), -EINVAL);
	params.exec_cost = 40;
	params.relative_deadline = 30;
	EXPECT_EQ(set_params(gettid(), &params), -EINVAL);
	params.relative_deadline = 100;
	EXPECT_EQ(set_params(-1, &params), -EINVAL);
	EXPECT_EQ(set_params(gettid(), &params), 0);
}

static void expect_no_jobs(void)
{
	EXPECT_EQ(complete_job(), -EINVAL);
	EXPECT_EQ(call(LRT_wait_for_job_release, 0), -EINVAL);
}

TEST(runtests_an_ordinary_task_has_no_jobs, LINUX | EDF)
{
	expect_no_jobs();
}

/* The period is liblitmus's, and far shorter than any decision. */
TEST(runtests_a_child_gets_neither_policy_nor_control_page, EDF)
{
	become(sporadic(10, 100));

	pid_t child = fork();

	if (!child) {
		expect_no_jobs();
		EXPECT_EQ(sched_getscheduler(0), SCHED_OTHER);
		_exit(page->irq_count > 0);
	}
	EXPECT_EQ(complete_job(), 0);
	EXPECT_EQ(call(LRT_wait_for_job_release, 3), 0);
	EXPECT(page->job_index >= 3);
	EXPECT_EQ(set_policy(0, SCHED_OTHER, 0), 0);
	EXPECT_EQ(reap(child), -SIGSEGV);
}

TEST(runtests_the_control_page_is_writable, LINUX | EDF)
{
	volatile uint8_t *bytes = (uint8_t *)page;

	enter_np();
	EXPECT_EQ(page->sched.np.flag, 1);
	leave_np();
	EXPECT_EQ(bytes[128], 0);
	bytes[128] = 42;
	EXPECT_EQ(bytes[128], 42);
}

/* Upstream tests its parser of masks. The kernel's half is to print what that parser takes. */
TEST(runtests_masks_are_in_the_kernels_bitmap_text, EDF)
{
	EXPECT_TEXT(read_file("/proc/litmus/domains/0"), plugin == PSN ? "1\n" : "f\n");
	EXPECT_TEXT(read_file("/proc/litmus/cpus/3"), plugin == PSN ? "8\n" : "1\n");
}

static void admit_child(bool asleep)
{
	struct rt_task params = sporadic(10 * MS, 100 * MS);
	int pipe_fds[2];
	char byte = 0;

	EXPECT_EQ(pin(0, 1), 0);
	EXPECT_EQ(pipe(pipe_fds), 0);

	pid_t child = fork(); /* so it has no control page */

	if (!child) {
		int64_t limit = now() + life_limit_s * SECOND;

		note('r');
		if (asleep)
			EXPECT_EQ(read(pipe_fds[0], &byte, 1), 1);
		while (!asleep && sched_getscheduler(0) != POLICY_LITMUS && now() < limit)
			;
		EXPECT_EQ(sched_getscheduler(0), POLICY_LITMUS);
		EXPECT_EQ(complete_job(), 0);
		EXPECT_EQ(complete_job(), 0);
		_exit(0);
	}
	WAIT_UNTIL(asleep ? sleeps_in_syscall(child, SYS_read) : noted('r'));
	EXPECT_EQ(pin(child, params.cpu), 0);
	EXPECT_EQ(set_params(child, &params), 0);
	EXPECT_EQ(set_policy(child, POLICY_LITMUS, 0), 0);
	EXPECT_EQ(write(pipe_fds[1], &byte, 1), 1);
	EXPECT_EQ(reap(child), 0);
	EXPECT_EQ(real_time_tasks(), 0);
}

TEST(runtests_a_sleeping_child_can_be_admitted, EDF)
{
	admit_child(true);
}

TEST(runtests_a_running_child_can_be_admitted, EDF)
{
	admit_child(false);
}

static void expect_not_open(int od)
{
	EXPECT_EQ(lock(od), -EINVAL);
	EXPECT_EQ(unlock(od), -EINVAL);
	EXPECT_EQ(call(LRT_od_close, od), -EINVAL);
}

TEST(runtests_bad_descriptors_are_refused, LINUX | EDF)
{
	expect_not_open(3);
	expect_not_open(-1);
}

TEST(runtests_bad_object_types_are_refused, LINUX | EDF)
{
	EXPECT_EQ(open_object(-1, 0, NULL), -EINVAL);
	EXPECT_EQ(open_object(10, 0, NULL), -EINVAL);
}

static void expect_ten_periods(void)
{
	int64_t start = now();

	for (int job = 0; job < 10; job++)
		EXPECT_EQ(complete_job(), 0);
	EXPECT_BETWEEN(now() - start, SECOND - SLACK, SECOND + SLACK);
}

TEST(runtests_ten_jobs_take_ten_periods, EDF | TIMED)
{
	become(periodic(100 * MS));
	expect_ten_periods();
}

/* liblitmus passes a delay here, which is a time long past. */
TEST(runtests_ten_jobs_take_ten_periods_after_a_release, EDF | TIMED)
{
	pid_t child;

	CHILD(child) {
		become(periodic(100 * MS));
		EXPECT_EQ(call(LRT_wait_for_ts_release, 0), 0);
		note('r');
		expect_ten_periods();
	}
	WAIT_UNTIL(release_waiters() == 1);

	int64_t asked = now();

	EXPECT_EQ(release_at(100 * MS), 1);
	sleep_until(asked + SECOND - MS);
	EXPECT_TEXT(notes(), "");
	sleep_until(asked + SECOND + MS);
	EXPECT_TEXT(notes(), "r");
}

TEST(runtests_the_fmlp_is_not_offered, LINUX | CEDF)
{
	EXPECT_EQ(open_object(FMLP, 0, NULL), -ENXIO);
}

TEST(runtests_a_child_gets_no_descriptors, GSN | PSN)
{
	int od = open_object(FMLP, 0, NULL);
	pid_t child;

	CHILD(child) {
		become(sporadic(10 * MS, 100 * MS));
		expect_not_open(od);
	}
	become(sporadic(10 * MS, 100 * MS));
	EXPECT_EQ(lock(od), 0);
	EXPECT_EQ(unlock(od), 0);
	EXPECT_EQ(call(LRT_od_close, od), 0);
}

TEST(runtests_an_ordinary_task_can_open_but_not_lock, GSN | PSN)
{
	EXPECT_EQ(open_object(FMLP, 0, NULL), 0);
	EXPECT_EQ(lock(0), -EPERM);
	EXPECT_EQ(unlock(0), -EINVAL);
	EXPECT_EQ(call(LRT_od_close, 0), 0);
}

TEST(runtests_each_lock_allows_one_unlock, GSN | PSN)
{
	int od = open_object(FMLP, 0, NULL);

	become(sporadic(10 * MS, 100 * MS));
	for (int round = 0; round < 3; round++) {
		EXPECT_EQ(lock(od), 0);
		EXPECT_EQ(unlock(od), 0);
	}
	EXPECT_EQ(unlock(od), -EINVAL);
}

TEST(runtests_an_owner_can_unlock_after_leaving, GSN | PSN)
{
	int od = open_object(FMLP, 0, NULL);

	become(sporadic(10 * MS, 100 * MS));
	EXPECT_EQ(lock(od), 0);
	EXPECT_EQ(set_policy(0, SCHED_OTHER, 0), 0);
	EXPECT_EQ(unlock(od), 0);
	EXPECT_EQ(call(LRT_od_close, od), 0);
}

TEST(runtests_an_owners_exit_frees_the_lock, GSN | PSN)
{
	int od = open_object(FMLP, 0, NULL);
	pid_t child;

	CHILD(child) {
		become(sporadic(10 * MS, 100 * MS));
		EXPECT_EQ(lock(open_object(FMLP, 0, NULL)), 0);
	}
	EXPECT_EQ(reap(child), 0);
	become(sporadic(10 * MS, 100 * MS));
	EXPECT_EQ(lock(od), 0);
}

TEST(runtests_locks_do_not_nest, GSN | PSN)
{
	int ods[2] = { open_object(FMLP, 0, NULL), open_object(FMLP, 1, NULL) };

	become(sporadic(10 * MS, 100 * MS));
	for (int first = 0; first < 2; first++) {
		EXPECT_EQ(lock(ods[first]), 0);
		EXPECT_EQ(lock(ods[first]), -EBUSY);
		EXPECT_EQ(lock(ods[!first]), -EBUSY);
		EXPECT_EQ(unlock(ods[first]), 0);
	}
}

TEST(runtests_a_wrapped_deadline_preempts_on_waking, PSN | TIMED)
{
	struct rt_task params = sporadic(10 * SECOND, 100 * SECOND);
	pid_t spinner, urgent;

	CHILD(spinner) {
		become(params);
		EXPECT_EQ(call(LRT_wait_for_ts_release, 0), 0);
		burn(200 * MS);
	}
	CHILD(urgent) {
		params.relative_deadline -= MS;
		become(params);
		EXPECT_EQ(call(LRT_wait_for_ts_release, 0), 0);

		int64_t start = now();

		usleep(100000);
		EXPECT_BETWEEN(now() - start, 100 * MS, 100 * MS + SLACK);
		kill(spinner, SIGUSR2);
	}
	release_together(2);
	EXPECT_EQ(reap(spinner), -SIGUSR2);
}
