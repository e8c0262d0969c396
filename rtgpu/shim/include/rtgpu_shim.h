/* SPDX-License-Identifier: MIT */
/* The job marker, for a program that runs under `rtgpu exec`. There is no library to link. */
#ifndef RTGPU_SHIM_H
#define RTGPU_SHIM_H

#include <dlfcn.h>

/*
 * Waits for the program's GPU work, ends the present job and sleeps until the next is released.
 * Returns 0 then, or 1 if the run is over. Without the shim it returns 0 at once.
 */
static inline int rtgpu_next_job(void)
{
	int (*next_job)(void);

	*(void **)&next_job = dlsym(RTLD_DEFAULT, "rtgpu_shim_next_job");
	return next_job ? next_job() : 0;
}

#endif
