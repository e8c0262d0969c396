// SPDX-License-Identifier: MIT
/* Buffers that belong to a domain. Each keeps its domain open, and so the device. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mapping/envelope.h"
#include "task/task.h"

#define OFFER_MAGIC UINT64_C(0x3152485355504752) /* "RGPUSHR1" */

/* Travels with the descriptor of each part, in their order. */
struct offer {
	uint64_t magic;
	uint64_t size;
	uint64_t gpus; /* none for host memory */
	char domain[LGPU_NAME_SIZE];
};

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

	if (!domain || !created || !size || flags & ~(LGPU_BUFFER_HPIN | LGPU_BUFFER_EXPORTABLE))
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

size_t lgpu_shared_size(const lgpu_buffer *buffer)
{
	return shared_of(buffer) ? buffer->size : 0;
}

bool lgpu_domain_admits(const lgpu_domain *domain, int socket)
{
	return segment_admits(&domain->segment, socket);
}

int lgpu_shared_send(const lgpu_buffer *buffer, int socket)
{
	const struct shared_buffer *shared = shared_of(buffer);
	struct offer offer = { OFFER_MAGIC };
	int err = 0;

	if (!shared || !(buffer->flags & LGPU_BUFFER_EXPORTABLE))
		return fail(EINVAL, "only a shared buffer with LGPU_BUFFER_EXPORTABLE can be sent");
	offer.size = buffer->size;
	offer.gpus = buffer->flags & LGPU_BUFFER_HPIN ? 0 : shared->gpus;
	memcpy(offer.domain, buffer->domain->segment.name, sizeof(offer.domain));
	for (unsigned int i = 0; i < shared->count && !err; i++)
		err = envelope_send(socket, &offer, sizeof(offer), shared->parts[i].memory.fd);
	return err;
}

/* Returns the descriptor. */
static int receive_part(int socket, struct offer *offer)
{
	int fd = envelope_receive(socket, offer, sizeof(*offer));

	if (fd >= 0 ? offer->magic == OFFER_MAGIC && offer->size : fd != -EPROTO)
		return fd;
	if (fd >= 0)
		close(fd);
	return fail(EPROTO, "what came over the socket is not from lgpu_shared_send()");
}

static int check_offer(const struct lgpu_domain *domain, const struct offer *offer, uint64_t gpus)
{
	if (strncmp(offer->domain, domain->segment.name, sizeof(offer->domain)) != 0)
		return fail(EXDEV, "the buffer belongs to the domain %.127s, not to %s",
			    offer->domain, domain->segment.name);
	if (offer->gpus && (!gpus || gpus & ~offer->gpus))
		return fail(LGPU_ENOGPU, "the buffer lies on the GPUs %#llx, not on %#llx",
			    (unsigned long long)offer->gpus, (unsigned long long)gpus);
	return 0;
}

/* It reads all parts even of a buffer that it refuses, so that the socket stays of use. */
int lgpu_shared_receive(lgpu_domain *domain, lgpu_buffer **received, uint64_t gpus, int socket)
{
	struct shared_buffer *shared = NULL;
	struct offer offer, next;
	unsigned int kept = 0;
	int fd = require(domain && received, EINVAL) ?: receive_part(socket, &offer), err;

	if (fd < 0)
		return fd;
	err = check_offer(domain, &offer, gpus);
	if (!err)
		err = plan(domain, &shared, gpus, offer.size,
			   LGPU_BUFFER_EXPORTABLE | (offer.gpus ? 0 : LGPU_BUFFER_HPIN));
	for (uint64_t left = offer.gpus; fd >= 0; fd = receive_part(socket, &next)) {
		if (!err && (!left || gpus & left & -left))
			shared->parts[kept++].memory.fd = fd;
		else
			close(fd);
		left &= left - 1;
		if (!left)
			return err ?: place(shared, received);
	}
	if (!err)
		lgpu_shared_destroy(&shared->buffer);
	return fd;
}
