// SPDX-License-Identifier: GPL-2.0-only
/* Who may do what, and what a task gives up when it goes. */
#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "test.h"

#define USER 1000
#define EXECUTION_ENGINE 0
#define CORE_PATTERN "/proc/sys/kernel/core_pattern"

static void become_user(uid_t user, rlim_t rtprio)
{
	EXPECT_EQ(setrlimit(RLIMIT_RTPRIO, &(struct rlimit){ rtprio, rtprio }), 0);
	EXPECT_EQ(setresuid(user, user, user), 0);
}

static int try_admission(void)
{
	struct rt_task params = periodic(LONG);

	EXPECT_EQ(set_params(gettid(), &params), 0);
	return set_policy(0, POLICY_LITMUS, 0);
}

TEST(a_user_without_an_rtprio_limit_is_not_admitted, GSN)
{
	become_user(USER, 0);
	EXPECT_EQ(try_admission(), -EPERM);
	EXPECT_EQ(write_file(ACTIVE_PLUGIN, "Linux"), -EACCES);
	EXPECT_EQ(result_of(open("/dev/litmus/sched_trace0", O_RDONLY)), -EACCES);
}

TEST(a_user_with_an_rtprio_limit_can_enter_and_leave, GSN)
{
	become_user(USER, 1);
	ctrl_fd = -1;
	map_control_page();
	EXPECT_EQ(try_admission(), 0);
	EXPECT_EQ(set_policy(0, SCHED_OTHER, 0), 0);
}

TEST(another_users_task_can_be_changed_only_with_the_capability, GSN)
{
	struct rt_task params = periodic(LONG);
	pid_t theirs, other;

	CHILD(theirs) {
		become_user(USER, 1);
		note('t');
		WAIT_UNTIL(sched_getscheduler(0) == POLICY_LITMUS);
		EXPECT_EQ(call(LRT_wait_for_ts_release, 0), 0);
	}
	WAIT_UNTIL(noted('t'));
	EXPECT_EQ(set_params(theirs, &params), 0);
	CHILD(other) {
		become_user(USER + 1, 1);
		EXPECT_EQ(set_params(theirs, &params), -EPERM);
		EXPECT_EQ(set_policy(theirs, POLICY_LITMUS, 0), -EPERM);
		note('o');
		WAIT_UNTIL(release_waiters() == 1);
		EXPECT_EQ(set_policy(theirs, SCHED_OTHER, 0), -EPERM);
		EXPECT_EQ(release_at(now()), 0);
	}
	WAIT_UNTIL(noted('o'));
	EXPECT_EQ(set_policy(theirs, POLICY_LITMUS, 0), 0);
	EXPECT_EQ(reap(other), 0);
	release_together(1);
}

TEST(root_without_capabilities_changes_neither_the_plugin_nor_real_root, GSN)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	struct rt_task params = periodic(LONG);

	EXPECT_EQ(syscall(SYS_capset, &header, none), 0);
	EXPECT_EQ(write_file(ACTIVE_PLUGIN, "Linux"), -EPERM);
	EXPECT_EQ(write_file(CLUSTER_FILE, "1"), -EPERM);
	EXPECT_EQ(set_params(getppid(), &params), -EPERM);
}

TEST(the_padding_of_parameters_is_not_kept, LINUX)
{
	struct rt_task params = periodic(LONG);
	unsigned char *last = (unsigned char *)(&params + 1) - 1;

	*last = 1;
	EXPECT_EQ(set_params(gettid(), &params), 0);
	EXPECT_EQ(get_params(gettid(), &params), 0);
	EXPECT_EQ(*last, 0);
}

TEST(a_deadline_so_far_off_that_it_would_read_as_past_is_refused, LINUX)
{
	struct rt_task params = periodic(LONG);

	params.relative_deadline = INT64_MAX;
	EXPECT_EQ(set_params(gettid(), &params), -EINVAL);
}

TEST(a_child_of_a_real_time_task_stays_in_its_cpuset, GSN)
{
	struct rt_task params = periodic(LONG);
	cpu_set_t cpus;
	pid_t child;

	EXPECT_EQ(unshare(CLONE_NEWNS), 0);
	EXPECT_EQ(mount("none", "/tmp", "cgroup2", 0, NULL), 0);
	EXPECT_EQ(write_file("/tmp/cgroup.subtree_control", "+cpuset"), 0);
	EXPECT(!mkdir("/tmp/one", 0700) || errno == EEXIST);
	EXPECT_EQ(write_file("/tmp/one/cpuset.cpus", "1"), 0);
	EXPECT_EQ(write_file("/tmp/one/cgroup.procs", "0"), 0);
	EXPECT_EQ(set_params(gettid(), &params), 0);
	EXPECT_EQ(set_policy(0, POLICY_LITMUS, 0), 0);
	CHILD(child) {
		EXPECT_EQ(sched_getaffinity(0, sizeof(cpus), &cpus), 0);
		EXPECT_EQ(CPU_COUNT(&cpus), 1);
	}
	EXPECT_EQ(reap(child), 0);
}

TEST(a_refusal_logs_its_cause_but_cannot_flood_the_log, GSN | TIMED)
{
	struct rt_task params = { .exec_cost = 2, .period = 1 };
	int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK), lines = 0;
	char line[1024] = "";

	sleep(6); /* the limit counts five seconds at a time */
	EXPECT_EQ(lseek(log, 0, SEEK_END), 0);
	for (int i = 0; i < 100; i++)
		EXPECT_EQ(set_params(gettid(), &params), -EINVAL);
	while (read(log, line, sizeof(line) - 1) > 0) {
		lines += strstr(line, "litmus: abi-tests[") && strstr(line, "cost");
		memset(line, 0, sizeof(line));
	}
	EXPECT_BETWEEN(lines, 1, 10);
}

TEST(a_cpu_can_be_unplugged_only_without_a_plugin, CEDF)
{
	EXPECT_EQ(write_file(CPU_3_ONLINE, "0"), -EBUSY);
	use_plugin("Linux", NULL);
	EXPECT_EQ(write_file(CPU_3_ONLINE, "0"), 0);
	use_plugin("GSN-EDF", NULL);

	bool has_three = strcmp(read_file("/proc/litmus/domains/0"), "7\n") == 0;

	use_plugin("Linux", NULL);
	EXPECT_EQ(write_file(CPU_3_ONLINE, "1"), 0);
	EXPECT(has_three);
}

TEST(a_task_between_jobs_is_killed_at_once, EDF | TIMED)
{
	pid_t child;

	CHILD(child) {
		become(periodic(LONG));
		complete_job();
	}
	WAIT_UNTIL(real_time_tasks() == 1);
	kill(child, SIGKILL);
	EXPECT_EQ(reap(child), -SIGKILL);
}

/* With one GPU of two tokens, for a cluster of one CPU. */
static void join_gpusync(int member, lt_t deadline)
{
	struct litmus_gpusync_config config = gpu_config(member, 1, 1, 2);

	become(periodic(deadline));
	EXPECT(open_object(LITMUS_GPUSYNC_OBJ, 0, &config) >= 0);
}

static pid_t start_gpu_user(int member, lt_t deadline, unsigned int waits_in)
{
	pid_t child;

	CHILD(child) {
		join_gpusync(member, deadline);
		EXPECT_EQ(acquire_token(NULL), 0);
		note('0' + member);
		EXPECT_EQ(lock_engines(EXECUTION_ENGINE, NONE), 0);
		WAIT_UNTIL(noted('3'));
	}
	WAIT_UNTIL(sleeps_in_call(child, waits_in));
	return child;
}

enum ending { EXITS, EXECS, LEAVES, IS_PUT_OUT, IS_KILLED };

static pid_t start_holder(enum ending ending)
{
	pid_t holder;

	CHILD(holder) {
		join_gpusync(1, 3 * LONG);
		EXPECT_EQ(acquire_token(NULL), 0);
		EXPECT_EQ(lock_engines(EXECUTION_ENGINE, NONE), 0);
		note('1');
		WAIT_UNTIL(noted('e'));
		if (ending == EXECS)
			exec_self(true);
		if (ending == LEAVES)
			EXPECT_EQ(set_policy(0, SCHED_OTHER, 0), 0);
		if (ending != EXITS)
			pause();
	}
	WAIT_UNTIL(noted('1'));
	return holder;
}

/* Member 2 needs the holder's engine, and keeps its own token until member 3 has the holder's. */
static void expect_handover(enum ending ending)
{
	pid_t holder = start_holder(ending);
	pid_t needs_engine = start_gpu_user(2, 2 * LONG, LRT_gpusync_engine_lock);
	pid_t needs_token = start_gpu_user(3, LONG, LRT_gpusync_token_acquire);

	note('e');
	if (ending == IS_PUT_OUT)
		EXPECT_EQ(set_policy(holder, SCHED_OTHER, 0), 0);
	if (ending == IS_KILLED)
		kill(holder, SIGKILL);
	EXPECT_EQ(reap(needs_engine), 0);
	EXPECT_EQ(reap(needs_token), 0);
	if (ending != EXITS)
		kill(holder, SIGKILL);
	EXPECT_EQ(reap(holder), ending == EXITS ? 0 : -SIGKILL);
}

TEST(exit_gives_up_token_and_engine, PSN)
{
	expect_handover(EXITS);
}

TEST(exec_gives_up_token_and_engine, PSN)
{
	expect_handover(EXECS);
}

TEST(leaving_the_policy_gives_up_token_and_engine, PSN)
{
	expect_handover(LEAVES);
}

TEST(being_put_out_of_the_policy_gives_up_token_and_engine, PSN)
{
	expect_handover(IS_PUT_OUT);
}

TEST(being_killed_gives_up_token_and_engine, PSN)
{
	expect_handover(IS_KILLED);
}

/* The dump goes to a program that never reads it, so it lasts as long as the holder does. */
TEST(a_crash_gives_up_the_token_before_the_core_is_dumped, PSN)
{
	struct litmus_gpusync_config config = gpu_config(2, 1, 1, 2);
	pid_t holder = start_holder(IS_KILLED);

	EXPECT_EQ(write_file(CORE_PATTERN, "|/bin/sleep 1000"), 0);
	EXPECT(open_object(LITMUS_GPUSYNC_OBJ, 0, &config) >= 0);
	EXPECT_EQ(acquire_token(NULL), 0);
	kill(holder, SIGABRT);
	EXPECT_EQ(lock_engines(EXECUTION_ENGINE, NONE), 0);
	WAIT_UNTIL(strstr(read_file("/proc/%d/status", holder), "CoreDumping:\t1"));
	EXPECT_EQ(write_file(CORE_PATTERN, "core"), 0);
	kill(holder, SIGKILL);
	EXPECT(reap(holder) < 0);
}

TEST(waits_for_tokens_and_engines_are_killable, PSN)
{
	pid_t doomed[] = { start_holder(IS_KILLED),
			   start_gpu_user(2, 2 * LONG, LRT_gpusync_engine_lock),
			   start_gpu_user(3, LONG, LRT_gpusync_token_acquire),
			   start_gpu_user(4, 4 * LONG, LRT_gpusync_token_acquire) };

	for (int i = ARRAY_SIZE(doomed) - 1; i >= 0; i--) {
		kill(doomed[i], SIGKILL);
		EXPECT_EQ(reap(doomed[i]), -SIGKILL);
	}
	EXPECT_TEXT(notes(), "12");
}
