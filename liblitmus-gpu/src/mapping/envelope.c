// SPDX-License-Identifier: MIT
#include "mapping/envelope.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct envelope {
	struct msghdr header;
	struct iovec part;
	/* With room for the credentials that a receiver may have asked for. */
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int)) +
					      CMSG_SPACE(sizeof(struct ucred))];
};

static struct msghdr *address(struct envelope *envelope, void *message, size_t size)
{
	*envelope = (struct envelope){ .part = { message, size } };
	envelope->header = (struct msghdr){ .msg_iov = &envelope->part,
					    .msg_iovlen = 1,
					    .msg_control = envelope->control,
					    .msg_controllen = sizeof(envelope->control) };
	return &envelope->header;
}

int envelope_send(int socket, const void *message, size_t size, int fd)
{
	struct envelope envelope;
	struct msghdr *header = address(&envelope, (void *)message, size);
	struct cmsghdr *rights = CMSG_FIRSTHDR(header);

	header->msg_controllen = CMSG_SPACE(sizeof(fd));
	*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fd)),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
	if (TEMP_FAILURE_RETRY(sendmsg(socket, header, MSG_NOSIGNAL)) != (ssize_t)size)
		return fail_errno("cannot send the buffer");
	return 0;
}

int envelope_receive(int socket, void *message, size_t size)
{
	struct envelope envelope;
	struct msghdr *header = address(&envelope, message, size);
	ssize_t bytes = TEMP_FAILURE_RETRY(recvmsg(socket, header, MSG_CMSG_CLOEXEC));
	int fd = -1;

	if (bytes < 0)
		return fail_errno("cannot receive a buffer");
	for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part; part = CMSG_NXTHDR(header, part)) {
		size_t count = (part->cmsg_len - CMSG_LEN(0)) / sizeof(fd);

		while (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS && count--) {
			if (fd >= 0)
				close(fd);
			memcpy(&fd, CMSG_DATA(part) + count * sizeof(fd), sizeof(fd));
		}
	}
	if (!bytes && fd < 0)
		return fail(EPIPE, "the socket was closed before a buffer came");
	if (fd >= 0 && bytes == (ssize_t)size)
		return fd;
	if (fd >= 0)
		close(fd);
	return -EPROTO;
}
