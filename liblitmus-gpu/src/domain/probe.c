// SPDX-License-Identifier: MIT
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "device/cuda_driver.h"
#include "litmus/plugin.h"
#include "posix/fifo.h"

void lgpu_probe_host(struct lgpu_host_info *info)
{
	cpu_set_t allowed;
	int err;

	memset(info, 0, sizeof(*info));
	if (!sched_getaffinity(0, sizeof(allowed), &allowed))
		info->cpus = (uint32_t)CPU_COUNT(&allowed);
	info->can_enforce_cpu_priorities = fifo_probe() > 0;
	if (!info->can_enforce_cpu_priorities)
		snprintf(info->why_unenforced, LGPU_TEXT_SIZE, "%s", lgpu_last_error());

	info->has_litmus = kernel_has_litmus();
	if (plugin_probe())
		snprintf(info->why_no_litmus, LGPU_TEXT_SIZE, "%s", lgpu_last_error());

	err = cuda_load();
	info->cuda_version = (uint32_t)cuda.version;
	while (!err && info->cards < min_u64((uint64_t)cuda.cards, LGPU_MAX_GPUS)) {
		err = cuda_describe_card(info->cards, &info->card[info->cards]);
		info->cards += !err;
	}
	if (err)
		snprintf(info->why_no_cuda, LGPU_TEXT_SIZE, "%s", lgpu_last_error());
}
