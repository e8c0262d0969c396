// SPDX-License-Identifier: MIT
/* A driver for the tests of the commands: all work takes 100 us, and has finished when it is asked.
 */

#define SUCCEEDS(symbol)  \
	int symbol(void)  \
	{                 \
		return 0; \
	}

SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuLaunchKernel)
SUCCEEDS(cuMemcpyDtoH_v2)
SUCCEEDS(cuMemcpyHtoD_v2)
SUCCEEDS(cuMemPrefetchAsync)
SUCCEEDS(cuStreamQuery)

int cuCtxGetCurrent(void **context)
{
	*context = (void *)cuCtxGetCurrent;
	return 0;
}

int cuEventCreate(void **event)
{
	*event = event;
	return 0;
}

int cuEventElapsedTime(float *elapsed_ms)
{
	*elapsed_ms = 0.1F;
	return 0;
}
