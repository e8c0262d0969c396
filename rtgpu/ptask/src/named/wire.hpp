// SPDX-License-Identifier: MIT
// A named channel's socket, and what is said over it.
//
//   owner: welcome, or a refusal     peer: hello     owner: the pool's buffers     peer: ready
//
// Then the writer sends `block` and the reader answers `free`, until either sends `end`.
#pragma once

#include <string_view>
#include <utility>

#include <litmus_gpu_shared.h>

#include "ptask/block.hpp"

namespace ptask::detail::named {

class Descriptor {
public:
	explicit Descriptor(int opened = -1) : fd(opened) {}
	Descriptor(Descriptor &&other) noexcept : fd(std::exchange(other.fd, -1)) {}
	~Descriptor();

	Descriptor &operator=(Descriptor other) noexcept
	{
		std::swap(fd, other.fd);
		return *this;
	}

	int get() const { return fd; }
	explicit operator bool() const { return fd >= 0; }

private:
	int fd;
};

struct Message {
	// It changes with this structure, and with how a Store lays its blocks out.
	static constexpr uint32_t this_version = 0x31'4e'54'50; // "PTN1"

	enum class Kind : uint32_t { welcome, hello, ready, block, free, keep, end };

	Kind kind;
	uint32_t version = this_version;
	uint32_t index = 0; // of a block in the pool; welcome: how many there are
	int32_t nice = 0;
	uint64_t count = 0; // of a block's elements
	uint64_t gpus = 0; // that have the block; welcome: that have the pool; hello: that it maps
	uint8_t on_host = 0;
	// Of a welcome.
	uint8_t is_input = 0, is_read_only = 0, takes_nice = 0;
	Template shape;
	int32_t error = 0; // of an end; 0 after the last block of a stream
};

// `the named channel "frames"`
std::string describe_name(std::string_view name);

// Names are abstract socket addresses: no file is left behind, and none can be planted.
Descriptor listen_as(const lgpu_domain *domain, std::string_view name);
// None if the caller has gone, or may not join the domain.
Descriptor accept_member(const lgpu_domain *domain, const Descriptor &listener);
Descriptor connect_to(const lgpu_domain *domain, std::string_view name, uint64_t until_ns);

// Waits for room until @alarm rings. A failure ends the connection.
bool send(int socket, const Message &message, std::string_view text = {}, int alarm = -1);

// One thread receives, and any may send.
class Wire {
public:
	enum class Event { message, gone, garbled, knock, silence, alarm };

	Wire();
	void attach(Descriptor connected);
	void detach();
	int fd() const { return socket.get(); }

	bool send(const Message &message, std::string_view text = {}) const
	{
		return named::send(socket.get(), message, text, alarm.get());
	}

	// A knock is a connection that waits at @listener. `gone` follows all that had been sent.
	Event receive(Message &message, int listener = -1, int timeout_ms = -1);
	// Of the latest message.
	std::string text() const { return { packet.text, text_size }; }
	// Fails the sends that wait, and all later ones.
	void shut() const;
	// From now on no call waits.
	void interrupt() const;

	static constexpr size_t longest_text = 1024;

private:
	Event read(Message &message);

	Descriptor socket, process, alarm;
	struct {
		Message message;
		char text[longest_text];
	} packet{};
	size_t text_size = 0;
};

} // namespace ptask::detail::named
