// SPDX-License-Identifier: MIT
// Another program's end of a channel that has a ChannelParams::name. See docs/ptask-processes.md.
#pragma once

#include "ptask.hpp"

namespace ptask {

namespace detail::named {
class Peer;
}

struct PeerParams {
	Timeout wait = std::chrono::seconds(10); // for the graph to run
	std::optional<Template> shape; // if given, the channel's must match it
	bool host_only = false; // datablocks come and go in host memory, and no GPU is opened
};

// The calls are those of Channel, and any thread may make them. They throw ECONNRESET once the
// graph's program has died, and a pull first gives all that had been delivered.
class NamedChannel {
public:
	// To feed the graph. They throw EBUSY if the channel has a peer, and EPIPE if it has had
	// one.
	static NamedChannel input(const Runtime &runtime, std::string_view name,
				  const PeerParams &params = {});
	// To drain it.
	static NamedChannel output(const Runtime &runtime, std::string_view name,
				   const PeerParams &params = {});

	NamedChannel(NamedChannel &&other) noexcept;
	NamedChannel &operator=(NamedChannel &&other) noexcept;
	// Closes an input. An output drops what is still to come. Datablocks stay valid.
	~NamedChannel();

	Block allocate(Timeout timeout = forever);
	// One of allocate()'s goes as it is. Any other is copied into one, on its GPU if it has
	// one.
	void push(Block &&block, Timeout timeout = forever);
	void push(const Block &block, Timeout timeout = forever);
	void push_bytes(std::span<const std::byte> bytes, Timeout timeout = forever);

	template <typename Range>
	void push_copy(const Range &elements, Timeout timeout = forever)
	{
		push_bytes(std::as_bytes(std::span(elements)), timeout);
	}

	void close();
	// The graph's own datablock. The runtime's graphs take it without a copy.
	Block pull(Timeout timeout = forever);

	const Template &shape() const;
	unsigned int pool_size() const;

private:
	explicit NamedChannel(std::unique_ptr<detail::named::Peer> opened);

	std::unique_ptr<detail::named::Peer> peer;
};

} // namespace ptask
