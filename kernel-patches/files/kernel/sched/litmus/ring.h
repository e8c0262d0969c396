/* SPDX-License-Identifier: GPL-2.0-only */
/* Buffers of trace records, and the character devices through which they are read. */
#ifndef _KERNEL_SCHED_LITMUS_RING_H
#define _KERNEL_SCHED_LITMUS_RING_H

#include <linux/cdev.h>
#include <linux/jump_label.h>
#include <linux/minmax.h>
#include <linux/moduleparam.h>
#include <linux/mutex.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

/* The ids that one kind of trace can tell apart. All others share one more slot. */
#define LITMUS_RING_IDS 256

/**
 * struct litmus_ring - the records of one device
 * @lock: orders the writers, and guards all that they use; nothing nests inside it
 * @records: NULL while the device is closed
 * @capacity: in records; a power of two
 * @head: records stored so far
 * @tail: records read so far
 * @seq: records offered so far, dropped ones included
 * @enables: for each id, how many more times it was enabled than disabled
 * @nr_enables: their sum
 * @mutex: orders readers, opens and closes
 * @opens: open files
 * @readers: woken by the last disable, and never by a writer
 * @trace: what kind of records these are
 */
struct litmus_ring {
	raw_spinlock_t lock;
	void *records;
	unsigned long capacity;
	unsigned long head;
	unsigned long tail;
	u64 seq;
	u16 enables[LITMUS_RING_IDS + 1];
	unsigned int nr_enables;

	struct mutex mutex;
	unsigned int opens;
	struct wait_queue_head readers;
	const struct litmus_trace *trace;
};

/**
 * struct litmus_trace - one kind of trace
 * @name: of its device in /dev/litmus, less the CPU's number
 * @record_size: in bytes
 * @first_id: the lowest id that enables a record
 * @capacity: a parameter, read when a device is first opened
 * @key: on while one of its devices is open
 * @rings: one for each CPU, or NULL
 * @ring: otherwise, the only one
 * @write: optional
 * @ioctl: optional; for all but enabling and disabling
 * @cdev: for all of its devices, whose minor number is the CPU's
 * @hotplug: makes a CPU's device come and go with the CPU
 */
struct litmus_trace {
	const char *name;
	size_t record_size;
	unsigned int first_id;
	const unsigned int *capacity;
	struct static_key_false *key;
	struct litmus_ring __percpu *rings;
	struct litmus_ring *ring;
	ssize_t (*write)(const char __user *from, size_t size);
	long (*ioctl)(unsigned int cmd, unsigned long arg);

	struct cdev cdev;
	struct hlist_node hotplug;
};

/* Call it from a device_initcall(). */
int litmus_trace_register(struct litmus_trace *trace);

extern const struct kernel_param_ops litmus_capacity_ops;

/* Defines the variable @name, which is also the kernel parameter litmus.@name. */
#define LITMUS_CAPACITY_PARAM(name, records)  \
	static unsigned int name = (records); \
	__module_param_call("litmus.", name, &litmus_capacity_ops, &(name), 0644, -1, 0)

static inline unsigned int litmus_ring_slot(const struct litmus_ring *ring, unsigned long id)
{
	return min_t(unsigned long, id - ring->trace->first_id, LITMUS_RING_IDS);
}

/* Takes no lock, so a record may slip in just after its id was disabled. */
static inline bool litmus_ring_wants(const struct litmus_ring *ring, unsigned int id)
{
	return READ_ONCE(ring->enables[litmus_ring_slot(ring, id)]);
}

/* Under @ring->lock. The record has the number @ring->seq, and is dropped if there is no room. */
void litmus_ring_put(struct litmus_ring *ring, const void *record);

void litmus_ring_init(struct litmus_ring *ring, const struct litmus_trace *trace);
int litmus_ring_open(struct litmus_ring *ring);
void litmus_ring_close(struct litmus_ring *ring);
int litmus_ring_enable(struct litmus_ring *ring, unsigned long id);
void litmus_ring_disable(struct litmus_ring *ring, unsigned long id);
ssize_t litmus_ring_read(struct litmus_ring *ring, char __user *to, size_t size, bool may_wait);

#endif /* _KERNEL_SCHED_LITMUS_RING_H */
