/* SPDX-License-Identifier: MIT */
/*
 * A watch keeps a mirror: a private domain of the same layout, into which it reads parts of the
 * real one's file. Pointers and counts come from the layout alone. Whatever is read may be torn or
 * damaged, so it is checked before it is an index. Unlike a mapping, a read cannot raise SIGBUS.
 */
#ifndef LGPU_MIRROR_H
#define LGPU_MIRROR_H

#include "litmus_gpu_watch.h"
#include "posix/cluster.h"

/* Reads a part of the mirror from its file, which is open. */
int mirror_read(const struct lgpu_domain *mirror, void *part, size_t bytes);

/* Bytes of a core's state from its start through its tasks and its locks: all that is mirrored. */
static inline size_t mirrored_bytes(const struct gpusync *core)
{
	return (size_t)((char *)core->gpus - (char *)core->state);
}

/* The cluster's engine locks have numbers below this. */
unsigned int mirror_count_engines(const struct cluster_view *view);

/* These give an enum lgpu_locks, or an error. @scratch has room for mirrored_bytes(). */
int mirror_locks(const struct cluster_view *view, void *scratch);
/* On litmus. The first takes the tasks' spinlock, and the second does not. */
int mirror_kernel_locks(const struct cluster_view *view);
int mirror_peek_at_kernel_locks(const struct cluster_view *view);

/* Fills in a task's requests from locks that are exact or torn. */
void mirror_describe(const struct cluster_view *view, struct lgpu_task_snapshot *task);

#endif
