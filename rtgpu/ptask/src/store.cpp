// SPDX-License-Identifier: MIT
#include "store.hpp"

#include <algorithm>

#include "errors.hpp"

namespace ptask::detail {
namespace {

size_t padded(size_t bytes)
{
	constexpr size_t alignment = 256; // as cudaMalloc()'s

	return (bytes + alignment - 1) / alignment * alignment;
}

Store::Buffer create(lgpu_domain *domain, uint64_t gpus, size_t bytes, unsigned int flags)
{
	lgpu_buffer *buffer = nullptr;

	if (const int result = bytes ? lgpu_shared_create(domain, &buffer, gpus, bytes, flags) : 0)
		throw library_error(result,
				    "no room for " + std::to_string(bytes >> 20) +
					    " MiB of datablocks on " +
					    (flags & LGPU_BUFFER_HPIN ? "the host" : "a GPU"));
	return { buffer, lgpu_shared_destroy };
}

} // namespace

void *Datablock::address(int space) const
{
	if (space == host)
		return host_address();
	return static_cast<std::byte *>(lgpu_buffer_address(pool->store->on_device.get(), space)) +
	       device_offset;
}

// With its padding, so that neighbours join into one copy.
lgpu_piece Datablock::piece(int to, int from) const
{
	const Store &store = *pool->store;

	return { (to == host ? store.on_host : store.on_device).get(),
		 to == host ? host_offset : device_offset,
		 (from == host ? store.on_host : store.on_device).get(),
		 from == host ? host_offset : device_offset, padded(bytes()) };
}

Datablock *Pool::take()
{
	Datablock *block = first_free;

	first_free = block->next_free;
	store->blocks_in_use++;
	*block = { this,   block->device_offset, block->host_offset, shape.extent.points(), 1, {},
		   nowhere };
	return block;
}

// At the edge, blocks are used in turn, which keeps the channels' blocks of one instance side by
// side. Inside, the latest is used again: it is in the GPU's cache, and in a CUDA graph's
// arguments.
void Pool::put(Datablock *block)
{
	const bool goes_first = kind == Kind::interior || !first_free;

	block->next_free = goes_first ? first_free : nullptr;
	(goes_first ? first_free : last_free->next_free) = block;
	if (!block->next_free)
		last_free = block;
	store->blocks_in_use--;
	if (freed)
		freed->notify();
}

void Store::add_block(Pool &pool)
{
	blocks.push_back({ &pool, device_bytes, host_bytes });
	device_bytes += pool.has_device ? padded(pool.shape.bytes()) : 0;
	host_bytes += pool.has_host ? padded(pool.shape.bytes()) : 0;
	pool.store = this;
}

Store::Store(std::list<Pool> planned, uint64_t on_gpus) : pools(std::move(planned)), gpus(on_gpus)
{
	unsigned int largest = 0;

	for (const Pool &pool : pools)
		largest = std::max(largest, pool.size);
	for (const Pool::Kind kind :
	     { Pool::Kind::input, Pool::Kind::output, Pool::Kind::interior })
		for (unsigned int slot = 0; slot < largest; slot++)
			for (Pool &pool : pools)
				if (pool.kind == kind && slot < pool.size)
					add_block(pool);
	blocks_in_use = blocks.size();
	for (Datablock &block : blocks)
		block.pool->put(&block);
}

Store::Store(lgpu_domain *domain, std::list<Pool> planned, uint64_t on_gpus, unsigned int flags)
	: Store(std::move(planned), on_gpus)
{
	is_mapped_twice = flags & LGPU_BUFFER_EXPORTABLE;
	on_device = create(domain, gpus, device_bytes, flags);
	on_host = create(domain, gpus, host_bytes, flags | LGPU_BUFFER_HPIN);
	host_base = static_cast<std::byte *>(lgpu_shared_host_address(on_host.get()));
}

Store::Store(std::list<Pool> planned, uint64_t on_gpus, Buffer host_memory, Buffer device_memory)
	: Store(std::move(planned), on_gpus)
{
	is_mapped_twice = true;
	on_device = std::move(device_memory);
	on_host = std::move(host_memory);
	host_base = static_cast<std::byte *>(lgpu_shared_host_address(on_host.get()));
}

} // namespace ptask::detail
