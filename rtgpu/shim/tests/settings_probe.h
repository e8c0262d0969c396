/* SPDX-License-Identifier: MIT */
/* The shim's settings for a test that is C++, cannot include shim.h, and must outlive a refusal. */
#ifndef SETTINGS_PROBE_H
#define SETTINGS_PROBE_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

struct probed_settings {
	long long period_ns, deadline_ns, nice, gpu;
	long long burst_ns, ahead_ns, guard_ns, grace_ns, hold_limit_ns, quiet;
	const char *jobs;
	bool is_periodic;
};

/* Reads the environment. Returns the message that the shim would have died with, or NULL. */
const char *probe_settings(struct probed_settings *found);

#ifdef __cplusplus
}
#endif
#endif
