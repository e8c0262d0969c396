/* SPDX-License-Identifier: MIT */
/*
 * Zero-copy I/O: another process maps a task's buffer, as a device's driver would, and reads and
 * writes it in place. That process need not be a task, takes no lock, and never loads CUDA.
 */
#ifndef LITMUS_GPU_IO_H
#define LITMUS_GPU_IO_H

#include "litmus_gpu.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lgpu_mapping lgpu_mapping;

/* Before the first job: sends a pinned buffer, or one mapped on @gpu, over a UNIX socket. */
int lgpu_buffer_send(lgpu_task *task, const lgpu_buffer *buffer, int gpu, int socket);

/* Waits for what lgpu_buffer_send() sent, and maps it. The memory outlives the sender. */
int lgpu_mapping_receive(lgpu_mapping **received, int socket);
void *lgpu_mapping_address(const lgpu_mapping *mapping);
size_t lgpu_mapping_size(const lgpu_mapping *mapping);
void lgpu_mapping_close(lgpu_mapping *mapping);

/*
 * memcpy() for mapped device memory, with streaming stores and loads; any size and alignment.
 * A write is on its way when the call returns, ahead of every later store, but its own bytes may
 * arrive in any order.
 */
void lgpu_mapped_write(void *mapped, const void *from, size_t size);
void lgpu_mapped_read(void *to, const void *mapped, size_t size);

#ifdef __cplusplus
}
#endif
#endif
