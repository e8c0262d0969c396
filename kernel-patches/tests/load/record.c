// SPDX-License-Identifier: GPL-2.0-only
/* record TRACE PROGRAM [ARGUMENT...] saves the kernel's events while that program runs. */
#include <litmus/events.h>
#include <sys/ioctl.h>

#include "calls.h"
#include "recorder.h"
#include "system.h"

/* The device gives 0 once it is empty and no longer enabled. */
static void copy_events(int device, int file)
{
	static struct litmus_event events[1 << 14];
	ssize_t size;

	EXPECT_EQ(set_policy(0, SCHED_FIFO, 2), 0);
	while ((size = read(device, events, sizeof(events))) > 0) {
		EXPECT_EQ(write(file, events, size), size);
		/* A reader that woke for each event would fill the trace with its own effects. */
		if ((size_t)size < sizeof(events))
			usleep(50000);
	}
	EXPECT_EQ(size, 0);
}

int main(int argc, char **argv)
{
	pid_t reader, program;

	if (argc < 3)
		FAIL("usage: record TRACE PROGRAM [ARGUMENT...]");

	int file = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	if (file < 0)
		FAIL("cannot write %s: %s", argv[1], strerror(errno));

	struct recorder recorder = start_recording("events", LITMUS_EVENTS_ID, LITMUS_EVENTS_ID);

	life_limit_s = 3600;
	CHILD(reader)
		copy_events(recorder.fd, file);
	CHILD(program) {
		close(recorder.fd);
		execvp(argv[2], argv + 2);
		FAIL("cannot run %s: %s", argv[2], strerror(errno));
	}

	int status = reap(program);

	/* The last CPU to have run a task may not have switched away from it yet. */
	for (int cpu = 0; cpu < cpu_count(); cpu++)
		EXPECT_EQ(pin(0, cpu), 0);
	EXPECT_EQ(ioctl(recorder.fd, 1, LITMUS_EVENTS_ID), 0);
	EXPECT_EQ(reap(reader), 0);
	return status < 0 ? 128 - status : status;
}
