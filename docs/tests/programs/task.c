// SPDX-License-Identifier: MIT
/* The library's first task. Each job must bring its frame back inverted. */
#include <assert.h>
#include <string.h>

#include <litmus_gpu.h>

#define JOBS 3

static const size_t size = 1 << 16;
static int jobs;

static void invert_on_host(unsigned char *pixels, size_t count)
{
	for (size_t i = 0; i < count; i++)
		pixels[i] = (unsigned char)~pixels[i];
}

#ifdef __CUDACC__
static lgpu_kernel_fn launch_kernels;
#else
static int launch_kernels(const struct lgpu_launch *on, void *frame)
{
	invert_on_host(lgpu_buffer_address(frame, on->gpu), size);
	return 0;
}
#endif

static int check_and_wait(lgpu_task *task, unsigned char *pixels)
{
	for (size_t i = 0; jobs && i < size; i++)
		assert(pixels[i] == 255 - jobs);
	if (jobs == JOBS)
		return LGPU_STOP;
	memset(pixels, ++jobs, size);
	return lgpu_job_wait(task);
}

int main(void)
{
#define lgpu_job_wait(task) check_and_wait(task, (unsigned char *)pixels)
#include "library/a-task.c"

	assert(jobs == JOBS && !*lgpu_last_error());
	return 0;
}
