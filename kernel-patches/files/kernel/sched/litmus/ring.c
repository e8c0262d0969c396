// SPDX-License-Identifier: GPL-2.0-only
/*
 * A ring of fixed-size records, which the scheduler fills and a reader drains.
 *
 * Writers hold scheduler locks, so they cannot wake the reader, and doing so by a detour would
 * change the schedule that they record. The reader polls instead. It copies without the writers'
 * lock: the records from tail to head are its own, and all others are theirs.
 */
#include <linux/log2.h>
#include <linux/nospec.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "litmus.h"
#include "ring.h"

#define POLL_INTERVAL (HZ / 20)
#define MIN_CAPACITY 16
#define MAX_CAPACITY (1 << 24)

static int set_capacity(const char *text, const struct kernel_param *param)
{
	return param_set_uint_minmax(text, param, MIN_CAPACITY, MAX_CAPACITY);
}

const struct kernel_param_ops litmus_capacity_ops = {
	.set = set_capacity,
	.get = param_get_uint,
};

void litmus_ring_init(struct litmus_ring *ring, const struct litmus_trace *trace)
{
	raw_spin_lock_init(&ring->lock);
	mutex_init(&ring->mutex);
	init_waitqueue_head(&ring->readers);
	ring->trace = trace;
}

static void *record_at(const struct litmus_ring *ring, unsigned long position)
{
	return ring->records + (position & (ring->capacity - 1)) * ring->trace->record_size;
}

void litmus_ring_put(struct litmus_ring *ring, const void *record)
{
	lockdep_assert_held(&ring->lock);

	ring->seq++;
	/* Pairs with the release in drain(). */
	if (!ring->records || ring->head - smp_load_acquire(&ring->tail) == ring->capacity)
		return;
	memcpy(record_at(ring, ring->head), record, ring->trace->record_size);
	/* Pairs with the acquire in drain(). */
	smp_store_release(&ring->head, ring->head + 1);
}

/* Starts afresh on @records, with nothing enabled. Returns the former buffer. */
static void *reset(struct litmus_ring *ring, void *records, unsigned long capacity)
{
	guard(raw_spinlock_irq)(&ring->lock);
	swap(ring->records, records);
	ring->capacity = capacity;
	ring->head = 0;
	ring->tail = 0;
	ring->seq = 0;
	memset(ring->enables, 0, sizeof(ring->enables));
	ring->nr_enables = 0;
	return records;
}

int litmus_ring_open(struct litmus_ring *ring)
{
	unsigned long capacity = roundup_pow_of_two(READ_ONCE(*ring->trace->capacity));
	void *records;

	guard(mutex)(&ring->mutex);
	if (!ring->opens) {
		records = __vmalloc_array(capacity, ring->trace->record_size,
					  GFP_KERNEL | __GFP_NOWARN);
		if (!records)
			return litmus_refuse(-ENOMEM, "no memory for %lu records of %s", capacity,
					     ring->trace->name);
		reset(ring, records, capacity);
	}
	ring->opens++;
	return 0;
}

void litmus_ring_close(struct litmus_ring *ring)
{
	guard(mutex)(&ring->mutex);
	if (!--ring->opens)
		vfree(reset(ring, NULL, 0));
}

/* Returns false, having changed nothing, if the count of @id would leave its range. */
static bool count_enables(struct litmus_ring *ring, unsigned long id, int change)
{
	unsigned int slot = array_index_nospec(litmus_ring_slot(ring, id), LITMUS_RING_IDS + 1);
	int count;

	guard(raw_spinlock_irq)(&ring->lock);
	count = ring->enables[slot] + change;
	if (count < 0 || count > U16_MAX)
		return false;
	WRITE_ONCE(ring->enables[slot], count);
	/* Pairs with the acquire in litmus_ring_read(). */
	smp_store_release(&ring->nr_enables, ring->nr_enables + change);
	return true;
}

/* An id that no record has is accepted too: the tools wait for ever after a refusal. */
int litmus_ring_enable(struct litmus_ring *ring, unsigned long id)
{
	if (!count_enables(ring, id, 1))
		return litmus_refuse(-EOVERFLOW, "event %lu is enabled too many times", id);
	return 0;
}

void litmus_ring_disable(struct litmus_ring *ring, unsigned long id)
{
	if (count_enables(ring, id, -1) && !READ_ONCE(ring->nr_enables))
		wake_up_interruptible_all(&ring->readers);
}

/* Moves up to @count records to @to, as far as they lie in one piece. Returns their size. */
static ssize_t drain(struct litmus_ring *ring, char __user *to, size_t count)
{
	size_t size;

	guard(mutex)(&ring->mutex);
	/* Pairs with the release in litmus_ring_put(). */
	count = min(count, smp_load_acquire(&ring->head) - ring->tail);
	count = min(count, ring->capacity - (ring->tail & (ring->capacity - 1)));
	size = count * ring->trace->record_size;
	if (copy_to_user(to, record_at(ring, ring->tail), size))
		return -EFAULT;
	/* Pairs with the acquire in litmus_ring_put(). */
	smp_store_release(&ring->tail, ring->tail + count);
	return size;
}

ssize_t litmus_ring_read(struct litmus_ring *ring, char __user *to, size_t size, bool may_wait)
{
	size_t count = size / ring->trace->record_size;

	if (!count)
		return size ? litmus_refuse(-EINVAL, "a record of %s takes %zu bytes",
					    ring->trace->name, ring->trace->record_size) :
			      0;
	for (;;) {
		/* Pairs with count_enables(): all that came before the last disable is drained. */
		bool more_to_come = smp_load_acquire(&ring->nr_enables);
		ssize_t result = drain(ring, to, count);

		if (result || !more_to_come)
			return result;
		if (!may_wait)
			return -EAGAIN;
		/* ftcat disables its events in a signal handler, and counts on the restart. */
		if (wait_event_interruptible_timeout(ring->readers, !READ_ONCE(ring->nr_enables),
						     POLL_INTERVAL) < 0)
			return -ERESTARTSYS;
	}
}
