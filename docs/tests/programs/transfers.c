// SPDX-License-Identifier: MIT
/* Readings must reach a mapped buffer, from its task and from another process. */
#include <assert.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <litmus_gpu_io.h>

static const char readings[4096] = "96 sensors";
static const size_t size = sizeof(readings);

static lgpu_task *start(void)
{
	lgpu_task *task;

	assert(!lgpu_task_start(&task, &(struct lgpu_task_params){ .period_ns = 1000000 }));
	return task;
}

static void expect_readings(lgpu_task *task, const lgpu_buffer *samples)
{
	char found[sizeof(readings)];

	assert(!lgpu_copy_out(task, found, samples, size) && !memcmp(found, readings, size));
	assert(!lgpu_task_stop(task));
}

static void copy(void)
{
	lgpu_task *task = start();
	lgpu_buffer *samples;

#include "transfers/transfers.c"

	assert(lgpu_buffer_get_method(samples, LGPU_IN, size) == LGPU_METHOD_IORW);
	assert(lgpu_buffer_get_method(samples, LGPU_OUT, size) == LGPU_METHOD_DMA);
	expect_readings(task, samples);
}

static void share(int socket)
{
	lgpu_task *task = start();
	lgpu_buffer *samples;
	int status;

	assert(!lgpu_buffer_create(task, &samples, size, LGPU_BUFFER_MAPPED));
#include "transfers/sharing-a-buffer-with-another-process.c"

	close(socket);
	assert(wait(&status) > 0 && status == 0);
	assert(!lgpu_job_wait(task) && !lgpu_token_acquire(task));
	expect_readings(task, samples);
}

static void drive(int socket)
{
#include "transfers/sharing-a-buffer-with-another-process-2.c"
}

int main(void)
{
	int ends[2];

	assert(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	if (!fork()) {
		close(ends[0]);
		drive(ends[1]);
		return 0;
	}
	share(ends[0]);
	copy();
	return 0;
}
