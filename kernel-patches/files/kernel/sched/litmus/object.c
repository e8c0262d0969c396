// SPDX-License-Identifier: GPL-2.0-only
/* The table of shared objects, and each thread's descriptors for them. */
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/hashtable.h>
#include <linux/nospec.h>
#include <linux/slab.h>

#include "control.h"
#include "gpusync_hooks.h"
#include "object.h"

#define MAX_DESCRIPTORS 85

/* Guards changes to the table, the serial number and litmus_object::users. */
static DEFINE_SPINLOCK(objects_lock);
static DEFINE_HASHTABLE(objects, 8);
static u64 last_serial;

static unsigned long hash_key(const struct file *file, u32 id)
{
	return (unsigned long)d_inode(file->f_path.dentry) + id;
}

struct litmus_object *litmus_object_find(const struct file *file, u32 type, u32 id)
{
	struct litmus_object *object;

	hash_for_each_possible_rcu(objects, object, hash, hash_key(file, id),
				   lockdep_is_held(&objects_lock)) {
		if (object->inode == d_inode(file->f_path.dentry) && object->type == type &&
		    object->id == id)
			return object;
	}
	return NULL;
}

static struct litmus_object *find_and_get(const struct file *file, u32 type, u32 id)
{
	struct litmus_object *object = litmus_object_find(file, type, id);

	lockdep_assert_held(&objects_lock);
	if (object)
		object->users++;
	return object;
}

static struct litmus_object *get_object(const struct litmus_object_ops *ops, struct file *file,
					u32 type, u32 id, void __user *config)
{
	struct litmus_object *object, *fresh;

	scoped_guard(spinlock, &objects_lock)
		object = find_and_get(file, type, id);
	if (object)
		return object;

	fresh = ops->create(config);
	if (IS_ERR(fresh))
		return fresh;
	fresh->ops = ops;
	fresh->path = file->f_path;
	fresh->inode = d_inode(file->f_path.dentry);
	fresh->type = type;
	fresh->id = id;
	fresh->users = 1;

	scoped_guard(spinlock, &objects_lock) {
		object = find_and_get(file, type, id);
		if (!object) {
			/* The file may be closed, but no other may get its inode. */
			path_get(&fresh->path);
			fresh->serial = ++last_serial;
			hash_add_rcu(objects, &fresh->hash, hash_key(file, id));
			return fresh;
		}
	}
	ops->destroy(fresh);
	return object;
}

static void destroy_object(struct rcu_head *rcu)
{
	struct litmus_object *object = container_of(rcu, struct litmus_object, rcu);

	object->ops->destroy(object);
}

static void put_object(struct litmus_object *object)
{
	scoped_guard(spinlock, &objects_lock) {
		if (--object->users)
			return;
		hash_del_rcu(&object->hash);
	}
	path_put(&object->path);
	call_rcu(&object->rcu, destroy_object);
}

struct litmus_od *litmus_od_get(unsigned long number)
{
	struct litmus_od *od = current->litmus->ods;

	if (!od || number >= MAX_DESCRIPTORS)
		return NULL;
	od += array_index_nospec(number, MAX_DESCRIPTORS);
	return od->object ? od : NULL;
}

static int lowest_free_descriptor(void)
{
	struct litmus_task *lt = current->litmus;

	if (!lt->ods)
		lt->ods = kcalloc(MAX_DESCRIPTORS, sizeof(*lt->ods), GFP_KERNEL_ACCOUNT);
	if (!lt->ods)
		return -ENOMEM;
	for (int number = 0; number < MAX_DESCRIPTORS; number++)
		if (!lt->ods[number].object)
			return number;
	return litmus_refuse(-ENOMEM, "a thread can have at most %d objects open", MAX_DESCRIPTORS);
}

/* Returns NULL for a type that is upstream's but is not on offer. */
static const struct litmus_object_ops *ops_of(u32 type)
{
	if (type == LITMUS_FMLP_SEM && litmus_fmlp_offered())
		return &litmus_fmlp_ops;
	return type >= LITMUS_FIRST_GPUSYNC_TYPE ? gpusync_object_ops(type) : NULL;
}

static int open_through(struct file *file, const struct litmus_object_ops *ops, u32 type, u32 id,
			void __user *config)
{
	int err, number = lowest_free_descriptor();
	struct litmus_object *object;
	struct litmus_od *od;

	if (number < 0)
		return number;
	if (!ops)
		return litmus_refuse(-ENXIO, "the active plugin offers no lock of type %u", type);
	object = get_object(ops, file, type, id, config);
	if (IS_ERR(object))
		return PTR_ERR(object);

	od = &current->litmus->ods[number];
	*od = (struct litmus_od){ .object = object };
	err = ops->open ? ops->open(od, file, config) : 0;
	if (err) {
		od->object = NULL;
		put_object(object);
		return err;
	}
	return number;
}

int litmus_od_open(u32 fd, u32 type, u32 id, void __user *config)
{
	const struct litmus_object_ops *ops = ops_of(type);
	struct file *file;
	int result;

	if (!ops && type > LITMUS_LAST_UPSTREAM_TYPE)
		return litmus_refuse(-EINVAL, "there is no object type %d", type);
	file = fget(fd);
	if (!file)
		return litmus_refuse(-EBADF, "an object needs an open file, which %d is not", fd);
	result = open_through(file, ops, type, id, config);
	fput(file);
	return result;
}

static void close_descriptor(struct litmus_od *od)
{
	struct litmus_object *object = od->object;

	object->ops->close(od);
	od->object = NULL;
	put_object(object);
}

static int refuse_descriptor(unsigned long number)
{
	return litmus_refuse(-EINVAL, "object descriptor %ld is not open", number);
}

int litmus_od_close(unsigned long number)
{
	struct litmus_od *od = litmus_od_get(number);

	if (!od)
		return refuse_descriptor(number);
	close_descriptor(od);
	return 0;
}

void litmus_od_close_all(void)
{
	struct litmus_task *lt = current->litmus;

	if (!lt->ods)
		return;
	for (int number = 0; number < MAX_DESCRIPTORS; number++)
		if (lt->ods[number].object)
			close_descriptor(&lt->ods[number]);
	kfree(lt->ods);
	lt->ods = NULL;
}

int litmus_od_lock(unsigned long number)
{
	struct litmus_od *od = litmus_od_get(number);

	if (!od)
		return refuse_descriptor(number);
	if (!od->object->ops->lock)
		return litmus_refuse(-EINVAL, "object descriptor %lu is not a lock's", number);
	if (!litmus_policy(READ_ONCE(current->policy)))
		return litmus_refuse(-EPERM, "only a real-time task can take a lock");
	return od->object->ops->lock(od);
}

int litmus_od_unlock(unsigned long number)
{
	struct litmus_od *od = litmus_od_get(number);

	if (!od)
		return refuse_descriptor(number);
	if (!od->object->ops->unlock)
		return litmus_refuse(-EINVAL, "object descriptor %lu is not a lock's", number);
	return od->object->ops->unlock(od);
}
