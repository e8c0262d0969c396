// SPDX-License-Identifier: GPL-2.0-only
/* The trace devices in /dev/litmus, as feather-trace-tools expects them. Only root can open one. */
#include <linux/cpuhotplug.h>
#include <linux/device.h>
#include <linux/fs.h>
#include <linux/percpu.h>

#include "ring.h"

#define ENABLE_EVENT 0
#define DISABLE_EVENT 1

static struct litmus_ring *ring_of(const struct litmus_trace *trace, unsigned int minor)
{
	return trace->rings ? per_cpu_ptr(trace->rings, minor) : trace->ring;
}

static int trace_open(struct inode *inode, struct file *file)
{
	struct litmus_trace *trace = container_of(inode->i_cdev, struct litmus_trace, cdev);
	int err;

	if (trace->rings && !cpu_possible(iminor(inode)))
		return -ENXIO;
	file->private_data = ring_of(trace, iminor(inode));
	err = litmus_ring_open(file->private_data);
	if (err)
		return err;
	static_branch_inc(trace->key);
	return stream_open(inode, file);
}

static int trace_release(struct inode *inode, struct file *file)
{
	struct litmus_ring *ring = file->private_data;

	static_branch_dec(ring->trace->key);
	litmus_ring_close(ring);
	return 0;
}

static ssize_t trace_read(struct file *file, char __user *to, size_t size, loff_t *position)
{
	return litmus_ring_read(file->private_data, to, size, !(file->f_flags & O_NONBLOCK));
}

static ssize_t trace_write(struct file *file, const char __user *from, size_t size,
			   loff_t *position)
{
	struct litmus_ring *ring = file->private_data;

	return ring->trace->write ? ring->trace->write(from, size) : -EINVAL;
}

static long trace_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct litmus_ring *ring = file->private_data;

	switch (cmd) {
	case ENABLE_EVENT:
		return litmus_ring_enable(ring, arg);
	case DISABLE_EVENT:
		litmus_ring_disable(ring, arg);
		return 0;
	default:
		return ring->trace->ioctl ? ring->trace->ioctl(cmd, arg) : -ENOTTY;
	}
}

static const struct file_operations trace_fops = {
	.open = trace_open,
	.release = trace_release,
	.read = trace_read,
	.write = trace_write,
	.unlocked_ioctl = trace_ioctl,
};

static char *trace_devnode(const struct device *device, umode_t *mode)
{
	return kasprintf(GFP_KERNEL, "litmus/%s", dev_name(device));
}

static const struct class trace_class = {
	.name = "litmus",
	.devnode = trace_devnode,
};

/* The tools start a reader for each device that they find, on its CPU. So that must be online. */
static enum cpuhp_state hotplug_state __ro_after_init;

static int add_device(unsigned int cpu, struct hlist_node *node)
{
	struct litmus_trace *trace = container_of(node, struct litmus_trace, hotplug);

	return PTR_ERR_OR_ZERO(device_create(&trace_class, NULL, trace->cdev.dev + cpu, NULL,
					     "%s%u", trace->name, cpu));
}

static int remove_device(unsigned int cpu, struct hlist_node *node)
{
	struct litmus_trace *trace = container_of(node, struct litmus_trace, hotplug);

	device_destroy(&trace_class, trace->cdev.dev + cpu);
	return 0;
}

int __init litmus_trace_register(struct litmus_trace *trace)
{
	unsigned int cpu, count = trace->rings ? nr_cpu_ids : 1;
	dev_t first;
	int err;

	/* Traces may share a key, so the rings must be sound even if what follows fails. */
	if (trace->rings) {
		for_each_possible_cpu(cpu)
			litmus_ring_init(ring_of(trace, cpu), trace);
	} else {
		litmus_ring_init(trace->ring, trace);
	}
	if (!hotplug_state)
		return -ENODEV;

	err = alloc_chrdev_region(&first, 0, count, trace->name);
	if (err)
		return err;
	cdev_init(&trace->cdev, &trace_fops);
	err = cdev_add(&trace->cdev, first, count);
	if (err)
		goto err_free_numbers;
	if (trace->rings)
		err = cpuhp_state_add_instance(hotplug_state, &trace->hotplug);
	else
		err = PTR_ERR_OR_ZERO(
			device_create(&trace_class, NULL, first, NULL, "%s", trace->name));
	if (err)
		goto err_delete_cdev;
	return 0;

err_delete_cdev:
	cdev_del(&trace->cdev);
err_free_numbers:
	unregister_chrdev_region(first, count);
	return err;
}

static int __init trace_class_init(void)
{
	int result = class_register(&trace_class);

	if (result)
		return result;
	result = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "sched/litmus:trace", add_device,
					 remove_device);
	if (result < 0) {
		class_unregister(&trace_class);
		return result;
	}
	hotplug_state = result;
	return 0;
}
subsys_initcall(trace_class_init);
