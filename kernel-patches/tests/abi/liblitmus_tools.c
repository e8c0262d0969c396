// SPDX-License-Identifier: GPL-2.0-only
/* The steps of liblitmus's programs rtspin, rt_launch and release_ts. */
#include <sys/mman.h>

#include "test.h"

/* What -p does: the affinity becomes the domain's mask. Returns its lowest CPU. */
static int migrate_to_domain(int domain)
{
	unsigned long mask = strtoul(read_file("/proc/litmus/domains/%d", domain), NULL, 16);

	EXPECT_EQ(sched_setaffinity(0, sizeof(mask), (cpu_set_t *)&mask), 0);
	return __builtin_ctzl(mask);
}

static void init_litmus(void)
{
	EXPECT_EQ(mlockall(MCL_CURRENT | MCL_FUTURE), 0);
	ctrl_fd = -1;
	map_control_page();
	EXPECT_EQ(mlockall(MCL_CURRENT | MCL_FUTURE), 0);
}

static int waiters_as_liblitmus_reads_them(void)
{
	int fd = open("/proc/litmus/stats", O_RDONLY), tasks, waiters;
	char text[100] = "";

	EXPECT(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	EXPECT_EQ(sscanf(text, "real-time tasks   = %d\nready for release = %d", &tasks, &waiters),
		  2);
	return waiters;
}

/* rtspin -w -e -p DOMAIN, with -X FMLP where there is one. */
static void rtspin(int domain, lt_t *first_release)
{
	struct rt_task params = sporadic(5 * MS, 20 * MS);
	int size = plugin == PSN ? 1 : 2, od = -1;

	params.cls = RT_CLASS_HARD;
	params.budget_policy = PRECISE_ENFORCEMENT;
	params.cpu = migrate_to_domain(domain);
	EXPECT_EQ(set_params(gettid(), &params), 0);
	init_litmus();
	EXPECT_EQ(set_policy(gettid(), POLICY_LITMUS, 0), 0);
	if (plugin != CEDF)
		od = open_object(FMLP, 0, &domain);
	EXPECT_EQ(call(LRT_wait_for_ts_release, 0), 0);
	*first_release = page->release;
	for (int job = 0; job < 5; job++) {
		EXPECT(plugin == CEDF || lock(od) == 0);
		burn(MS);
		EXPECT(plugin == CEDF || unlock(od) == 0);
		EXPECT(plugin == GSN || sched_getcpu() / size == domain);
		EXPECT_EQ(complete_job(), 0);
	}
	EXPECT_EQ(set_policy(gettid(), SCHED_OTHER, 0), 0);
	EXPECT_EQ(sched_getscheduler(gettid()), SCHED_OTHER);
}

TEST(release_ts_starts_rtspin_in_every_domain, EDF)
{
	int domains = plugin == GSN ? 1 : plugin == PSN ? 4 : 2;
	lt_t *releases = shared_memory(4 * sizeof(*releases));
	pid_t child;

	if (plugin == CEDF)
		use_plugin("C-EDF", "L3");
	for (int i = 0; i < 4; i++)
		CHILD(child)
			rtspin(i % domains, &releases[i]);
	WAIT_UNTIL(waiters_as_liblitmus_reads_them() == 4);

	lt_t start = now() + 200 * MS;

	EXPECT_EQ(release_at(start), 4);
	EXPECT_EQ(waiters_as_liblitmus_reads_them(), 0);
	reap_all();
	for (int i = 0; i < 4; i++)
		EXPECT(releases[i] >= start); /* a stalled machine may overrun the first budget */
}

TEST(launched_program, 0)
{
	struct rt_task params;

	EXPECT_EQ(sched_getscheduler(0), POLICY_LITMUS);
	init_litmus();
	EXPECT_EQ(page->sched.raw, 0);
	EXPECT_EQ(page->ts_syscall_start, 0);
	EXPECT_EQ(page->job_index, 2);
	EXPECT_EQ(page->deadline - page->release, LONG);
	EXPECT_EQ(get_params(gettid(), &params), 0);
	EXPECT_EQ(params.period, LONG);
	EXPECT_EQ(unlock(0), 0);
}

TEST(rt_launch_hands_on_all_but_the_control_page, GSN | PSN)
{
	struct rt_task params = sporadic(LONG / 2, LONG);
	pid_t child;

	params.budget_policy = PRECISE_ENFORCEMENT;
	CHILD(child) {
		params.cpu = migrate_to_domain(0);
		EXPECT_EQ(set_params(gettid(), &params), 0);
		init_litmus();
		EXPECT_EQ(set_policy(gettid(), POLICY_LITMUS, 0), 0);
		EXPECT_EQ(call(LRT_wait_for_ts_release, 0), 0);
		EXPECT_EQ(lock(open_object(FMLP, 0, NULL)), 0);
		page->ts_syscall_start = 42;
		enter_np();
		exec_test("launched_program");
	}
	release_together(1);
}

static void note_signal(int signal)
{
	(void)signal;
	note('s');
}

TEST(a_wait_for_the_release_restarts_after_a_signal, CEDF)
{
	pid_t child;

	CHILD(child) {
		handle_and_restart(SIGUSR1, note_signal);
		await_release(0, LONG);
		EXPECT_EQ(page->job_index, 2);
		note('r');
	}
	WAIT_UNTIL(release_waiters() == 1);
	kill(child, SIGUSR1);
	WAIT_UNTIL(noted('s'));
	release_together(1);
	reap_all();
	EXPECT_TEXT(notes(), "sr");
}

TEST(an_early_task_too_waits_for_the_start_time, CEDF | TIMED)
{
	struct rt_task params = periodic(100 * MS);
	pid_t child;

	params.release_policy = TASK_EARLY;
	CHILD(child) {
		become(params);
		EXPECT_EQ(call(LRT_wait_for_ts_release, 0), 0);
		EXPECT_BETWEEN(now() - (int64_t)page->release, 0, SLACK);
	}
	release_together(1);
}
