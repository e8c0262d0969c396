// SPDX-License-Identifier: GPL-2.0-only
/* Plugins. They share one scheduler, and differ in how they divide the CPUs into clusters. */
#include <linux/cacheinfo.h>
#include <linux/cpu.h>
#include <linux/delay.h>

#include "class.h"

#define CLOSED (-1)
#define GUEST_WAIT_MS 1000

DEFINE_STATIC_KEY_FALSE(litmus_plugin_key);
DEFINE_MUTEX(litmus_plugin_mutex);
atomic_t litmus_task_count;

/* Tasks in the class, guests included. CLOSED while there is no plugin, or it is being changed. */
static atomic_t population = ATOMIC_INIT(CLOSED);
static enum litmus_plugin active_plugin;
static unsigned int nr_clusters;

/* A cluster lives in the slot of its first CPU, and so is never freed. */
static DEFINE_PER_CPU_SHARED_ALIGNED(struct litmus_cluster, clusters);

/* Keeps the plugin and its clusters as they are until @lt leaves the class. Fails without one. */
bool litmus_enter_class(struct litmus_task *lt)
{
	if (!READ_ONCE(lt->in_class) && atomic_inc_unless_negative(&population))
		WRITE_ONCE(lt->in_class, true);
	return READ_ONCE(lt->in_class);
}

/* A guest's death takes no lock, and may race with a change of its class. */
void litmus_leave_class(struct litmus_task *lt)
{
	if (xchg(&lt->in_class, false))
		atomic_dec_return_release(&population);
}

enum litmus_plugin litmus_active_plugin(void)
{
	return READ_ONCE(active_plugin);
}

unsigned int litmus_nr_tasks(void)
{
	return atomic_read(&litmus_task_count);
}

unsigned int litmus_nr_domains(void)
{
	lockdep_assert_held(&litmus_plugin_mutex);
	return nr_clusters;
}

const struct cpumask *litmus_domain_cpus(unsigned int domain)
{
	int cpu;

	lockdep_assert_held(&litmus_plugin_mutex);

	if (domain >= nr_clusters)
		return cpu_none_mask;
	for_each_online_cpu(cpu)
		if (litmus_cpu(cpu)->cluster->id == domain)
			return &litmus_cpu(cpu)->cluster->cpus;
	return cpu_none_mask;
}

/* Guests outlast the tasks that lent to them, but only until the loan has been called in. */
static int close_class(void)
{
	unsigned long timeout = jiffies + msecs_to_jiffies(GUEST_WAIT_MS);

	while (atomic_cmpxchg(&population, 0, CLOSED) > 0) {
		if (litmus_nr_tasks() || time_after(jiffies, timeout))
			return litmus_refuse(-EBUSY, "the plugin has tasks: end them first");
		msleep(20);
	}
	return 0;
}

/* Fills @cpus with those of @left that belong with @first, the lowest of them. */
static int group_cpus(struct cpumask *cpus, const struct cpumask *left, unsigned int first,
		      struct litmus_cluster_size size)
{
	struct cpu_cacheinfo *caches = get_cpu_cacheinfo(first);
	unsigned int cpu, count = 0;

	if (size.cache_level) {
		if (!caches->info_list || size.cache_level >= caches->num_leaves)
			return litmus_refuse(-EINVAL,
					     "CPU %u has no L%u cache: give a cluster size", first,
					     size.cache_level);
		cpumask_and(cpus, left, &caches->info_list[size.cache_level].shared_cpu_map);
		cpumask_set_cpu(first, cpus);
		return 0;
	}
	cpumask_clear(cpus);
	for_each_cpu(cpu, left) {
		cpumask_set_cpu(cpu, cpus);
		if (++count == size.cpus)
			break;
	}
	if (count < size.cpus)
		return litmus_refuse(-EINVAL, "%u CPUs do not divide into clusters of %u",
				     num_online_cpus(), size.cpus);
	return 0;
}

/* Returns their number, or an error. */
static int form_clusters(struct litmus_cluster_size size)
{
	static struct cpumask left; /* under litmus_plugin_mutex */
	unsigned int count = 0, nr_cpus = 0, cpu;

	if (!cpumask_equal(cpu_online_mask, cpu_active_mask))
		return litmus_refuse(-EINVAL, "a CPU is only partly online: finish its hotplug");

	cpumask_copy(&left, cpu_online_mask);
	while (!cpumask_empty(&left)) {
		unsigned int first = cpumask_first(&left);
		struct litmus_cluster *cluster = per_cpu_ptr(&clusters, first);
		int err = group_cpus(&cluster->cpus, &left, first, size);

		if (err)
			return err;
		cluster->nr_cpus = cpumask_weight(&cluster->cpus);
		if (count && cluster->nr_cpus != nr_cpus)
			return litmus_refuse(-EINVAL, "clusters would have %u and %u CPUs: %s",
					     nr_cpus, cluster->nr_cpus, "give a cluster size");
		nr_cpus = cluster->nr_cpus;
		cluster->id = count++;
		cluster->lowest_cpu = first;
		cpumask_copy(&cluster->free, &cluster->cpus);
		for_each_cpu(cpu, &cluster->cpus)
			WRITE_ONCE(litmus_cpu(cpu)->cluster, cluster);
		cpumask_andnot(&left, &left, &cluster->cpus);
	}
	return count;
}

int litmus_activate(enum litmus_plugin plugin, struct litmus_cluster_size size)
{
	int count = 0, err;

	lockdep_assert_held(&litmus_plugin_mutex);

	err = close_class();
	if (err)
		return err;

	if (plugin != LITMUS_PLUGIN_C_EDF)
		size = (struct litmus_cluster_size){ .cpus = plugin == LITMUS_PLUGIN_PSN_EDF };

	cpus_read_lock();
	if (plugin != LITMUS_PLUGIN_LINUX)
		count = form_clusters(size);
	nr_clusters = max(count, 0);
	WRITE_ONCE(active_plugin, nr_clusters ? plugin : LITMUS_PLUGIN_LINUX);
	if (nr_clusters) {
		static_branch_enable_cpuslocked(&litmus_plugin_key);
		/* Pairs with litmus_enter_class(): who gets in sees the clusters. */
		atomic_set_release(&population, 0);
	} else {
		static_branch_disable_cpuslocked(&litmus_plugin_key);
	}
	cpus_read_unlock();
	return min(count, 0);
}

/* Every online CPU is in a cluster. Only a machine that is shutting down may break that. */
bool __litmus_refuses_hotplug(unsigned int cpu)
{
	if (system_state != SYSTEM_RUNNING)
		return false;
	return litmus_refuse(true, "CPU %u cannot come or go: activate the plugin Linux first",
			     cpu);
}

static int __init litmus_init_cpus(void)
{
	int id;

	for_each_possible_cpu(id) {
		struct litmus_cpu *cpu = litmus_cpu(id);

		raw_spin_lock_init(&per_cpu(clusters, id).lock);
		cpu->id = id;
		litmus_init_dispatch(cpu);
		litmus_init_budget_timer(cpu);
	}
	return 0;
}
early_initcall(litmus_init_cpus);
