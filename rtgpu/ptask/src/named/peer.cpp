// SPDX-License-Identifier: MIT
#include "named/peer.hpp"

#include <cstring>

#include <sys/resource.h>

#include "errors.hpp"

namespace ptask::detail::named {
namespace {

// Whether the pool that @welcome describes is not empty, and fits @bytes. No product can overflow.
bool fits_memory(const Message &welcome, size_t bytes)
{
	const auto [x, y, z] = welcome.shape.extent;

	for (const uint32_t factor : { welcome.index, welcome.shape.stride, x, y, z })
		bytes = factor ? bytes / factor : 0;
	return bytes;
}

// Whether the store's blocks, with their padding, lie where the owner's must.
bool fills_memory(const Store &store)
{
	const size_t bytes = lgpu_shared_size(store.on_host.get());

	return store.host_base &&
	       (!store.on_device || lgpu_shared_size(store.on_device.get()) == bytes) &&
	       bytes % store.blocks.size() == 0 &&
	       store.blocks.back().host_offset == bytes - bytes / store.blocks.size();
}

} // namespace

Peer::Peer(std::shared_ptr<Core> runtime, std::string_view name, bool feeds)
	: Link(*runtime, name), runtime_core(std::move(runtime)), is_input(feeds)
{
}

Message Peer::await_welcome(const PeerParams &params)
{
	constexpr int patience_ms = 10'000;
	Message welcome{};
	const Wire::Event event = wire.receive(welcome, -1, patience_ms);

	if (event == Wire::Event::message && welcome.kind == Message::Kind::end)
		throw Error(welcome.error, title + " cannot be opened: " + wire.text());
	if (event != Wire::Event::message || welcome.kind != Message::Kind::welcome)
		throw broken(event, "owner");
	if (welcome.is_input != is_input)
		refuse(title + (is_input ? " is an output of its graph, and not an input" :
					   " is an input of its graph, and not an output"));
	if (params.shape && *params.shape != welcome.shape)
		refuse(title + " carries " + welcome.shape.describe() + ", and not " +
		       params.shape->describe());
	return welcome;
}

void Peer::map_pool(const Message &welcome)
{
	const auto receive_buffer = [&] {
		lgpu_buffer *buffer = nullptr;
		const int result = lgpu_shared_receive(core.domain.get(), &buffer, gpus, wire.fd());

		if (result == -EPIPE || result == -ECONNRESET)
			throw broken(Wire::Event::gone, "owner");
		if (result)
			throw library_error(result, "the pool of " + title + " cannot be mapped");
		return Store::Buffer(buffer, lgpu_shared_destroy);
	};
	std::list<Pool> planned(1);
	std::list<Store> stores;
	Pool &shared = planned.front();

	shared.shape = welcome.shape;
	shared.kind = is_input ? Pool::Kind::input : Pool::Kind::output;
	shared.size = welcome.index;
	shared.has_host = true;
	shared.has_device = gpus;
	shared.is_read_only = welcome.is_read_only;
	wire.send({ .kind = Message::Kind::hello, .gpus = gpus });
	Store::Buffer on_host = receive_buffer();
	if (!fits_memory(welcome, lgpu_shared_size(on_host.get())))
		throw broken(Wire::Event::garbled, "owner");
	stores.emplace_back(std::move(planned), gpus, std::move(on_host),
			    gpus ? receive_buffer() : Store::Buffer(nullptr, lgpu_shared_destroy));
	if (!fills_memory(stores.front()))
		throw broken(Wire::Event::garbled, "owner");
	delivered.resize(shared.size);

	const Lock lock(core.mutex);

	adopt(shared, !is_input);
	shared.freed = &changed;
	core.stores.splice(core.stores.end(), stores);
}

void Peer::open(std::string_view name, const PeerParams &params)
{
	check_name(name, "a named channel");
	wire.attach(connect_to(core.domain.get(), name, deadline_of(params.wait)));
	const Message welcome = await_welcome(params);

	takes_nice = welcome.takes_nice;
	for (const int gpu : core.params.gpus)
		gpus |= params.host_only ? 0 : welcome.gpus & bit(gpu);
	{
		const std::lock_guard setting_up(core.set_up);

		core.start_readers(gpus);
	}
	map_pool(welcome);

	is_linked = true;
	wire.send({ .kind = Message::Kind::ready });
	receiver = std::thread(&Peer::receive, this);
	if (!is_input)
		sender = std::thread(&Peer::return_blocks, this);
}

// The threads have ended, and no send waits. What the program still has, the owner must not reuse.
void Peer::leave()
{
	for (; pulls < arrivals; pulls++)
		release(core, delivered[pulls % delivered.size()]);
	for (const Datablock &block : pool->store->blocks)
		if (!is_input && block.references && !is_away(block))
			wire.send({ .kind = Message::Kind::keep, .index = index_of(block) });
	wire.send({ .kind = Message::Kind::end });
	write_off();
	pool->freed = nullptr;
	pool->is_read_only |= is_input; // the graph may still be reading what was pushed
	pool->store->is_retired = core.has_unused_store = true;
}

Peer::~Peer()
{
	Lock lock(core.mutex);

	is_linked = false;
	changed.notify();
	lock.unlock();
	wire.interrupt();
	for (std::thread *thread : { &receiver, &sender })
		if (thread->joinable())
			thread->join();
	lock.lock();
	if (pool)
		leave();
	core.reap(lock);
}

bool Peer::hear(const Message &message)
{
	if (message.kind == Message::Kind::end) {
		ending = ending.value_or(Error(message.error, title + ": " + wire.text()));
		return true;
	}
	if (is_input)
		return message.kind == Message::Kind::free && take_back(message);
	Datablock *block = message.kind == Message::Kind::block ? borrow(message) : nullptr;

	if (block)
		delivered[arrivals++ % delivered.size()] = block;
	return block;
}

void Peer::receive()
{
	begin_thread("ptask-receive");
	for (Message message{};;) {
		const Wire::Event event = wire.receive(message);
		const Lock lock(core.mutex);

		if (event == Wire::Event::alarm)
			return;
		if (event != Wire::Event::message || !hear(message))
			ending = ending.value_or(broken(event, "owner"));
		changed.notify();
		if (ending)
			return;
	}
}

// A worker may drop a block's last reference, and makes no system call for that.
void Peer::return_blocks()
{
	begin_thread("ptask-send");
	Lock lock(core.mutex);

	while (is_linked) {
		if (pool->first_free)
			give_back(lock);
		else
			changed.wait(lock, LGPU_FOREVER);
	}
}

void Peer::check_direction(bool must_feed) const
{
	if (must_feed != is_input)
		refuse(title + (must_feed ? " is an output: it can only be pulled" :
					    " is an input: it cannot be pulled"));
}

void Peer::check_open() const
{
	if (ending)
		throw Error(*ending);
}

void Peer::await(Lock &lock, uint64_t until_ns, const char *what)
{
	if (!changed.wait(lock, until_ns, core.spin_ns))
		throw Error(ETIMEDOUT, std::string("the wait for ") + what + " of " + title +
					       " has timed out");
}

Block Peer::allocate(uint64_t until_ns)
{
	check_direction(true);
	Lock lock(core.mutex);

	for (check_open(); !pool->first_free; check_open())
		await(lock, until_ns, "a free datablock");
	Datablock *block = pool->take();

	block->valid = Spaces::only(host);
	return Handles::block(runtime_core, block);
}

// False unless the block is of the pool, and not with the owner from an earlier push.
bool Peer::send(const Block &block)
{
	const int nice = takes_nice ? getpriority(PRIO_PROCESS, 0) : 0;
	const std::lock_guard in_order(sending);
	Datablock &own = *Handles::of(block);
	Lock lock(core.mutex);

	check_open();
	if (own.pool != pool || is_away(own))
		return false;
	own.references++;
	Message message = lend(own);

	lock.unlock();
	message.nice = nice;
	if (wire.send(message))
		return true;
	// The owner has gone, and the receiver is about to learn why.
	for (lock.lock();; changed.wait(lock, LGPU_FOREVER))
		check_open();
}

bool Peer::copy_on_gpu(const Block &from, const Block &to)
{
	Want want = { .block = Handles::of(from), .into = Handles::of(to) };
	Lock lock(core.mutex);

	if (Handles::core(from) != runtime_core || !(want.block->valid.gpus & gpus))
		return false;
	const int gpu = std::countr_zero(want.block->valid.gpus & gpus);

	fulfil(core, *core.lanes[gpu].out, want, lock);
	want.into->valid = Spaces::only(gpu);
	return true;
}

void Peer::push(const Block &block, uint64_t until_ns)
{
	check_direction(true);
	if (block.shape() != pool->shape)
		refuse(title + " takes " + pool->shape.describe() + ", and the datablock has " +
		       block.shape().describe());
	if (send(block))
		return;
	const Block copy = allocate(until_ns);
	Datablock &own = *Handles::of(copy);

	own.count = block.count();
	if (own.count && !copy_on_gpu(block, copy))
		std::memcpy(own.host_address(), block.read().data(), own.bytes());
	send(copy);
}

void Peer::push_bytes(std::span<const std::byte> bytes, uint64_t until_ns)
{
	check_direction(true);
	if (!fits(pool->shape, bytes.size()))
		refuse(title + " takes " + pool->shape.describe() + ", and not " +
		       std::to_string(bytes.size()) + " bytes");
	const Block block = allocate(until_ns);
	Datablock &own = *Handles::of(block);

	own.count = bytes.size() / pool->shape.stride;
	if (!bytes.empty())
		std::memcpy(own.host_address(), bytes.data(), bytes.size());
	send(block);
}

void Peer::close()
{
	check_direction(true);
	const std::lock_guard in_order(sending);
	Lock lock(core.mutex);

	if (ending)
		return;
	ending = Error(EPIPE, title + " has been closed");
	changed.notify();
	lock.unlock();
	wire.send({ .kind = Message::Kind::end });
}

Block Peer::pull(uint64_t until_ns)
{
	check_direction(false);
	Lock lock(core.mutex);

	while (pulls == arrivals) {
		if (ending && !ending->code())
			return {};
		check_open();
		await(lock, until_ns, "a datablock");
	}
	return Handles::block(runtime_core, delivered[pulls++ % delivered.size()]);
}

} // namespace ptask::detail::named
