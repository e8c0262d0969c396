// SPDX-License-Identifier: MIT
/* What `rtgpu exec` and `rtgpu run` tell the shim, through the environment. */
#include <stdlib.h>
#include <string.h>

#include "shim.h"

#define MAX_TIME_NS (3600 * NS_PER_S)

struct settings settings;

/* A copy, as the program may change its environment. */
static const char *text(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value ? strdup(value) : NULL;
}

static long long number(const char *variable, long long least, long long most, long long otherwise)
{
	const char *value = getenv(variable);
	long long parsed;
	char *end;

	if (!value || !*value)
		return otherwise;
	errno = 0;
	parsed = strtoll(value, &end, 10);
	if (*end || errno || parsed < least || parsed > most)
		die("%s must be a whole number from %lld to %lld", variable, least, most);
	return parsed;
}

static enum job_rule job_rule(void)
{
	const char *value = getenv("RTGPU_SHIM_JOBS");

	if (!value || !*value || !strcmp(value, "auto"))
		return JOBS_AUTO;
	if (!strcmp(value, "sync"))
		return JOBS_SYNC;
	if (strcmp(value, "marker") != 0)
		die("RTGPU_SHIM_JOBS must be auto, sync or marker");
	return JOBS_MARKER;
}

void settings_read(void)
{
	uint64_t period_ns = number("RTGPU_SHIM_PERIOD_NS", 0, INT64_MAX, 0);

	settings = (struct settings){
		.task = {
			.name = text("RTGPU_SHIM_NAME") ?: program_invocation_short_name,
			.domain = text("LGPU_DOMAIN"),
			.period_ns = period_ns,
			.deadline_ns = number("RTGPU_SHIM_DEADLINE_NS", 0, INT64_MAX, 0),
			.release = period_ns ? LGPU_PERIODIC : LGPU_BEST_EFFORT,
			.nice = (int)number("RTGPU_SHIM_NICE", -20, 19, 0),
			.gpu = LGPU_PIN(number("RTGPU_SHIM_GPU", 0, LGPU_MAX_GPUS - 1, 0)),
		},
		.jobs = job_rule(),
		.burst_ns = number("RTGPU_SHIM_BURST_NS", 1, MAX_TIME_NS, 500 * NS_PER_US),
		.ahead_ns = number("RTGPU_SHIM_AHEAD_NS", 1, MAX_TIME_NS, 4 * NS_PER_MS),
		.guard_ns = number("RTGPU_SHIM_GUARD_NS", 0, MAX_TIME_NS, 100 * NS_PER_US),
		.grace_ns = number("RTGPU_SHIM_GRACE_NS", 0, MAX_TIME_NS, NS_PER_MS),
		.hold_limit_ns = number("RTGPU_SHIM_HOLD_LIMIT_NS", 1, MAX_TIME_NS, 250 * NS_PER_MS),
		.report = text("RTGPU_SHIM_REPORT"),
		.profile = text("RTGPU_SHIM_PROFILE"),
		.is_quiet = number("RTGPU_SHIM_QUIET", 0, 1, 0),
	};
	settings.ahead_ns = max_u64(settings.ahead_ns, settings.burst_ns);
}
