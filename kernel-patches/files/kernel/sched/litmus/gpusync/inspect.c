// SPDX-License-Identifier: GPL-2.0-only
/* Copying an object's state out to user space. It holds no pointers. */
#include <linux/capability.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/pagemap.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "host.h"

/* Privileged, because the copy keeps interrupts off for as long as the state is large. */
long gpusync_snapshot(const struct litmus_gpusync_snapshot *request)
{
	struct litmus_od *od = litmus_od_get(request->od);
	struct gpusync_object *object;
	unsigned long left;
	void *copy;

	if (!od || od->object->type != LITMUS_GPUSYNC_OBJ)
		return litmus_refuse(-EINVAL, "descriptor %u is not a GPUSync object", request->od);
	if (!capable(CAP_SYS_NICE))
		return litmus_refuse(-EPERM, "a snapshot needs CAP_SYS_NICE");
	object = object_of(od->object);
	if (request->size < object->state_bytes)
		return object->state_bytes;

	copy = kvmalloc(object->state_bytes, GFP_KERNEL);
	if (!copy)
		return -ENOMEM;
	scoped_guard(raw_spinlock_irq, &object->lock)
		memcpy(copy, object->state, object->state_bytes);
	left = copy_to_user(u64_to_user_ptr(request->buffer), copy, object->state_bytes);
	kvfree(copy);
	if (left)
		return litmus_refuse(-EFAULT, "the snapshot cannot be written");
	return object->state_bytes;
}

/*
 * Holds no member up: it takes no lock and no reference, allocates nothing, and stays preemptible.
 * So it needs no privilege beyond reading the file. It tries once, since each try costs the members
 * cache misses, and only the caller knows how many a whole copy is worth.
 */
long gpusync_peek(const struct litmus_gpusync_peek *request)
{
	char __user *buffer = u64_to_user_ptr(request->buffer);
	struct gpusync_object *object;
	struct litmus_object *base;
	unsigned int steps;
	size_t bytes;

	if (request->reserved)
		return litmus_refuse(-EINVAL, "the peek's reserved field is not 0");

	CLASS(fd, f)(request->fd);
	if (fd_empty(f))
		return litmus_refuse(-EBADF, "a peek needs an open file, which %d is not",
				     request->fd);
	if (!(fd_file(f)->f_mode & FMODE_READ))
		return litmus_refuse(-EACCES, "a peek needs a file that is open for reading");
	/* The copy cannot sleep. If it misses a page after all, it counts as torn. */
	if (fault_in_writeable(buffer, request->size))
		return litmus_refuse(-EFAULT, "the peek's buffer cannot be written");

	guard(rcu)();
	base = litmus_object_find(fd_file(f), LITMUS_GPUSYNC_OBJ, request->id);
	if (!base)
		return -ENOENT;
	object = object_of(base);
	bytes = min_t(size_t, request->size, object->state_bytes);

	/* Pairs with gpusync_begin_step(). To wait out a step would spin beside the lock. */
	steps = raw_seqcount_begin(&object->steps);
	if (copy_to_user_nofault(buffer, object->state, bytes) ||
	    read_seqcount_retry(&object->steps, steps))
		return -EAGAIN;
	return object->state_bytes;
}
