// SPDX-License-Identifier: MIT
#include "litmus/plugin.h"

#include <fcntl.h>
#include <linux/litmus_gpusync.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "domain/sysfs.h"
#include "posix/fifo.h"

#define CONTROL_DEVICE "/dev/litmus/ctrl"
#define NAME_FILE "/proc/litmus/active_plugin"
#define CLUSTER_FILE "/proc/litmus/plugins/C-EDF/cluster"
#define SWITCH_PATIENCE_NS (5 * NS_PER_S)
#define MASK_TEXT_SIZE 4096

/* The kernel's bitmap text: hexadecimal, most significant digit first, with commas. */
static void parse_mask(const char *text, cpu_set_t *cpus)
{
	unsigned int cpu = 0;

	CPU_ZERO(cpus);
	for (const char *digit = text + strlen(text); digit-- > text;) {
		unsigned long bits = strtoul((char[]){ *digit, '\0' }, NULL, 16);

		for (unsigned int i = 0; *digit != ',' && i < 4; i++, cpu++)
			if (bits & bit(i))
				CPU_SET(cpu, cpus);
	}
}

static bool is_kernel_cluster(const uint32_t *numbers, unsigned int count)
{
	char path[64], text[MASK_TEXT_SIZE];
	cpu_set_t wanted, found;

	CPU_ZERO(&wanted);
	for (unsigned int i = 0; i < count; i++)
		CPU_SET(numbers[i], &wanted);
	for (unsigned int index = 0;; index++) {
		snprintf(path, sizeof(path), "/proc/litmus/domains/%u", index);
		if (!read_line(path, text, sizeof(text)))
			return false;
		parse_mask(text, &found);
		if (CPU_ISSET(numbers[0], &found))
			return CPU_EQUAL(&wanted, &found);
	}
}

static bool fits(const struct lgpu_domain_info *info)
{
	unsigned int size = info->cpu_count / info->clusters;

	for (unsigned int first = 0; first < info->cpu_count; first += size)
		if (!is_kernel_cluster(&info->cpus[first], size))
			return false;
	return true;
}

/* Returns 0 or an errno. */
static int write_word(const char *path, const char *word)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	int error = fd < 0 || write(fd, word, strlen(word)) < 0 ? errno : 0;

	if (fd >= 0)
		close(fd);
	return error;
}

/* The cluster size takes effect when the name is written. */
static int activate(const char *name, const char *cluster)
{
	return write_word(CLUSTER_FILE, cluster) ?: write_word(NAME_FILE, name);
}

static int switch_plugin(struct plugin *plugin, const struct lgpu_domain_info *info)
{
	char size[PLUGIN_WORD_SIZE];
	int error;

	if (flock(plugin->lock_fd, LOCK_EX | LOCK_NB))
		return fail(EBUSY, "another domain runs on LITMUS^RT with other clusters: wait "
				   "until it has ended, or use the same cluster_size");
	if (!read_line(NAME_FILE, plugin->old_name, PLUGIN_WORD_SIZE) ||
	    !read_line(CLUSTER_FILE, plugin->old_cluster, PLUGIN_WORD_SIZE))
		return fail_errno("cannot read LITMUS^RT's settings");
	snprintf(size, sizeof(size), "%u", info->cpu_count / info->clusters);
	error = activate("C-EDF", size);
	if (error == EBUSY)
		return fail(EBUSY,
			    "real-time tasks run under the plugin %s, whose clusters are not the "
			    "domain's: end them, or change cluster_size",
			    plugin->old_name);
	if (error == EACCES || error == EPERM)
		return fail(
			EACCES,
			"LITMUS^RT needs clusters of %s CPUs: as root, write %s to " CLUSTER_FILE
			", and then C-EDF to " NAME_FILE,
			size, size);
	if (error)
		return fail(error,
			    "LITMUS^RT cannot divide this machine into clusters of %s CPUs (%s): "
			    "change cluster_size",
			    size, strerror(error));
	return 0;
}

/* Such a lock is exclusive only during a switch; but any user can take it, so the wait has an end.
 */
static int await_lock(int fd, int operation)
{
	uint64_t until_ns = now_ns() + SWITCH_PATIENCE_NS;

	while (flock(fd, operation | LOCK_NB)) {
		if (errno != EWOULDBLOCK || now_ns() > until_ns)
			return fail_errno("another process keeps LITMUS^RT's settings locked");
		usleep(1000);
	}
	return 0;
}

/* Domains that start together take turns, or each would see the other as a user of the old plugin.
 */
static int make_fit(struct plugin *plugin, const struct lgpu_domain_info *info)
{
	int turn_fd = open(CLUSTER_FILE, O_RDONLY | O_CLOEXEC), err;

	if (turn_fd < 0)
		return fail_errno("cannot open " CLUSTER_FILE);
	err = await_lock(turn_fd, LOCK_EX) ?: await_lock(plugin->lock_fd, LOCK_SH);
	if (!err && !fits(info))
		err = switch_plugin(plugin, info) ?: await_lock(plugin->lock_fd, LOCK_SH);
	flock(turn_fd, LOCK_UN); /* a forked child may share the description */
	close(turn_fd);
	return err;
}

static int check_right(void)
{
	struct rlimit limit;

	if ((!getrlimit(RLIMIT_RTPRIO, &limit) && limit.rlim_cur) || fifo_probe())
		return 0;
	return fail(EPERM, "the litmus backend needs CAP_SYS_NICE, or `ulimit -r` above 0");
}

bool kernel_has_litmus(void)
{
	return !access(NAME_FILE, F_OK);
}

bool plugin_open_control(struct plugin *plugin)
{
	plugin->control_fd = open(CONTROL_DEVICE, O_RDWR | O_CLOEXEC);
	return plugin->control_fd >= 0;
}

int plugin_open_files(struct plugin *plugin)
{
	struct litmus_gpusync_priority own = { .tid = gettid() };

	if (!kernel_has_litmus())
		return fail(ENOTSUP, "the litmus backend needs a kernel with rtgpu's LITMUS^RT "
				     "patches: boot one, or use the posix backend");
	plugin->lock_fd = open(NAME_FILE, O_RDONLY | O_CLOEXEC);
	if (plugin->lock_fd < 0)
		return fail_errno("cannot open " NAME_FILE);
	if (!plugin_open_control(plugin))
		return fail_errno("the litmus backend cannot open " CONTROL_DEVICE);
	if (ioctl(plugin->control_fd, LRT_gpusync_get_priority, &own))
		return fail(ENOTSUP, "this kernel's LITMUS^RT has no GPUSync: build it with "
				     "CONFIG_LITMUS_GPUSYNC, or use the posix backend");
	return 0;
}

int plugin_probe(void)
{
	struct plugin plugin = NO_PLUGIN;
	int err = plugin_open_files(&plugin) ?: check_right();

	plugin_close(&plugin);
	if (!err && access("/proc/litmus/domains/0", F_OK) && eaccess(NAME_FILE, W_OK))
		err = fail(EACCES, "no plugin is active: as root, write C-EDF to " NAME_FILE);
	return err;
}

int plugin_open(struct plugin *plugin, const struct lgpu_domain_info *info, bool may_switch)
{
	int err = plugin_open_files(plugin);

	if (!err && may_switch)
		err = check_right() ?: make_fit(plugin, info);
	else if (!err)
		err = await_lock(plugin->lock_fd, LOCK_SH);
	if (!err && !fits(info))
		err = fail(EINVAL, "the domain's clusters are not those in /proc/litmus/domains: "
				   "give each the CPUs of one of these");
	if (err)
		plugin_close(plugin);
	return err;
}

void plugin_put_back(struct plugin *plugin)
{
	if (*plugin->old_cluster && !flock(plugin->lock_fd, LOCK_EX | LOCK_NB))
		activate(plugin->old_name, plugin->old_cluster);
}

void plugin_close(struct plugin *plugin)
{
	plugin_put_back(plugin);
	if (plugin->lock_fd >= 0) {
		flock(plugin->lock_fd, LOCK_UN); /* as in make_fit() */
		close(plugin->lock_fd);
	}
	if (plugin->control_fd >= 0)
		close(plugin->control_fd);
	*plugin = NO_PLUGIN;
}
