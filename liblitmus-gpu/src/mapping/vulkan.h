/* SPDX-License-Identifier: MIT */
/*
 * Device memory that CPUs can address. CUDA gives none without a kernel module, but Vulkan does:
 * memory that is both device-local and host-visible. CUDA, and other processes, import it through a
 * file descriptor. The Vulkan loader is opened at the first request.
 */
#ifndef LGPU_VULKAN_H
#define LGPU_VULKAN_H

#include "util.h"

#define UUID_BYTES 16

/* What an importer must know beside the descriptor. */
struct vulkan_layout {
	uint8_t card[UUID_BYTES];
	uint64_t bytes; /* of the allocation, which may be more than was asked for */
	uint64_t memory_type;
};

struct vulkan_memory {
	struct vulkan_layout layout;
	void *host;
	struct vulkan_card *card;
	uint64_t handle;
};

/* These fail with -LGPU_ENOMAPPING where the host has no such memory, or -ENOMEM if it is full. */
int vulkan_allocate(struct vulkan_memory *memory, const uint8_t *card, size_t size);
/* Takes @fd over, also if it fails. */
int vulkan_import(struct vulkan_memory *memory, const struct vulkan_layout *layout, int fd);
/* Returns a new descriptor. */
int vulkan_export(const struct vulkan_memory *memory);
void vulkan_free(struct vulkan_memory *memory);

#endif
