// SPDX-License-Identifier: MIT
#include "named/link.hpp"

#include <algorithm>
#include <csignal>

namespace ptask::detail::named {

// Signals are for the program's own threads.
void Link::begin_thread(const char *name)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, nullptr);
	pthread_setname_np(pthread_self(), name);
}

void Link::adopt(Pool &shared, bool is_reader)
{
	away.assign(shared.size, is_reader);
	pool = &shared;
	while (is_reader && pool->first_free)
		pool->take();
}

uint32_t Link::index_of(const Datablock &block) const
{
	return static_cast<uint32_t>(&block - pool->store->blocks.data());
}

Message Link::lend(Datablock &block)
{
	away[index_of(block)] = true;
	return { .kind = Message::Kind::block,
		 .index = index_of(block),
		 .count = block.count,
		 .gpus = block.valid.gpus & gpus,
		 .on_host = block.valid.on_host };
}

bool Link::take_back(const Message &free)
{
	if (free.index >= away.size() || !away[free.index])
		return false;
	away[free.index] = false;
	release(core, &pool->store->blocks[free.index]);
	return true;
}

Datablock *Link::borrow(const Message &block)
{
	const uint64_t most = pool->shape.extent.points();

	if (block.index >= away.size() || !away[block.index] || block.gpus & ~gpus ||
	    (!block.gpus && !block.on_host) ||
	    (pool->shape.is_variable() ? block.count > most : block.count != most))
		return nullptr;
	Datablock &own = pool->store->blocks[block.index];

	away[block.index] = false;
	own.count = block.count;
	own.valid = { block.gpus, block.on_host != 0 };
	own.nice = std::clamp(block.nice, -20, 19);
	return &own;
}

void Link::give_back(Lock &lock)
{
	const uint32_t index = index_of(*pool->take());

	away[index] = true;
	const Unlocked unlocked(lock);
	wire.send({ .kind = Message::Kind::free, .index = index });
}

void Link::write_off()
{
	for (uint32_t index = 0; index < away.size(); index++)
		take_back({ .kind = Message::Kind::free, .index = index });
}

Error Link::broken(Wire::Event event, const char *other_end) const
{
	const std::string subject = std::string("the ") + other_end + " of " + title;

	if (event == Wire::Event::gone)
		return { ECONNRESET, subject + " has died" };
	if (event == Wire::Event::silence)
		return { ETIMEDOUT, subject + " does not answer" };
	return { EPROTO, subject + " is not understood: it may run another version of PTask" };
}

} // namespace ptask::detail::named
