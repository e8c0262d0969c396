// SPDX-License-Identifier: MIT
#include "named/owner.hpp"

#include <algorithm>

#include "errors.hpp"

namespace ptask::detail::named {

Owner::Owner(Pipe &named, std::list<Pool> &planned, std::list<Store> &stores)
	: Link(*named.flow->core, named.params.name), pipe(named), flow(*named.flow),
	  is_input(!named.from), listener(listen_as(core.domain.get(), named.params.name))
{
	const auto found = std::ranges::find_if(
		planned, [&](const Pool &other) { return &other == pipe.pool; });
	std::list<Pool> own;

	if (is_input) {
		// The pool alone holds the peer back, so the receiver never waits, and sees a
		// death.
		pipe.params.capacity = pipe.pool->size;
		pipe.ring.resize(pipe.params.capacity + 1);
		pipe.pool->has_device &= !pipe.to->reads_on_host();
	}
	if (found == planned.end())
		return; // another named channel of that port has moved it
	own.splice(own.end(), planned, found);
	stores.emplace_back(core.domain.get(), std::move(own),
			    pipe.pool->has_device ? flow.gpus : 0, LGPU_BUFFER_EXPORTABLE);
}

void Owner::start()
{
	adopt(*pipe.pool, is_input);
	kept.reserve(pool->size);
	receiver = std::thread(&Owner::receive, this);
}

Owner::~Owner()
{
	wire.interrupt();
	for (std::thread *thread : { &receiver, &sender }) // the first starts the second
		if (thread->joinable())
			thread->join();
	const Lock lock(core.mutex);

	write_off();
	for (Datablock *block : kept)
		release(core, block);
}

void Owner::answer_knock()
{
	Descriptor caller = accept_member(core.domain.get(), listener);
	const bool has_had_one = stage == Stage::parted;

	if (!caller)
		return;
	if (stage != Stage::alone) {
		named::send(caller.get(),
			    { .kind = Message::Kind::end, .error = has_had_one ? EPIPE : EBUSY },
			    has_had_one ? "its peer has come and gone" : "it has a peer already");
		return;
	}
	wire.attach(std::move(caller));
	wire.send({ .kind = Message::Kind::welcome,
		    .index = pool->size,
		    .gpus = pool->store->gpus,
		    .is_input = is_input,
		    .is_read_only = !is_input && pipe.from->pipes.size() > 1,
		    .takes_nice = flow.params.proxy_from_push,
		    .shape = pool->shape });
	stage = Stage::welcomed;
}

bool Owner::shake_hands(const Message &message)
{
	const Store &store = *pool->store;

	if (stage == Stage::welcomed && message.kind == Message::Kind::hello) {
		gpus = message.gpus & store.gpus;
		stage = Stage::supplied;
		return !lgpu_shared_send(store.on_host.get(), wire.fd()) &&
		       (!gpus || !lgpu_shared_send(store.on_device.get(), wire.fd()));
	}
	if (stage != Stage::supplied || message.kind != Message::Kind::ready)
		return false;
	try {
		sender = std::thread(&Owner::send, this);
	} catch (const std::system_error &) {
		return false;
	}
	stage = Stage::linked;
	return true;
}

// The peer has no more to say. Without a @cause it has said so.
void Owner::part(const Error *cause)
{
	if (cause && !pipe.is_peer_done)
		fail(flow, *cause);
	if (is_input) {
		end(pipe);
	} else {
		abandon(pipe);
		write_off();
	}
	pipe.is_peer_done = true;
	stage = Stage::parted;
}

bool Owner::hear(const Message &message)
{
	if (message.kind == Message::Kind::end) {
		part(nullptr);
		return true;
	}
	if (!is_input && message.kind == Message::Kind::keep && message.index < away.size() &&
	    away[message.index]) {
		away[message.index] = false;
		kept.push_back(&pool->store->blocks[message.index]);
		return true;
	}
	if (!is_input)
		return message.kind == Message::Kind::free && take_back(message);
	Datablock *block = message.kind == Message::Kind::block ? borrow(message) : nullptr;

	if (block && pipe.has_ended)
		release(core, block);
	else if (block)
		append(pipe, block);
	return block;
}

// A caller that goes before it is ready leaves the channel as it was.
void Owner::receive()
{
	begin_thread("ptask-receive");
	for (Message message{};;) {
		const Wire::Event event = wire.receive(message, listener.get());

		if (event == Wire::Event::alarm)
			return;
		if (event == Wire::Event::knock) {
			answer_knock();
		} else if (stage == Stage::linked) {
			const Lock lock(core.mutex);

			if (event != Wire::Event::message || !hear(message)) {
				const Error cause = broken(event, "peer");

				part(&cause);
			}
			settle_and_dispatch(core);
		} else if (event != Wire::Event::message || !shake_hands(message)) {
			wire.detach();
			stage = Stage::alone;
		}
		if (stage == Stage::parted && sender.joinable()) {
			wire.shut();
			sender.join();
			wire.detach();
		}
	}
}

// Why the channel has ended, if it has. A code of 0 is the end of a stream.
std::optional<Error> Owner::ending() const
{
	if (flow.phase == Flow::Phase::terminated)
		return Error(ECANCELED, "graph " + flow.params.name + " has been terminated");
	if (is_input ? !pipe.has_ended && !pipe.is_abandoned && !core.is_over :
		       pipe.staged || (!core.is_over && (pipe.size || !pipe.has_ended)))
		return std::nullopt;
	if (flow.failure)
		return flow.failure;
	return Error(is_input ? EPIPE : 0, "graph " + flow.params.name + " takes no more");
}

void Owner::forward(Lock &lock)
{
	Datablock &block = *take_first(pipe);

	settle_and_dispatch(core);
	try {
		if (!(block.valid.gpus & gpus))
			bring_to_host(core, block, lock);
	} catch (const Error &error) {
		fail(flow, Error(error.code(), title + ": " + error.what()));
		abandon(pipe);
		end(pipe);
	}
	if (pipe.is_abandoned) {
		release(core, &block);
		settle_and_dispatch(core);
		return;
	}
	const Message message = lend(block);
	const Unlocked unlocked(lock);

	wire.send(message);
}

// A send that fails is left to the receiver, which learns why.
void Owner::send()
{
	begin_thread("ptask-send");
	Lock lock(core.mutex);

	while (!pipe.is_peer_done) {
		if (const std::optional<Error> cause = ending()) {
			{
				const Unlocked unlocked(lock);

				wire.send({ .kind = Message::Kind::end, .error = cause->code() },
					  cause->what());
			}
			pipe.is_peer_done = true;
			pipe.changed.notify();
		} else if (is_input && pool->first_free) {
			give_back(lock);
		} else if (!is_input && pipe.staged) {
			forward(lock);
		} else {
			pipe.changed.wait(lock, LGPU_FOREVER);
		}
	}
}

} // namespace ptask::detail::named
