// SPDX-License-Identifier: GPL-2.0-only
/* /proc/litmus: choosing a plugin, and seeing its domains and tasks. */
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "ctrl.h"

#define WORD_SIZE 32

static const char *const plugin_names[LITMUS_NR_PLUGINS] = {
	[LITMUS_PLUGIN_LINUX] = "Linux",
	[LITMUS_PLUGIN_GSN_EDF] = "GSN-EDF",
	[LITMUS_PLUGIN_PSN_EDF] = "PSN-EDF",
	[LITMUS_PLUGIN_C_EDF] = "C-EDF",
};

/* By litmus_cluster_size::cache_level. */
static const char *const level_names[] = { "ALL", "L1", "L2", "L3" };

/**
 * struct mask_folder - files named by number, each of which shows a mask
 * @get_mask: under litmus_plugin_mutex; adds to an empty mask. A file exists while it has bits.
 * @entry: the folder
 * @files: by number, of which there are no more than CPUs
 */
struct mask_folder {
	void (*get_mask)(unsigned int number, struct cpumask *mask);
	struct proc_dir_entry *entry;
	struct proc_dir_entry **files;
};

/*
 * Guards @cluster_size and the files of the folders. Removing a file waits for its readers, so
 * that cannot be done under litmus_plugin_mutex, which they take.
 */
static DEFINE_MUTEX(settings_mutex);
static struct litmus_cluster_size cluster_size;

static void get_cpus_of_domain(unsigned int domain, struct cpumask *cpus)
{
	if (domain < litmus_nr_domains())
		cpumask_copy(cpus, litmus_domain_cpus(domain));
}

static void get_domains_of_cpu(unsigned int cpu, struct cpumask *domains)
{
	for (unsigned int domain = 0; domain < litmus_nr_domains(); domain++)
		if (cpumask_test_cpu(cpu, litmus_domain_cpus(domain)))
			cpumask_set_cpu(domain, domains);
}

static struct mask_folder domains_folder = { .get_mask = get_cpus_of_domain };
static struct mask_folder cpus_folder = { .get_mask = get_domains_of_cpu };

/* Returns whether @mask has a bit set. */
static bool read_mask(const struct mask_folder *folder, unsigned int number, struct cpumask *mask)
{
	guard(mutex)(&litmus_plugin_mutex);
	cpumask_clear(mask);
	folder->get_mask(number, mask);
	return !cpumask_empty(mask);
}

static int show_mask(struct seq_file *file, void *unused)
{
	const struct mask_folder *folder = proc_get_parent_data(file_inode(file->file));
	cpumask_var_t mask;
	bool exists;

	if (!alloc_cpumask_var(&mask, GFP_KERNEL))
		return -ENOMEM;
	exists = read_mask(folder, (unsigned long)file->private, mask);
	seq_printf(file, "%*pb\n", cpumask_pr_args(mask));
	free_cpumask_var(mask);
	return exists ? 0 : -ENOENT;
}

/* A file that is still due stays in place throughout. */
static int update_folder(struct mask_folder *folder)
{
	static struct cpumask mask;
	char name[WORD_SIZE];

	lockdep_assert_held(&settings_mutex);
	for (unsigned long number = 0; number < nr_cpu_ids; number++) {
		struct proc_dir_entry **file = &folder->files[number];

		if (!read_mask(folder, number, &mask)) {
			proc_remove(*file);
			*file = NULL;
		} else if (!*file) {
			snprintf(name, sizeof(name), "%lu", number);
			*file = proc_create_single_data(name, 0444, folder->entry, show_mask,
							(void *)number);
			if (!*file)
				return -ENOMEM;
		}
	}
	return 0;
}

static int show_active_plugin(struct seq_file *file, void *unused)
{
	seq_printf(file, "%s\n", plugin_names[litmus_active_plugin()]);
	return 0;
}

static int set_active_plugin(const char *word)
{
	int err, plugin = sysfs_match_string(plugin_names, word);

	if (plugin < 0)
		return litmus_refuse(-ESRCH, "no such plugin: see /proc/litmus/plugins/loaded");

	guard(mutex)(&settings_mutex);
	scoped_guard(mutex, &litmus_plugin_mutex)
		err = litmus_activate(plugin, cluster_size);
	/* A failure may have changed the plugin too. */
	return update_folder(&domains_folder) ?: update_folder(&cpus_folder) ?: err;
}

static int show_cluster_size(struct seq_file *file, void *unused)
{
	guard(mutex)(&settings_mutex);
	if (cluster_size.cpus)
		seq_printf(file, "%u\n", cluster_size.cpus);
	else
		seq_printf(file, "%s\n", level_names[cluster_size.cache_level]);
	return 0;
}

static int set_cluster_size(const char *word)
{
	int level = sysfs_match_string(level_names, word);
	struct litmus_cluster_size size = {};

	if (level >= 0)
		size.cache_level = level;
	else if (kstrtouint(word, 10, &size.cpus) || !size.cpus || size.cpus > nr_cpu_ids)
		return litmus_refuse(-EINVAL, "a cluster size is ALL, L1, L2, L3, or from 1 to %u",
				     nr_cpu_ids);

	guard(mutex)(&settings_mutex);
	cluster_size = size;
	return 0;
}

/* A file that holds one word. */
struct setting {
	int (*show)(struct seq_file *file, void *unused);
	int (*set)(const char *word);
};

static struct setting active_plugin_setting = { show_active_plugin, set_active_plugin };
static struct setting cluster_setting = { show_cluster_size, set_cluster_size };

static int setting_open(struct inode *inode, struct file *file)
{
	const struct setting *setting = pde_data(inode);

	return single_open(file, setting->show, NULL);
}

static ssize_t setting_write(struct file *file, const char __user *from, size_t size,
			     loff_t *position)
{
	const struct setting *setting = pde_data(file_inode(file));
	char word[WORD_SIZE] = "";

	if (!file_ns_capable(file, &init_user_ns, CAP_SYS_NICE))
		return litmus_refuse(-EPERM, "changing the plugin's settings needs CAP_SYS_NICE");
	/* What is too long, or has a null in it, is refused as the empty word is. */
	if (size < sizeof(word) && copy_from_user(word, from, size))
		return -EFAULT;
	return setting->set(strlen(word) == size ? word : "") ?: size;
}

static const struct proc_ops setting_ops = {
	.proc_open = setting_open,
	.proc_read = seq_read,
	.proc_write = setting_write,
	.proc_lseek = seq_lseek,
	.proc_release = single_release,
};

static int show_loaded_plugins(struct seq_file *file, void *unused)
{
	for (int plugin = 0; plugin < LITMUS_NR_PLUGINS; plugin++)
		seq_printf(file, "%s\n", plugin_names[plugin]);
	return 0;
}

/* liblitmus parses these lines, spaces included. */
static int show_stats(struct seq_file *file, void *unused)
{
	seq_printf(file, "real-time tasks   = %u\n", litmus_nr_tasks());
	seq_printf(file, "ready for release = %u\n", litmus_nr_release_waiters());
	return 0;
}

static bool __init make_folder(struct mask_folder *folder, const char *path)
{
	folder->files = kcalloc(nr_cpu_ids, sizeof(*folder->files), GFP_KERNEL);
	folder->entry = proc_mkdir_data(path, 0, NULL, folder);
	return folder->files && folder->entry;
}

static int __init litmus_proc_init(void)
{
	struct proc_dir_entry *root = proc_mkdir("litmus", NULL);

	if (root && make_folder(&domains_folder, "litmus/domains") &&
	    make_folder(&cpus_folder, "litmus/cpus") && proc_mkdir("plugins", root) &&
	    proc_mkdir("plugins/C-EDF", root) &&
	    proc_create_single("plugins/loaded", 0444, root, show_loaded_plugins) &&
	    proc_create_single("stats", 0444, root, show_stats) &&
	    proc_create_data("plugins/C-EDF/cluster", 0644, root, &setting_ops, &cluster_setting) &&
	    proc_create_data("active_plugin", 0644, root, &setting_ops, &active_plugin_setting))
		return 0;

	proc_remove(root);
	kfree(domains_folder.files);
	kfree(cpus_folder.files);
	return -ENOMEM;
}
device_initcall(litmus_proc_init);
