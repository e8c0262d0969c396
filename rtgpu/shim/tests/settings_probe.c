// SPDX-License-Identifier: MIT
#include "settings_probe.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "shim.h"

static jmp_buf refused;
static char cause[LGPU_TEXT_SIZE];

void die(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	vsnprintf(cause, sizeof(cause), format, values);
	va_end(values);
	longjmp(refused, 1);
}

const char *probe_settings(struct probed_settings *found)
{
	static const char *const rules[] = {
		[JOBS_AUTO] = "auto", [JOBS_SYNC] = "sync", [JOBS_MARKER] = "marker"
	};

	if (setjmp(refused))
		return cause;
	settings_read();
	*found = (struct probed_settings){
		.period_ns = (long long)settings.task.period_ns,
		.deadline_ns = (long long)settings.task.deadline_ns,
		.nice = settings.task.nice,
		.gpu = (long long)settings.task.gpu - LGPU_PIN(0),
		.burst_ns = (long long)settings.burst_ns,
		.ahead_ns = (long long)settings.ahead_ns,
		.guard_ns = (long long)settings.guard_ns,
		.grace_ns = (long long)settings.grace_ns,
		.hold_limit_ns = (long long)settings.hold_limit_ns,
		.quiet = settings.is_quiet,
		.jobs = rules[settings.jobs],
		.is_periodic = settings.task.release == LGPU_PERIODIC,
	};
	return NULL;
}
