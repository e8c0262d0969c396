// SPDX-License-Identifier: MIT
/* The shim's own calls of the driver, from any thread, and without harm to a capture. */
#include "shim.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define MEMBER(symbol, parameters) int(*_Atomic symbol) parameters;
#define RESOLVE(symbol, parameters) cu.symbol = driver_symbol(#symbol) ?: (void *)not_found;

static struct {
	CUABI_SHIM_FUNCTIONS(MEMBER)
} cu;

static cu_context context;
static _Atomic int captures;

static int not_found(void)
{
	return CUABI_ERROR_NOT_FOUND;
}

/* Threads that race here store the same values. */
void driver_load(void)
{
	static _Atomic bool is_loaded;

	if (is_loaded)
		return;
	CUABI_SHIM_FUNCTIONS(RESOLVE)
	is_loaded = true;
}

bool driver_is_on_gpu(cu_address address)
{
	int type = 0;

	return !cu.cuPointerGetAttribute(&type, CUABI_POINTER_MEMORY_TYPE, address) &&
	       type == CUABI_MEMORYTYPE_DEVICE;
}

HOT cu_context driver_current_context(void)
{
	cu_context current = NULL;

	return cu.cuCtxGetCurrent(&current) ? NULL : current;
}

bool driver_claim_context(void)
{
	cu_context current = driver_current_context();
	int device = 0;

	if (!current)
		return false;
	if (!context) {
		cu.cuCtxGetDevice(&device);
		context = device ? NULL : current;
	}
	return context && current == context;
}

bool driver_has_context(cu_context asked)
{
	return context && (!asked || asked == context);
}

void driver_forget_context(void)
{
	context = NULL;
}

/* Returns the caller's own, for leave_context(). */
static cu_context enter_context(void)
{
	cu_context own = driver_current_context();

	if (own != context)
		cu.cuCtxSetCurrent(context);
	return own;
}

static void leave_context(cu_context own)
{
	if (own != context)
		cu.cuCtxSetCurrent(own);
}

void driver_add_captures(int change)
{
	captures += change;
}

bool driver_has_captures(void)
{
	return captures > 0;
}

/* The query fails for the legacy stream while a blocking one captures. So would work there. */
bool driver_is_capturing(cu_stream stream)
{
	int status = 0;

	return driver_has_captures() && (cu.cuStreamIsCapturing(stream, &status) || status);
}

bool driver_record(cu_event *event, cu_stream stream, bool is_timed)
{
	cu_context own = enter_context();
	int result =
		*event ? 0 : cu.cuEventCreate(event, is_timed ? 0 : CUABI_EVENT_DISABLE_TIMING);

	result = result ?: cu.cuEventRecord(*event, stream);
	leave_context(own);
	return !result;
}

void driver_destroy(cu_event *event)
{
	if (*event)
		cu.cuEventDestroy_v2(*event);
	*event = NULL;
}

/* In any mode but the relaxed one, a query would invalidate a global capture on another stream. */
bool driver_event_is_done(cu_event event)
{
	int mode = CUABI_STREAM_CAPTURE_MODE_RELAXED, result;
	bool relaxes = driver_has_captures();
	cu_context own = enter_context();

	if (relaxes)
		cu.cuThreadExchangeStreamCaptureMode(&mode);
	result = cu.cuEventQuery(event);
	if (relaxes)
		cu.cuThreadExchangeStreamCaptureMode(&mode);
	leave_context(own);
	return result != CUABI_ERROR_NOT_READY;
}

bool driver_stream_is_done(cu_stream stream)
{
	cu_context own = enter_context();
	int result = cu.cuStreamQuery(stream);

	leave_context(own);
	return result != CUABI_ERROR_NOT_READY;
}

uint64_t driver_elapsed_ns(cu_event start, cu_event end)
{
	cu_context own = enter_context();
	float elapsed_ms = 0;
	int result = cu.cuEventElapsedTime(&elapsed_ms, start, end);

	leave_context(own);
	return result || elapsed_ms < 0 ? 0 : (uint64_t)((double)elapsed_ms * NS_PER_MS) + 1;
}

void driver_reset(void)
{
	context = NULL;
	captures = 0;
}
