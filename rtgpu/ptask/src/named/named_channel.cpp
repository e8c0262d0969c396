// SPDX-License-Identifier: MIT
#include "errors.hpp"
#include "named/peer.hpp"

namespace ptask {

using namespace detail;

namespace {

std::unique_ptr<named::Peer> open_peer(const Runtime &runtime, std::string_view name, bool feeds,
				       const PeerParams &params)
{
	auto peer = std::make_unique<named::Peer>(Handles::core(runtime), name, feeds);

	peer->open(name, params);
	return peer;
}

named::Peer &checked(const std::unique_ptr<named::Peer> &peer)
{
	if (!peer)
		refuse("the named channel has been moved from");
	return *peer;
}

} // namespace

NamedChannel NamedChannel::input(const Runtime &runtime, std::string_view name,
				 const PeerParams &params)
{
	return NamedChannel(open_peer(runtime, name, true, params));
}

NamedChannel NamedChannel::output(const Runtime &runtime, std::string_view name,
				  const PeerParams &params)
{
	return NamedChannel(open_peer(runtime, name, false, params));
}

NamedChannel::NamedChannel(std::unique_ptr<named::Peer> opened) : peer(std::move(opened)) {}

NamedChannel::NamedChannel(NamedChannel &&other) noexcept = default;
NamedChannel &NamedChannel::operator=(NamedChannel &&other) noexcept = default;
NamedChannel::~NamedChannel() = default;

Block NamedChannel::allocate(Timeout timeout)
{
	return checked(peer).allocate(deadline_of(timeout));
}

void NamedChannel::push(Block &&block, Timeout timeout)
{
	push(block, timeout);
	block = {};
}

void NamedChannel::push(const Block &block, Timeout timeout)
{
	checked(peer).push(block, deadline_of(timeout));
}

void NamedChannel::push_bytes(std::span<const std::byte> bytes, Timeout timeout)
{
	checked(peer).push_bytes(bytes, deadline_of(timeout));
}

void NamedChannel::close()
{
	checked(peer).close();
}

Block NamedChannel::pull(Timeout timeout)
{
	return checked(peer).pull(deadline_of(timeout));
}

const Template &NamedChannel::shape() const
{
	return checked(peer).own_pool().shape;
}

unsigned int NamedChannel::pool_size() const
{
	return checked(peer).own_pool().size;
}

} // namespace ptask
