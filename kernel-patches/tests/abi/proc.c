// SPDX-License-Identifier: GPL-2.0-only
/* /proc/litmus. The machine has two sockets of two cores, and a socket shares its L3 cache. */
#include "test.h"

TEST(all_plugins_are_listed, LINUX)
{
	const char *loaded = read_file("/proc/litmus/plugins/loaded");

	EXPECT(strstr(loaded, "Linux\n") && strstr(loaded, "C-EDF\n"));
	EXPECT(strstr(loaded, "GSN-EDF\n") && strstr(loaded, "PSN-EDF\n"));
	EXPECT_EQ(result_of(access("/proc/litmus/domains/0", F_OK)), -ENOENT);
	EXPECT_EQ(result_of(access("/proc/litmus/cpus/0", F_OK)), -ENOENT);
}

TEST(a_plugin_is_chosen_by_its_exact_name, LINUX)
{
	EXPECT_EQ(write_file(ACTIVE_PLUGIN, "GSN-EDF\n"), 0);
	EXPECT_EQ(write_file(ACTIVE_PLUGIN, "PSN"), -ESRCH);
	EXPECT_EQ(write_file(ACTIVE_PLUGIN, "c-edf"), -ESRCH);
	EXPECT_TEXT(read_file(ACTIVE_PLUGIN), "GSN-EDF\n");
}

TEST(the_plugin_stays_while_it_has_tasks, GSN)
{
	become(periodic(LONG));
	EXPECT_EQ(write_file(ACTIVE_PLUGIN, "Linux"), -EBUSY);
	EXPECT_EQ(write_file(ACTIVE_PLUGIN, "C-EDF"), -EBUSY);
	EXPECT_TEXT(read_file(ACTIVE_PLUGIN), "GSN-EDF\n");
	EXPECT_EQ(set_policy(0, SCHED_OTHER, 0), 0);
	EXPECT_EQ(write_file(ACTIVE_PLUGIN, "C-EDF"), 0);
}

static void expect_clusters(const char *setting, int size)
{
	char wanted[16];

	use_plugin("C-EDF", setting);
	snprintf(wanted, sizeof(wanted), "%s\n", setting);
	EXPECT_TEXT(read_file(CLUSTER_FILE), wanted);
	for (int cpu = 0; cpu < 4; cpu++) {
		int domain = cpu / size;

		snprintf(wanted, sizeof(wanted), "%x\n", 1 << domain);
		EXPECT_TEXT(read_file("/proc/litmus/cpus/%d", cpu), wanted);
		snprintf(wanted, sizeof(wanted), "%x\n", ((1 << size) - 1) << domain * size);
		EXPECT_TEXT(read_file("/proc/litmus/domains/%d", domain), wanted);
	}
}

TEST(clusters_follow_a_cache_level_or_a_number, LINUX)
{
	expect_clusters("L1", 1);
	expect_clusters("L2", 1);
	expect_clusters("L3", 2);
	expect_clusters("1", 1);
	expect_clusters("2", 2);
	expect_clusters("ALL", 4);
	EXPECT_EQ(result_of(access("/proc/litmus/domains/1", F_OK)), -ENOENT);
}

TEST(a_cluster_size_applies_at_the_next_activation, CEDF)
{
	EXPECT_EQ(write_file(CLUSTER_FILE, "L4"), -EINVAL);
	EXPECT_EQ(write_file(CLUSTER_FILE, "0"), -EINVAL);
	EXPECT_EQ(write_file(CLUSTER_FILE, "-2"), -EINVAL);
	EXPECT_EQ(write_file(CLUSTER_FILE, "2\n"), 0);
	EXPECT_TEXT(read_file("/proc/litmus/domains/0"), "f\n");
	EXPECT_EQ(write_file(ACTIVE_PLUGIN, "C-EDF"), 0);
	EXPECT_TEXT(read_file("/proc/litmus/domains/0"), "3\n");
}

TEST(unequal_clusters_fall_back_to_linux, GSN)
{
	EXPECT_EQ(write_file(CLUSTER_FILE, "3"), 0);
	EXPECT_EQ(write_file(ACTIVE_PLUGIN, "C-EDF"), -EINVAL);
	EXPECT_TEXT(read_file(ACTIVE_PLUGIN), "Linux\n");
}

static void ignore(int signal)
{
	(void)signal;
}

TEST(stats_count_tasks_and_waiters, CEDF)
{
	static const char wanted[] = "real-time tasks   = 2\nready for release = 1\n";
	pid_t child;

	CHILD(child) {
		sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore }, NULL);
		become(periodic(LONG));
		EXPECT_EQ(call(LRT_wait_for_ts_release, 0), -EINTR);
		EXPECT_EQ(release_waiters(), 0);
	}
	WAIT_UNTIL(release_waiters() == 1);
	become(periodic(LONG));
	EXPECT_EQ(strncmp(read_file("/proc/litmus/stats"), wanted, strlen(wanted)), 0);
	kill(child, SIGUSR1);
}
