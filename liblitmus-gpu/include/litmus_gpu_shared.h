/* SPDX-License-Identifier: MIT */
/*
 * For runtimes whose threads are tasks that hand data to each other: buffers that belong to a
 * domain and not to a task, and copies between them.
 */
#ifndef LITMUS_GPU_SHARED_H
#define LITMUS_GPU_SHARED_H

#include "litmus_gpu_domain.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Opens the domain that a task with that @name in its parameters would join. It may be NULL. */
int lgpu_domain_join(lgpu_domain **domain, const char *name);
/* Whether the run has ended, so that the next wait for a job gives LGPU_STOP. */
bool lgpu_domain_is_over(const lgpu_domain *domain);

/*
 * Reports the task ready and waits for the common release, as its first wait for a job would, but
 * begins no job. For a task that does not know yet when its first will arrive. 0 or LGPU_STOP.
 */
int lgpu_task_ready(lgpu_task *task);

#define LGPU_BUFFER_EXPORTABLE 32U /* lgpu_shared_send() can send it; it costs a descriptor */

/*
 * Zeroed memory that every task of this process in @domain may use: on each GPU of the mask @gpus,
 * or with LGPU_BUFFER_HPIN, pinned for them. With no GPUs that is plain host memory, and no device
 * is opened. Any thread may call these two, and like all set-up they are not arbitrated.
 */
int lgpu_shared_create(lgpu_domain *domain, lgpu_buffer **created, uint64_t gpus, size_t size,
		       unsigned int flags);
void lgpu_shared_destroy(lgpu_buffer *buffer);
/* Where CPUs reach a shared buffer in host memory; otherwise NULL. */
void *lgpu_shared_host_address(const lgpu_buffer *buffer);
/* Its bytes, as its maker asked for them; 0 if it is not a shared buffer. */
size_t lgpu_shared_size(const lgpu_buffer *buffer);

/* Whether the user at the other end of a connected UNIX socket may be a member of the domain. */
bool lgpu_domain_admits(const lgpu_domain *domain, int socket);
/* Sends an exportable shared buffer over a UNIX socket, to another member's process. */
int lgpu_shared_send(const lgpu_buffer *buffer, int socket);
/* The same memory as a shared buffer of this process, for @gpus. It outlives the sender. */
int lgpu_shared_receive(lgpu_domain *domain, lgpu_buffer **received, uint64_t gpus, int socket);

struct lgpu_piece {
	const lgpu_buffer *to;
	size_t to_offset;
	const lgpu_buffer *from;
	size_t from_offset;
	size_t size;
};

/*
 * Copies between pinned buffers and the token's GPU. Small pieces share a lock request, up to the
 * time of a chunk, and a piece that continues the one before it at both ends joins it.
 */
int lgpu_copy_pieces(lgpu_task *task, enum lgpu_direction direction,
		     const struct lgpu_piece *pieces, size_t count);
/*
 * Copies to the token's GPU from any GPU of its cluster, that one included, as a migration does.
 * A pinned task needs LGPU_TASK_REACHES_CLUSTER for another GPU than its own.
 */
int lgpu_copy_across(lgpu_task *task, const struct lgpu_piece *piece, int from_gpu);

#ifdef __cplusplus
}
#endif
#endif
