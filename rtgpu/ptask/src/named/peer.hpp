// SPDX-License-Identifier: MIT
// What stands behind a NamedChannel.
#pragma once

#include "named/link.hpp"
#include "ptask/named_channel.hpp"

namespace ptask::detail::named {

class Peer : Link {
public:
	Peer(std::shared_ptr<Core> runtime, std::string_view name, bool feeds);
	Peer(const Peer &) = delete;
	~Peer();

	void open(std::string_view name, const PeerParams &params);
	const Pool &own_pool() const { return *pool; }

	Block allocate(uint64_t until_ns);
	void push(const Block &block, uint64_t until_ns);
	void push_bytes(std::span<const std::byte> bytes, uint64_t until_ns);
	void close();
	Block pull(uint64_t until_ns);

private:
	Message await_welcome(const PeerParams &params);
	void map_pool(const Message &welcome);
	void leave();
	void receive();
	bool hear(const Message &message);
	void return_blocks();

	void check_direction(bool must_feed) const;
	void check_open() const;
	void await(Lock &lock, uint64_t until_ns, const char *what);
	bool copy_on_gpu(const Block &from, const Block &to);
	bool send(const Block &block);

	const std::shared_ptr<Core> runtime_core;
	const bool is_input;
	bool takes_nice = false;
	std::mutex
		sending; // held from a push's last check until it has gone, so no end overtakes it

	// Under the runtime's mutex.
	Signal changed;
	std::vector<Datablock *> delivered; // a ring
	uint64_t arrivals = 0, pulls = 0;
	std::optional<Error> ending; // a code of 0 is the end of a stream
	bool is_linked = false;
};

} // namespace ptask::detail::named
