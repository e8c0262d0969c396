// SPDX-License-Identifier: MIT
#include "named/wire.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <thread>

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

namespace ptask::detail::named {
namespace {

[[noreturn]] void throw_errno(const char *what)
{
	const int error = errno;

	throw Error(error, std::string(what) + " for a named channel: " + std::strerror(error));
}

// A domain's name and a channel's would not fit together, so the first is hashed, by FNV-1a.
struct Address {
	Address(const lgpu_domain *domain, std::string_view name)
	{
		uint64_t hash = 0xcbf29ce484222325;

		for (const unsigned char byte :
		     std::string_view(lgpu_domain_get_info(domain)->name))
			hash = (hash ^ byte) * 0x100000001b3;
		size = offsetof(sockaddr_un, sun_path) + 1 +
		       std::snprintf(local.sun_path + 1, sizeof(local.sun_path) - 1,
				     "rtgpu.%016" PRIx64 ".%.*s", hash,
				     static_cast<int>(name.size()), name.data());
	}

	const sockaddr *get() const { return reinterpret_cast<const sockaddr *>(&local); }

	sockaddr_un local = { .sun_family = AF_UNIX };
	socklen_t size;
};

int open_socket(int flags)
{
	const int fd = ::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);

	if (fd < 0)
		throw_errno("there is no socket");
	return fd;
}

} // namespace

Descriptor::~Descriptor()
{
	if (fd >= 0)
		close(fd);
}

std::string describe_name(std::string_view name)
{
	return "the named channel \"" + std::string(name) + '"';
}

Descriptor listen_as(const lgpu_domain *domain, std::string_view name)
{
	const Address address(domain, name);
	const int fd = open_socket(SOCK_NONBLOCK);
	Descriptor listener(fd);

	if (!bind(fd, address.get(), address.size) && !listen(fd, SOMAXCONN))
		return listener;
	if (errno == EADDRINUSE)
		throw Error(EEXIST, describe_name(name) + " exists already in the domain " +
					    lgpu_domain_get_info(domain)->name);
	throw_errno("a socket cannot listen");
}

Descriptor accept_member(const lgpu_domain *domain, const Descriptor &listener)
{
	Descriptor caller(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));

	// The caller stays in line, so without a pause its knock would be heard again at once.
	if (!caller && (errno == EMFILE || errno == ENFILE))
		std::this_thread::sleep_for(std::chrono::milliseconds(100));
	return caller && lgpu_domain_admits(domain, caller.get()) ? std::move(caller) :
								    Descriptor();
}

Descriptor connect_to(const lgpu_domain *domain, std::string_view name, uint64_t until_ns)
{
	constexpr timeval patience = { .tv_sec = 10 }; // for an owner that is there, but stopped
	const Address address(domain, name);
	const int fd = open_socket(0);
	Descriptor connection(fd);

	for (const int option : { SO_SNDTIMEO, SO_RCVTIMEO })
		setsockopt(fd, SOL_SOCKET, option, &patience, sizeof(patience));
	while (connect(fd, address.get(), address.size)) {
		if (errno != ECONNREFUSED && errno != EAGAIN && errno != EINTR)
			throw_errno("a socket cannot connect");
		if (lgpu_now_ns() >= until_ns)
			throw Error(ETIMEDOUT,
				    "no graph that runs in the domain " +
					    std::string(lgpu_domain_get_info(domain)->name) +
					    " has " + describe_name(name));
		std::this_thread::sleep_for(std::chrono::milliseconds(5));
	}
	if (!lgpu_domain_admits(domain, fd))
		throw Error(EACCES,
			    describe_name(name) + " is held by a user from outside the domain");
	return connection;
}

bool send(int socket, const Message &message, std::string_view text, int alarm)
{
	iovec parts[] = { { const_cast<Message *>(&message), sizeof(message) },
			  { const_cast<char *>(text.data()),
			    std::min(text.size(), Wire::longest_text) } };
	const msghdr header = { .msg_iov = parts, .msg_iovlen = 2 };
	pollfd watched[] = { { socket, POLLOUT }, { alarm, POLLIN } };

	while (sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
		if (errno != EAGAIN || watched[1].revents) {
			shutdown(socket, SHUT_RDWR); // so that neither end waits for what is lost
			return false;
		}
		poll(watched, 2, -1);
	}
	return true;
}

Wire::Wire() : alarm(eventfd(0, EFD_CLOEXEC))
{
	if (!alarm)
		throw_errno("there is no descriptor");
}

// A child that the other end has forked keeps its socket open, so the process is watched too.
void Wire::attach(Descriptor connected)
{
	ucred other = {};
	socklen_t size = sizeof(other);

	socket = std::move(connected);
	getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &other, &size);
	process = Descriptor(static_cast<int>(syscall(SYS_pidfd_open, other.pid, 0)));
}

void Wire::detach()
{
	socket = Descriptor();
	process = Descriptor();
}

void Wire::shut() const
{
	shutdown(socket.get(), SHUT_RDWR);
}

void Wire::interrupt() const
{
	eventfd_write(alarm.get(), 1);
}

Wire::Event Wire::read(Message &message)
{
	ssize_t size = recv(socket.get(), &packet, sizeof(packet), MSG_DONTWAIT);

	// If the other end has left something unread, that error comes ahead of its last messages.
	if (size < 0 && errno == ECONNRESET)
		size = recv(socket.get(), &packet, sizeof(packet), MSG_DONTWAIT);
	if (size <= 0)
		return Event::gone;
	if (static_cast<size_t>(size) < sizeof(message) ||
	    packet.message.version != Message::this_version)
		return Event::garbled;
	message = packet.message;
	text_size = size - sizeof(message);
	return Event::message;
}

Wire::Event Wire::receive(Message &message, int listener, int timeout_ms)
{
	pollfd watched[] = { { alarm.get(), POLLIN },
			     { socket.get(), POLLIN },
			     { process.get(), POLLIN },
			     { listener, POLLIN } };

	while (poll(watched, std::size(watched), timeout_ms) < 0)
		continue;
	if (watched[0].revents)
		return Event::alarm;
	if (watched[1].revents || watched[2].revents)
		return read(message);
	return watched[3].revents ? Event::knock : Event::silence;
}

} // namespace ptask::detail::named
