// SPDX-License-Identifier: GPL-2.0-only
#include "recorder.h"

#include <sys/ioctl.h>

#include "system.h"

struct recorder start_recording(const char *name, int first_id, int last_id)
{
	char path[64];

	snprintf(path, sizeof(path), "/dev/litmus/%s", name);

	int fd = open(path, O_RDWR);

	EXPECT(fd >= 0);
	for (int id = first_id; id <= last_id; id++)
		EXPECT_EQ(ioctl(fd, 0, id), 0);
	return (struct recorder){ fd, first_id, last_id };
}

int stop_recording(struct recorder recorder, void *records, size_t record_size, int capacity)
{
	size_t size = 0;
	ssize_t got;

	for (int id = recorder.first_id; id <= recorder.last_id; id++)
		EXPECT_EQ(ioctl(recorder.fd, 1, id), 0);
	do {
		EXPECT(size + 4096 <= capacity * record_size);
		got = read(recorder.fd, (char *)records + size, 4096);
		EXPECT(got >= 0);
		EXPECT_EQ(got % record_size, 0);
		size += got;
	} while (got);
	close(recorder.fd);
	return size / record_size;
}
