// SPDX-License-Identifier: MIT
/* A program that marks three jobs. */
#include <stdlib.h>

#include <rtgpu_shim.h>

static void process_frame(void)
{
	static int frames;

	if (++frames == 3)
		exit(EXIT_SUCCESS);
}

int main(void)
{
#include "exec/jobs.c"

	return EXIT_FAILURE;
}
