// SPDX-License-Identifier: MIT
// Datablocks, their pools, and the memory behind them. The runtime's mutex guards their state.
#pragma once

#include <bit>
#include <list>
#include <memory>
#include <vector>

#include <litmus_gpu_shared.h>

#include "ptask/template.hpp"
#include "sync.hpp"

namespace ptask::detail {

struct Node;
struct Pool;
class Store;

// A memory space is a GPU's number, or one of these.
constexpr int host = -1, nowhere = -2;

constexpr uint64_t bit(int gpu)
{
	return uint64_t{ 1 } << gpu;
}

struct Spaces {
	uint64_t gpus = 0;
	bool on_host = false;
	int first = nowhere; // of several GPUs

	static Spaces only(int space) { return { space == host ? 0 : bit(space), space == host }; }
	bool has(int space) const { return space == host ? on_host : gpus & bit(space); }

	void add(int space)
	{
		*this = { gpus | only(space).gpus, on_host || space == host,
			  gpus ? source() : nowhere };
	}

	// Where a copy should come from: another GPU is nearer than the host. It stays the same
	// GPU, so that one worker makes all copies to the host, and none overwrites what is being
	// read.
	int source() const
	{
		return first != nowhere ? first : gpus ? std::countr_zero(gpus) : host;
	}
};

// Its bytes change only while one ptask, or the program, has it alone. So two threads that both
// find it missing from a GPU may both copy it there: they write the same bytes.
struct Datablock {
	Pool *pool;
	size_t device_offset; // the same on each GPU of its store
	size_t host_offset;
	size_t count; // of elements
	uint32_t references;
	Spaces valid;
	// The GPU whose present hold writes it. Later kernels of that hold may read it already.
	int making_on;
	bool is_spoiled; // that kernel has failed; the hold's thread writes this without the mutex
	int nice; // of the thread that pushed it, or what it was made of
	Datablock *next_free;

	size_t bytes() const;
	std::byte *host_address() const;
	void *address(int space) const;
	// The copy that brings it from one space to another.
	lgpu_piece piece(int to, int from) const;
};

struct Pool {
	enum class Kind { input, output, interior };

	Template shape;
	Kind kind = Kind::interior;
	unsigned int size = 0;
	bool has_host = false, has_device = false;
	bool is_read_only = false; // another process may be reading its blocks
	// Who waits for a free block, until the graph is terminated: a ptask, or the program.
	Node *maker = nullptr;
	Signal *freed = nullptr;

	Store *store = nullptr;
	Datablock *first_free = nullptr, *last_free = nullptr;

	// A block with one reference, valid nowhere. There must be a free one.
	Datablock *take();
	void put(Datablock *block);
};

// One buffer on the host and one on each GPU, cut into the blocks of several pools.
class Store {
public:
	using Buffer = std::unique_ptr<lgpu_buffer, decltype(&lgpu_shared_destroy)>;

	// @planned have all fields above Pool::store set. @flags are lgpu_shared_create()'s.
	Store(lgpu_domain *domain, std::list<Pool> planned, uint64_t on_gpus,
	      unsigned int flags = 0);
	// Of the memory of another process's store, which has the same pools.
	Store(std::list<Pool> planned, uint64_t on_gpus, Buffer host_memory, Buffer device_memory);

	std::list<Pool> pools;
	std::vector<Datablock> blocks;
	const uint64_t gpus;
	Buffer on_device{ nullptr, lgpu_shared_destroy }, on_host{ nullptr, lgpu_shared_destroy };
	std::byte *host_base = nullptr;
	bool is_mapped_twice = false; // another process knows its blocks by their offsets
	size_t blocks_in_use = 0;
	bool is_retired = false; // it is freed once no block is in use

private:
	Store(std::list<Pool> planned, uint64_t on_gpus);
	void add_block(Pool &pool);

	size_t device_bytes = 0, host_bytes = 0;
};

inline bool can_trade_memory(const Pool &a, const Pool &b)
{
	return a.store == b.store && !a.store->is_mapped_twice;
}

inline size_t Datablock::bytes() const
{
	return count * pool->shape.stride;
}

inline std::byte *Datablock::host_address() const
{
	return pool->store->host_base + host_offset;
}

} // namespace ptask::detail
