// SPDX-License-Identifier: GPL-2.0-only
/* Objects, and the FMLP under contention. */
#include "test.h"

TEST(descriptors_are_the_lowest_free_of_85, GSN)
{
	for (int od = 0; od < 85; od++)
		EXPECT_EQ(open_object(FMLP, od, NULL), od);
	EXPECT_EQ(open_object(FMLP, 85, NULL), -ENOMEM);
	EXPECT_EQ(call(LRT_od_close, 7), 0);
	EXPECT_EQ(call(LRT_od_close, 7), -EINVAL);
	EXPECT_EQ(call(LRT_od_close, 85), -EINVAL);
	EXPECT_EQ(open_object(FMLP, 85, WILD), 7);
}

static int open_through(int fd, uint32_t type)
{
	union litmus_syscall_args args = { .od_open = { fd, type } };

	return call_with(LRT_od_open, &args);
}

TEST(an_object_needs_a_file_and_an_offered_type, GSN | PSN)
{
	EXPECT_EQ(open_through(999, 7), -EINVAL);
	EXPECT_EQ(open_through(999, FMLP), -EBADF);
	for (int type = 1; type <= 6; type++)
		EXPECT_EQ(open_object(type, 0, NULL), -ENXIO);
}

TEST(locks_of_other_files_or_numbers_are_other_locks, GSN)
{
	pid_t child;

	become(periodic(LONG));
	EXPECT_EQ(lock(open_object(FMLP, 0, NULL)), 0);
	CHILD(child) {
		become(periodic(LONG));
		EXPECT_EQ(lock(open_through(open("/proc/self/exe", O_RDONLY), FMLP)), 0);
		EXPECT_EQ(unlock(0), 0);
		EXPECT_EQ(lock(open_object(FMLP, 1, NULL)), 0);
		EXPECT_EQ(unlock(open_object(FMLP, 0, NULL)), -EINVAL);
	}
	reap_all();
}

static pid_t start_waiter(char name, lt_t deadline, int cpu)
{
	struct rt_task params = periodic(deadline);
	pid_t child;

	params.cpu = cpu;
	CHILD(child) {
		become(params);
		EXPECT_EQ(lock(open_object(FMLP, 0, NULL)), 0);
		note(name);
		EXPECT_EQ(unlock(0), 0);
	}
	WAIT_UNTIL(sleeps_in_call(child, LRT_litmus_lock));
	return child;
}

static void hold_lock(void)
{
	become(periodic(LONG));
	EXPECT_EQ(lock(open_object(FMLP, 0, NULL)), 0);
}

TEST(waiters_get_the_lock_in_fifo_order, GSN | PSN)
{
	hold_lock();
	start_waiter('a', 3 * LONG, 1);
	start_waiter('b', LONG / 2, 2);
	start_waiter('c', 2 * LONG, 0);
	EXPECT_EQ(unlock(0), 0);
	EXPECT_EQ(lock(0), 0); /* handed over, so there is no barging in */
	EXPECT_TEXT(notes(), "abc");
}

TEST(closing_a_held_lock_hands_it_on, GSN | PSN)
{
	hold_lock();
	start_waiter('a', LONG, 1);
	EXPECT_EQ(call(LRT_od_close, 0), 0);
	reap_all();
	EXPECT_TEXT(notes(), "a");
}

TEST(a_wait_for_the_fmlp_is_killable, GSN | PSN)
{
	hold_lock();

	pid_t doomed = start_waiter('a', LONG / 2, 1);

	start_waiter('b', LONG, 2);
	kill(doomed, SIGKILL);
	EXPECT_EQ(reap(doomed), -SIGKILL);
	EXPECT_TEXT(notes(), "");
	EXPECT_EQ(unlock(0), 0);
	reap_all();
	EXPECT_TEXT(notes(), "b");
}

TEST(a_lock_opened_under_one_plugin_is_refused_under_another, GSN)
{
	hold_lock();
	EXPECT_EQ(set_policy(0, SCHED_OTHER, 0), 0);
	use_plugin("C-EDF", NULL);
	become(periodic(LONG));
	EXPECT_EQ(unlock(0), 0);
	EXPECT_EQ(lock(0), -ENXIO);
	EXPECT_EQ(call(LRT_od_close, 0), 0);
}

TEST(a_late_handover_starts_a_sporadic_job_only_under_the_global_plugin, GSN | PSN | TIMED)
{
	pid_t child;

	hold_lock();
	CHILD(child) {
		int od = open_object(FMLP, 0, NULL);

		become(sporadic(MS, 10 * MS));
		EXPECT_EQ(lock(od), 0);
		EXPECT_EQ(page->job_index, plugin == GSN ? 2 : 1);
	}
	WAIT_UNTIL(sleeps_in_call(child, LRT_litmus_lock));
	usleep(20000);
	EXPECT_EQ(unlock(0), 0);
}

static pid_t start_job(char name, lt_t phase, lt_t deadline, bool locks)
{
	pid_t child;

	CHILD(child) {
		int od = open_object(FMLP, 0, NULL);

		await_release(phase, deadline);
		if (locks)
			EXPECT_EQ(lock(od), 0);
		burn(3 * MS);
		note(name);
		if (locks)
			EXPECT_EQ(unlock(od), 0);
		note(name + 'A' - 'a');
	}
	return child;
}

TEST(an_owner_inherits_from_its_most_urgent_waiter, GSN | TIMED)
{
	start_job('l', 0, 900 * MS, true);
	start_job('h', MS, 100 * MS, true);
	start_job('m', 2 * MS, 500 * MS, false);
	start_job('u', 2 * MS, 50 * MS, false);
	release_together(4);
	reap_all();
	EXPECT_TEXT(notes(), "uUlhHmML");
}

TEST(the_next_owner_inherits_from_those_behind_it, GSN | TIMED)
{
	start_job('l', 0, 900 * MS, true);
	start_job('k', MS / 2, 800 * MS, true);
	start_job('h', MS, 100 * MS, true);
	start_job('m', 2 * MS, 500 * MS, false);
	release_together(4);
	reap_all();
	EXPECT_TEXT(notes(), "lkhHmMKL");
}

TEST(an_owner_stops_inheriting_from_a_killed_waiter, GSN | TIMED)
{
	pid_t doomed = start_job('h', MS / 2, 100 * MS, true), killer;

	start_job('l', 0, 900 * MS, true);
	start_job('m', MS, 500 * MS, false);
	CHILD(killer) {
		await_release(3 * MS / 2, 50 * MS);
		kill(doomed, SIGKILL);
	}
	release_together(4);
	EXPECT_EQ(reap(doomed), -SIGKILL);
	reap_all();
	EXPECT_TEXT(notes(), "mMlL");
}

TEST(an_owner_is_boosted_above_all_deadlines, PSN | TIMED)
{
	start_job('l', 0, 900 * MS, true);
	start_job('u', MS, 50 * MS, false);
	release_together(2);
	reap_all();
	EXPECT_TEXT(notes(), "luUL");
}

TEST(of_two_boosted_owners_the_earlier_runs, PSN | TIMED)
{
	pid_t child;

	start_job('u', MS, 50 * MS, true);
	CHILD(child) {
		await_release(0, 900 * MS);
		EXPECT_EQ(lock(open_object(FMLP, 1, NULL)), 0);
		usleep(2000);
		burn(3 * MS);
		note('l');
	}
	release_together(2);
	reap_all();
	EXPECT_TEXT(notes(), "luU");
}

TEST(a_lock_does_not_delay_the_end_of_a_budget, GSN | PSN | TIMED)
{
	struct rt_task params = periodic(20 * MS);
	int od = open_object(FMLP, 0, NULL);

	params.budget_policy = PRECISE_ENFORCEMENT;
	become(params);
	EXPECT_EQ(lock(od), 0);
	burn(3 * MS);
	EXPECT_EQ(page->job_index, 2);
	EXPECT_EQ(unlock(od), 0);
}
