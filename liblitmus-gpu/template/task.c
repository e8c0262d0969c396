// SPDX-License-Identifier: MIT
/*
 * A periodic GPU task to copy and begin from. Each job sends a frame to the GPU, works on it there,
 * and fetches the result. Run it alone, or as the `command` of a task set.
 */
#include <stdio.h>
#include <stdlib.h>

#include <litmus_gpu.h>

#define FRAME_BYTES ((size_t)640 * 480)
#define JOBS 20

static int check(int result)
{
	if (result < 0) {
		fprintf(stderr, "task: %s\n", lgpu_last_error());
		exit(EXIT_FAILURE);
	}
	return result;
}

/*
 * Called under the execution engine's lock. On a card, launch your kernels here, as in
 *
 *	invert<<<blocks, threads, 0, (cudaStream_t)on->stream>>>(pixels, FRAME_BYTES);
 *
 * On the emulated device, compute the same on the CPU.
 */
static int launch_kernels(const struct lgpu_launch *on, void *frame)
{
	unsigned char *pixels = lgpu_buffer_address(frame, on->gpu);

	if (on->device == LGPU_DEVICE_EMULATED)
		for (size_t i = 0; i < FRAME_BYTES; i++)
			pixels[i] = (unsigned char)~pixels[i];
	return 0;
}

int main(void)
{
	struct lgpu_task_params params = { .name = "camera", .period_ns = 50000000 };
	struct lgpu_task_info info;
	lgpu_buffer *frame;
	lgpu_task *task;
	void *pixels;
	int jobs = 0;

	check(lgpu_task_start(&task, &params));
	check(lgpu_buffer_create(task, &frame, FRAME_BYTES, 0));
	check(lgpu_host_alloc(task, &pixels, FRAME_BYTES));
	check(lgpu_task_warm_up(task, launch_kernels, frame));

	/* A task set says when to stop; alone, the task stops itself. */
	while ((lgpu_task_is_declared() || jobs < JOBS) && check(lgpu_job_wait(task)) == 0) {
		check(lgpu_token_acquire(task));
		check(lgpu_copy_in(task, frame, pixels, FRAME_BYTES));
		check(lgpu_execute(task, launch_kernels, frame));
		check(lgpu_copy_out(task, pixels, frame, FRAME_BYTES));
		check(lgpu_token_release(task));
		jobs++;
	}

	lgpu_task_get_info(task, &info);
	printf("%s ran %d jobs on: %s\n", info.name, jobs, info.hardware);
	return check(lgpu_task_stop(task));
}
