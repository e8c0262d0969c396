// SPDX-License-Identifier: GPL-2.0-only
/* PI futexes, and so the kernel's rt_mutex, between LITMUS tasks and those of other classes. */
#include <pthread.h>
#include <sys/syscall.h>

#include "test.h"

struct job {
	char name;
	int policy;
	lt_t phase;
	lt_t deadline; /* in policy 7 */
	pthread_mutex_t *outer, *inner;
};

static pthread_mutex_t *make_mutex(void)
{
	pthread_mutex_t *mutex = shared_memory(sizeof(pthread_mutex_t));
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	EXPECT_EQ(pthread_mutex_init(mutex, &attributes), 0);
	return mutex;
}

static void enter(int policy, lt_t deadline)
{
	if (policy == POLICY_LITMUS)
		become(periodic(deadline));
	else if (policy == SCHED_DEADLINE)
		EXPECT_EQ(use_deadline(20 * MS, 100 * MS), 0);
	else
		EXPECT_EQ(set_policy(0, policy, policy == SCHED_FIFO), 0);
}

/* Each job takes its mutexes, works for 5 ms, and notes its name before and after it unlocks. */
static const char *order_of(const struct job *jobs, int count)
{
	int64_t start = now() + 200 * MS;
	pid_t child;

	for (const struct job *job = jobs; job < jobs + count; job++) {
		CHILD(child) {
			enter(job->policy, job->deadline);
			sleep_until(start + job->phase);
			EXPECT(!job->outer || !pthread_mutex_lock(job->outer));
			EXPECT(!job->inner || !pthread_mutex_lock(job->inner));
			burn(5 * MS);
			note(job->name);
			EXPECT(!job->inner || !pthread_mutex_unlock(job->inner));
			EXPECT(!job->outer || !pthread_mutex_unlock(job->outer));
			note(job->name + 'A' - 'a');
			EXPECT_EQ(sched_getscheduler(0), job->policy);
		}
	}
	reap_all();
	return notes();
}

static void expect_inheritance_by(int policy)
{
	pthread_mutex_t *mutex = make_mutex();
	const struct job jobs[] = { { 'l', policy, 0, 3 * LONG, mutex },
				    { 'h', POLICY_LITMUS, MS, LONG, mutex },
				    { 'm', POLICY_LITMUS, 2 * MS, 2 * LONG } };

	EXPECT_TEXT(order_of(jobs, ARRAY_SIZE(jobs)), "lhHmML");
}

TEST(a_litmus_owner_of_a_futex_inherits_a_deadline, EDF | TIMED)
{
	expect_inheritance_by(POLICY_LITMUS);
}

TEST(an_ordinary_owner_of_a_futex_inherits_a_deadline, EDF | TIMED)
{
	expect_inheritance_by(SCHED_OTHER);
}

TEST(a_fifo_owner_of_a_futex_inherits_a_deadline, CEDF | TIMED)
{
	expect_inheritance_by(SCHED_FIFO);
}

TEST(a_deadline_passes_along_a_chain_of_futexes, CEDF | TIMED)
{
	pthread_mutex_t *first = make_mutex(), *second = make_mutex();
	const struct job jobs[] = { { 'l', SCHED_OTHER, 0, 0, second },
				    { 'f', SCHED_FIFO, MS, 0, first, second },
				    { 'h', POLICY_LITMUS, 2 * MS, LONG, first },
				    { 'm', POLICY_LITMUS, 3 * MS, 2 * LONG } };

	EXPECT_TEXT(order_of(jobs, ARRAY_SIZE(jobs)), "lfhHmMFL");
}

static pid_t start_waiter(pthread_mutex_t *mutex, char name, int policy, lt_t deadline, int result)
{
	pid_t child;

	CHILD(child) {
		enter(policy, deadline);
		EXPECT_EQ(pthread_mutex_lock(mutex), result);
		note(name);
		EXPECT_EQ(pthread_mutex_unlock(mutex), 0);
	}
	WAIT_UNTIL(sleeps_in_syscall(child, SYS_futex));
	return child;
}

TEST(waiters_for_a_futex_are_served_by_class_and_deadline, CEDF | TIMED)
{
	pthread_mutex_t *mutex = make_mutex();

	become(periodic(3 * LONG));
	EXPECT_EQ(pthread_mutex_lock(mutex), 0);
	start_waiter(mutex, 'o', SCHED_OTHER, 0, 0);
	start_waiter(mutex, 'f', SCHED_FIFO, 0, 0);
	start_waiter(mutex, 'd', SCHED_DEADLINE, 0, 0);
	start_waiter(mutex, 'b', POLICY_LITMUS, 2 * LONG, 0);
	start_waiter(mutex, 'a', POLICY_LITMUS, LONG, 0);
	EXPECT_EQ(pthread_mutex_unlock(mutex), 0);
	reap_all();
	EXPECT_TEXT(notes(), "abdfo");
}

TEST(a_later_waiter_under_sched_deadline_does_not_overtake, CEDF | TIMED)
{
	pthread_mutex_t *mutex = make_mutex();

	EXPECT_EQ(pthread_mutex_lock(mutex), 0);
	start_waiter(mutex, 'a', POLICY_LITMUS, LONG, 0);
	start_waiter(mutex, 'd', SCHED_DEADLINE, 0, 0);
	EXPECT_EQ(pthread_mutex_unlock(mutex), 0);
	reap_all();
	EXPECT_TEXT(notes(), "ad");
}

TEST(an_owner_that_leaves_sched_deadline_inherits, GSN)
{
	pthread_mutex_t *mutex = make_mutex();
	pid_t owner;

	CHILD(owner) {
		enter(SCHED_DEADLINE, 0);
		EXPECT_EQ(pthread_mutex_lock(mutex), 0);
		note('o');
		WAIT_UNTIL(noted('b'));
		EXPECT_EQ(source_of(gettid()), 0);
		enter(SCHED_OTHER, 0);
		EXPECT(source_of(gettid()) > 0);
		EXPECT_EQ(pthread_mutex_unlock(mutex), 0);
	}
	WAIT_UNTIL(noted('o'));
	start_waiter(mutex, 'w', POLICY_LITMUS, LONG, 0);
	note('b');
	reap_all();
}

/* A boost that outlived its waiter would make the kernel warn when the owner uses up its budget. */
TEST(admission_ends_a_boost_from_sched_deadline, GSN)
{
	pthread_mutex_t *mutex = make_mutex();
	struct rt_task params = periodic(LONG);
	pid_t owner;

	CHILD(owner) {
		EXPECT_EQ(use_deadline(SECOND, 4 * SECOND), 0);
		EXPECT_EQ(pthread_mutex_lock(mutex), 0);
		note('o');
		WAIT_UNTIL(sched_getscheduler(0) == POLICY_LITMUS);
		EXPECT_EQ(pthread_mutex_unlock(mutex), 0);
		enter(SCHED_OTHER, 0);
		WAIT_UNTIL(noted('r'));
		enter(SCHED_DEADLINE, 0);
		burn(50 * MS);
	}
	WAIT_UNTIL(noted('o'));

	pid_t waiter = start_waiter(mutex, 'd', SCHED_DEADLINE, 0, 0);

	EXPECT_EQ(set_params(owner, &params), 0);
	EXPECT_EQ(set_policy(owner, POLICY_LITMUS, 0), 0);
	EXPECT_EQ(reap(waiter), 0);
	note('r');
	EXPECT_EQ(reap(owner), 0);
}

TEST(a_dead_owner_hands_its_futex_on, EDF)
{
	pthread_mutex_t *mutex = make_mutex();
	pid_t owner;

	CHILD(owner) {
		EXPECT_EQ(pthread_mutex_lock(mutex), 0);
		note('o');
		pause();
	}
	WAIT_UNTIL(noted('o'));
	start_waiter(mutex, 'w', POLICY_LITMUS, LONG, EOWNERDEAD);
	kill(owner, SIGKILL);
	EXPECT_EQ(reap(owner), -SIGKILL);
}

TEST(a_futex_excludes_tasks_of_all_classes_and_clusters, GSN | PSN)
{
	static const int policies[] = { POLICY_LITMUS, POLICY_LITMUS,  POLICY_LITMUS,
					SCHED_FIFO,    SCHED_DEADLINE, SCHED_OTHER };
	pthread_mutex_t *mutex = make_mutex();
	volatile int *counter = shared_memory(sizeof(*counter));
	pid_t child;

	for (int i = 0; i < ARRAY_SIZE(policies); i++) {
		CHILD(child) {
			struct rt_task params = periodic(MS);

			params.cpu = i;
			if (policies[i] == POLICY_LITMUS)
				become(params);
			else
				enter(policies[i], 0);
			for (int round = 0; round < 50; round++) {
				EXPECT_EQ(pthread_mutex_lock(mutex), 0);

				int count = *counter;

				usleep(200);
				*counter = count + 1;
				EXPECT_EQ(pthread_mutex_unlock(mutex), 0);
				complete_job();
			}
		}
	}
	reap_all();
	EXPECT_EQ(*counter, 50LL * ARRAY_SIZE(policies));
}
