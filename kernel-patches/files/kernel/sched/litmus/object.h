/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared objects, such as locks, and the per-thread descriptors that name them. */
#ifndef _KERNEL_SCHED_LITMUS_OBJECT_H
#define _KERNEL_SCHED_LITMUS_OBJECT_H

#include <linux/path.h>
#include <linux/types.h>

struct file;
struct inode;

#define LITMUS_FMLP_SEM 0
#define LITMUS_LAST_UPSTREAM_TYPE 6
#define LITMUS_FIRST_GPUSYNC_TYPE 32

/* Embedded in a type's own structure, and filled in after create(). The key is inode, type, id. */
struct litmus_object {
	const struct litmus_object_ops *ops;
	struct hlist_node hash;
	struct path path;
	const struct inode *inode; /* only compared: under RCU, @path may have been put */
	u32 type;
	u32 id;
	u64 serial; /* never reused; for traces */
	unsigned int users;
	struct rcu_head rcu;
};

/* An open descriptor. Only its thread uses it, and its address does not change. */
struct litmus_od {
	struct litmus_object *object;
	void *private;
};

/**
 * struct litmus_object_ops - one type of object
 * @create: for the first open; returns an ERR_PTR() on failure. Of two racing first opens, the
 *	loser's object is destroyed unused.
 * @destroy: an RCU grace period after the last close; must not sleep
 * @open: optional; for every open, the first included
 * @close: gives up what the thread holds through @od; also called at exit
 * @lock: optional; LRT_litmus_lock, by a task that was in policy 7 a moment ago
 * @unlock: optional; LRT_litmus_unlock, by any task
 *
 * The others run in the calling thread with no lock held, and may sleep.
 */
struct litmus_object_ops {
	struct litmus_object *(*create)(void __user *config);
	void (*destroy)(struct litmus_object *object);
	int (*open)(struct litmus_od *od, struct file *file, void __user *config);
	void (*close)(struct litmus_od *od);
	int (*lock)(struct litmus_od *od);
	int (*unlock)(struct litmus_od *od);
};

extern const struct litmus_object_ops litmus_fmlp_ops;
/* Whether the active plugin has the FMLP. */
bool litmus_fmlp_offered(void);

/* Under rcu_read_lock(), which keeps the result, if any, from being destroyed. */
struct litmus_object *litmus_object_find(const struct file *file, u32 type, u32 id);

/* The current thread's descriptor @number, or NULL if that is not open. */
struct litmus_od *litmus_od_get(unsigned long number);

int litmus_od_open(u32 fd, u32 type, u32 id, void __user *config);
int litmus_od_close(unsigned long number);
int litmus_od_lock(unsigned long number);
int litmus_od_unlock(unsigned long number);
void litmus_od_close_all(void);

#endif /* _KERNEL_SCHED_LITMUS_OBJECT_H */
