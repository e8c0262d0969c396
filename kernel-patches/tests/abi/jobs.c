// SPDX-License-Identifier: GPL-2.0-only
/* Releases, EDF order, budgets and non-preemptive sections, on one CPU and against the clock. */
#include <sys/prctl.h>

#include "test.h"

#define EXPECT_NOW(time) EXPECT_BETWEEN(now() - (int64_t)(time), 0, SLACK)

static void start_job(char name, lt_t phase, lt_t deadline, lt_t cost)
{
	pid_t child;

	CHILD(child) {
		await_release(phase, deadline);
		note(name);
		burn(cost);
		note(name + 'A' - 'a');
	}
}

TEST(the_earliest_deadline_runs_first, EDF | TIMED)
{
	start_job('c', 0, 300 * MS, MS);
	start_job('a', 0, 100 * MS, MS);
	start_job('d', 0, 400 * MS, MS);
	start_job('b', 0, 200 * MS, MS);
	release_together(4);
	reap_all();
	EXPECT_TEXT(notes(), "aAbBcCdD");
}

TEST(a_release_preempts_only_a_later_deadline, EDF | TIMED)
{
	start_job('b', 0, 100 * MS, 5 * MS);
	start_job('c', MS, 100 * MS, MS);
	start_job('a', 2 * MS, 90 * MS, MS);
	release_together(3);
	reap_all();
	EXPECT_TEXT(notes(), "baABcC");
}

TEST(a_synchronous_release_comes_at_start_plus_phase, EDF | TIMED)
{
	lt_t *release = shared_memory(sizeof(*release));
	pid_t child;

	CHILD(child) {
		await_release(7 * MS, 30 * MS);
		EXPECT_NOW(page->release);
		EXPECT_EQ(page->deadline - page->release, 30 * MS);
		EXPECT_EQ(page->job_index, 2);
		*release = page->release;
	}

	int64_t start = release_together(1);

	EXPECT_EQ(release_waiters(), 0);
	reap_all();
	EXPECT_EQ(*release, start + 7 * MS);
}

static lt_t become_with(release_policy_t release, budget_policy_t budget)
{
	struct rt_task params = periodic(20 * MS); /* with a budget of 2 ms */

	params.release_policy = release;
	params.budget_policy = budget;
	become(params);
	EXPECT_EQ(page->job_index, 1);
	EXPECT_NOW(page->release);
	return page->release;
}

static void expect_job(uint64_t number, lt_t release)
{
	EXPECT_EQ(page->job_index, number);
	EXPECT_EQ(page->release, release);
	EXPECT_EQ(page->deadline, release + 20 * MS);
}

TEST(a_late_periodic_task_skips_no_job, CEDF | TIMED)
{
	lt_t start = become_with(TASK_PERIODIC, NO_ENFORCEMENT);

	sleep_until(start + 50 * MS);
	expect_job(1, start);
	for (int job = 2; job <= 4; job++) {
		EXPECT_EQ(complete_job(), 0);
		expect_job(job, start + 20 * MS * (job - 1));
		EXPECT_NOW(start + (job < 4 ? 50 : 60) * MS);
	}
	EXPECT_EQ(call(LRT_wait_for_job_release, 2), 0);
	expect_job(4, start + 60 * MS);
}

TEST(a_sporadic_task_that_wakes_after_its_deadline_starts_a_job, EDF | TIMED)
{
	lt_t start = become_with(TASK_SPORADIC, NO_ENFORCEMENT);

	usleep(10000);
	expect_job(1, start);
	usleep(15000);
	EXPECT_EQ(page->job_index, 2);
	EXPECT_NOW(page->release);
	sleep_until(start + 70 * MS);
	expect_job(3, start + 70 * MS);
}

TEST(an_early_job_runs_at_once_with_its_nominal_times, EDF | TIMED)
{
	lt_t start = become_with(TASK_EARLY, NO_ENFORCEMENT);

	EXPECT_EQ(complete_job(), 0);
	EXPECT_EQ(complete_job(), 0);
	expect_job(3, start + 40 * MS);
	EXPECT_NOW(start);
}

TEST(a_sleep_has_no_timer_slack, CEDF | TIMED)
{
	EXPECT_EQ(prctl(PR_SET_TIMERSLACK, 100 * MS), 0);
	become(periodic(LONG));

	int64_t until = now() + 10 * MS;

	sleep_until(until);
	EXPECT_NOW(until);
}

TEST(the_budget_counts_only_time_on_the_cpu, CEDF | TIMED)
{
	lt_t start = become_with(TASK_PERIODIC, NO_ENFORCEMENT), used, left;

	burn(MS);
	usleep(3000);
	EXPECT_EQ(get_budget(&used, &left), 0);
	EXPECT_BETWEEN(used, MS, MS + SLACK);
	EXPECT_EQ(used + left, 2 * MS);
	burn(8 * MS);
	EXPECT_EQ(get_budget(&used, &left), 0);
	EXPECT_BETWEEN(used, 9 * MS, 9 * MS + SLACK);
	EXPECT_EQ(left, 0);
	expect_job(1, start);
	EXPECT_EQ(complete_job(), 0);
	EXPECT_EQ(get_budget(&used, NULL), 0);
	EXPECT_BETWEEN(used, 0, SLACK);
}

/* Returns the CPU time that the first job got. */
static int64_t overrun(budget_policy_t policy)
{
	lt_t start = become_with(TASK_PERIODIC, policy);
	int64_t before = cpu_time();

	while (__atomic_load_n(&page->job_index, __ATOMIC_RELAXED) == 1)
		burn(20 * US);

	int64_t used = cpu_time() - before;

	expect_job(2, start + 20 * MS);
	EXPECT_NOW(start + 20 * MS);
	EXPECT_EQ(complete_job(), 0);
	expect_job(3, start + 40 * MS);
	return used;
}

TEST(a_precise_budget_ends_the_job_on_time, EDF | TIMED)
{
	EXPECT_BETWEEN(overrun(PRECISE_ENFORCEMENT), 2 * MS - SLACK, 2 * MS + SLACK);
}

TEST(a_quantum_budget_ends_the_job_by_the_next_tick, EDF | TIMED)
{
	EXPECT_BETWEEN(overrun(QUANTUM_ENFORCEMENT), 2 * MS - SLACK, 6 * MS + SLACK);
}

TEST(a_non_preemptive_section_delays_a_preemption, EDF | TIMED)
{
	pid_t child;

	start_job('a', MS, 10 * MS, 0);
	CHILD(child) {
		await_release(0, 100 * MS);
		enter_np();
		enter_np();
		EXPECT(!page->sched.np.preempt);
		burn(3 * MS);
		EXPECT(page->sched.np.preempt);
		leave_np();
		note('n');
		leave_np();
		note('N');
		EXPECT_EQ(page->sched.raw, 0);
		EXPECT_EQ(page->job_index, 2);
	}
	release_together(2);
	reap_all();
	EXPECT_TEXT(notes(), "naAN");
}

TEST(a_non_preemptive_section_delays_the_end_of_a_budget, EDF | TIMED)
{
	lt_t start = become_with(TASK_PERIODIC, PRECISE_ENFORCEMENT);

	enter_np();
	burn(5 * MS);
	expect_job(1, start);
	EXPECT(page->sched.np.preempt);
	leave_np();
	expect_job(2, start + 20 * MS);
	EXPECT_NOW(start + 20 * MS);
}

TEST(a_task_that_sleeps_in_a_non_preemptive_section_gives_way, CEDF | TIMED)
{
	pid_t child;

	start_job('b', 0, 100 * MS, 0);
	CHILD(child) {
		await_release(0, 10 * MS);
		enter_np();
		usleep(5000);
		note('n');
		leave_np();
	}
	release_together(2);
	reap_all();
	EXPECT_TEXT(notes(), "bBn");
}

TEST(the_class_ranks_above_deadline_and_fifo, CEDF | TIMED)
{
	int64_t start = now() + 100 * MS;
	pid_t child;

	for (int i = 0; i < 2; i++) {
		CHILD(child) {
			EXPECT_EQ(i ? set_policy(0, SCHED_FIFO, 99) :
				      use_deadline(10 * MS, 50 * MS),
				  0);
			sleep_until(start + MS);
			note(i ? 'f' : 'd');
		}
	}
	become(periodic(LONG));
	sleep_until(start);
	burn(3 * MS);
	note('l');
	reap_all();
	EXPECT_TEXT(notes(), "ldf");
}
