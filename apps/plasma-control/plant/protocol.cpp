// SPDX-License-Identifier: MIT
#include "plant/protocol.h"

#include <cerrno>

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace rtgpu::plasma {
namespace {

// @move is given the bytes that are done, and returns how many more it did.
template <typename Move>
bool move_all(size_t size, Move move)
{
	for (size_t done = 0; done < size;) {
		const ssize_t bytes = TEMP_FAILURE_RETRY(move(done));

		if (bytes <= 0)
			return false;
		done += bytes;
	}
	return true;
}

} // namespace

bool send_all(int socket, const void *data, size_t size)
{
	return move_all(size, [=](size_t done) {
		return send(socket, static_cast<const char *>(data) + done, size - done,
			    MSG_NOSIGNAL);
	});
}

bool receive_all(int socket, void *data, size_t size)
{
	return move_all(size, [=](size_t done) {
		return recv(socket, static_cast<char *>(data) + done, size - done, 0);
	});
}

bool has_news(int socket, int timeout_ms)
{
	pollfd watch = { socket, POLLIN };

	return poll(&watch, 1, timeout_ms) > 0;
}

} // namespace rtgpu::plasma
