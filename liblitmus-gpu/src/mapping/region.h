/* SPDX-License-Identifier: MIT */
/* Memory that CPUs address, and that another process can map: a host's, or a card's. */
#ifndef LGPU_REGION_H
#define LGPU_REGION_H

#include "mapping/vulkan.h"

struct region {
	void *host;
	size_t size;
	int fd; /* of host memory; otherwise -1 */
	struct vulkan_memory vulkan; /* of device memory */

	/* Set by the device that has attached it. */
	void *device;
	void *attachment;
};

/* Maps the file *@fd, or a new one of zeros if that is -1. The caller closes it in any case. */
int region_map_file(int *fd, size_t size, void **host);
/* Host memory is zeroed, and device memory is not. */
int region_create_on_host(struct region *region, size_t size);
int region_create_on_card(struct region *region, const uint8_t *uuid, size_t size);
void region_close(struct region *region);
/* To an lgpu_mapping_receive(). */
int region_send(const struct region *region, int socket);

#endif
