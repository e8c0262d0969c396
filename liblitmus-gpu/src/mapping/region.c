// SPDX-License-Identifier: MIT
#include "mapping/region.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "litmus_gpu_io.h"
#include "mapping/envelope.h"

#define OFFER_MAGIC UINT64_C(0x3150414d55504752) /* "RGPUMAP1" */

/* Travels with the descriptor. */
struct offer {
	uint64_t magic;
	uint64_t size;
	struct vulkan_layout layout; /* all zero for host memory */
};

struct lgpu_mapping {
	struct region region;
};

static int create_file(int *fd, size_t size)
{
	*fd = memfd_create("rtgpu-buffer", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*fd < 0)
		return fail_errno("cannot make shared memory");
	/* Sealed, so that no receiver can take the pages away under the task. */
	if (ftruncate(*fd, (off_t)size) || fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK))
		return fail_errno("cannot allocate %zu bytes", size);
	return 0;
}

int region_map_file(int *fd, size_t size, void **host)
{
	int err = *fd < 0 ? create_file(fd, size) : 0;
	struct stat status;

	if (err)
		return err;
	/* NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): a failure is never 0 */
	if (fstat(*fd, &status) || (size_t)status.st_size < size)
		return fail(EPROTO, "the shared memory is shorter than its %zu bytes", size);
	*host = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, *fd, 0);
	return *host == MAP_FAILED ? fail_errno("cannot map %zu bytes", size) : 0;
}

/* Takes @fd over, or with -1 makes the memory. */
static int map_on_host(struct region *region, int fd, size_t size)
{
	void *host = NULL;
	int err = region_map_file(&fd, size, &host);

	if (!err)
		*region = (struct region){ host, size, fd };
	else if (fd >= 0)
		close(fd);
	return err;
}

int region_create_on_host(struct region *region, size_t size)
{
	return map_on_host(region, -1, size);
}

static int adopt_vulkan(struct region *region, size_t size, int err)
{
	region->host = region->vulkan.host;
	region->size = size;
	region->fd = -1;
	return err;
}

int region_create_on_card(struct region *region, const uint8_t *uuid, size_t size)
{
	return adopt_vulkan(region, size, vulkan_allocate(&region->vulkan, uuid, size));
}

void region_close(struct region *region)
{
	if (region->fd < 0) {
		vulkan_free(&region->vulkan);
		return;
	}
	munmap(region->host, region->size);
	close(region->fd);
}

int region_send(const struct region *region, int socket)
{
	struct offer offer = { OFFER_MAGIC, region->size, region->vulkan.layout };
	int fd = region->fd < 0 ? vulkan_export(&region->vulkan) : region->fd, err;

	if (fd < 0)
		return fd;
	err = envelope_send(socket, &offer, sizeof(offer), fd);
	if (fd != region->fd)
		close(fd);
	return err;
}

/* Whether @fd holds as much as is offered, so that no access to it can fault. */
static bool is_whole(const struct offer *offer, int fd)
{
	struct stat status;

	if (offer->magic != OFFER_MAGIC || !offer->size)
		return false;
	if (offer->layout.bytes)
		return offer->size <= offer->layout.bytes;
	return !fstat(fd, &status) && offer->size <= (uint64_t)status.st_size;
}

/* Returns the descriptor. */
static int receive_offer(int socket, struct offer *offer)
{
	int fd = envelope_receive(socket, offer, sizeof(*offer));

	if (fd >= 0 ? is_whole(offer, fd) : fd != -EPROTO)
		return fd;
	if (fd >= 0)
		close(fd);
	return fail(EPROTO, "what came over the socket is not from lgpu_buffer_send()");
}

static int receive(struct region *region, int socket)
{
	struct offer offer = { 0 };
	int fd = receive_offer(socket, &offer);

	if (fd < 0)
		return fd;
	if (!offer.layout.bytes)
		return map_on_host(region, fd, offer.size);
	return adopt_vulkan(region, offer.size, vulkan_import(&region->vulkan, &offer.layout, fd));
}

int lgpu_mapping_receive(lgpu_mapping **received, int socket)
{
	struct lgpu_mapping *mapping;
	int err;

	if (!received)
		return refuse(EINVAL);
	mapping = calloc(1, sizeof(*mapping));
	if (!mapping)
		return refuse(ENOMEM);
	err = receive(&mapping->region, socket);
	if (err)
		free(mapping);
	else
		*received = mapping;
	return err;
}

void *lgpu_mapping_address(const lgpu_mapping *mapping)
{
	return mapping->region.host;
}

size_t lgpu_mapping_size(const lgpu_mapping *mapping)
{
	return mapping->region.size;
}

void lgpu_mapping_close(lgpu_mapping *mapping)
{
	if (mapping)
		region_close(&mapping->region);
	free(mapping);
}
