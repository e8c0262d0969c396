// SPDX-License-Identifier: MIT
/* Buffers that belong to a domain. Each keeps its domain open, and so the device. */
#include <stdlib.h>
#include <unistd.h>

#include "task/task.h"

struct shared_buffer {
	struct lgpu_buffer buffer;
	uint64_t gpus;
	const struct device_ops *ops;
	struct device *device;
	struct region pinned; /* for lgpu_buffer_host_address() */
	unsigned int count;
	struct part {
		uint64_t gpus;
		struct allocation memory;
	} parts[]; /* one for each GPU, or one in host memory for all */
};

static struct shared_buffer *shared_of(const struct lgpu_buffer *buffer)
{
	return buffer && buffer->domain ? (struct shared_buffer *)buffer : NULL;
}

/* A buffer with no memory yet. */
static int plan(struct lgpu_domain *domain, struct shared_buffer **planned, uint64_t gpus,
		size_t size, unsigned int flags)
{
	unsigned int domain_gpus = domain_info(domain)->gpus;
	bool on_host = flags & LGPU_BUFFER_HPIN || !gpus;
	unsigned int count = on_host ? 1 : (unsigned int)__builtin_popcountll(gpus);
	struct shared_buffer *shared;
	int err;

	if (gpus >> (domain_gpus - 1) > 1)
		return fail(LGPU_ENOGPU, "the buffer is for GPU %d, but there are only %u",
			    63 - __builtin_clzll(gpus), domain_gpus);
	shared = calloc(1, sizeof(*shared) + count * sizeof(*shared->parts));
	if (!shared)
		return refuse(ENOMEM);
	err = lgpu_domain_open(&shared->buffer.domain, domain->segment.name);
	if (err) {
		free(shared);
		return err;
	}
	shared->buffer.size = size;
	shared->buffer.flags = flags | (on_host ? LGPU_BUFFER_HPIN : 0);
	shared->gpus = gpus;
	/* Plain host memory is what an emulated GPU has. */
	shared->ops = gpus ? device_ops_of(domain_info(domain)->device) : &emulated_device;
	shared->count = count;
	for (unsigned int i = 0; i < count; i++, gpus &= gpus - 1)
		shared->parts[i] = (struct part){ on_host ? gpus : gpus & -gpus,
						  { size, on_host, flags & LGPU_BUFFER_EXPORTABLE,
						    .fd = -1 } };
	*planned = shared;
	return 0;
}

/* Gives a planned buffer its memory, or else destroys it. */
static int place(struct shared_buffer *shared, struct lgpu_buffer **placed)
{
	struct lgpu_buffer *buffer = &shared->buffer;
	int err = shared->gpus ? domain_get_device(buffer->domain, &shared->device) : 0;

	for (struct part *part = shared->parts; !err && part < shared->parts + shared->count;
	     part++) {
		err = shared->ops->share(shared->device, part->gpus, &part->memory);
		for (uint64_t gpus = part->gpus; gpus; gpus &= gpus - 1)
			buffer->address[__builtin_ctzll(gpus)] = part->memory.device;
	}
	if (err) {
		lgpu_shared_destroy(buffer);
		return err;
	}
	if (buffer->flags & LGPU_BUFFER_HPIN) {
		shared->pinned.host = shared->parts->memory.host;
		buffer->regions = &shared->pinned;
	}
	*placed = buffer;
	return 0;
}

int lgpu_shared_create(lgpu_domain *domain, lgpu_buffer **created, uint64_t gpus, size_t size,
		       unsigned int flags)
{
	struct shared_buffer *shared;

	if (!domain || !created || !size || flags & ~LGPU_BUFFER_HPIN)
		return fail(EINVAL, "a shared buffer needs a domain, a size, no flags but HPIN and "
				    "EXPORTABLE, and a place for its handle");
	return plan(domain, &shared, gpus, size, flags) ?: place(shared, created);
}

void lgpu_shared_destroy(lgpu_buffer *buffer)
{
	struct shared_buffer *shared = shared_of(buffer);

	if (!shared)
		return;
	for (struct part *part = shared->parts; part < shared->parts + shared->count; part++) {
		if (part->memory.device)
			shared->ops->unshare(shared->device, part->gpus, &part->memory);
		if (part->memory.fd >= 0)
			close(part->memory.fd);
	}
	lgpu_domain_close(buffer->domain);
	free(shared);
}

void *lgpu_shared_host_address(const lgpu_buffer *buffer)
{
	return shared_of(buffer) ? shared_of(buffer)->pinned.host : NULL;
}
