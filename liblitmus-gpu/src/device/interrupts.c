// SPDX-License-Identifier: MIT
#include "device/interrupts.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "domain/sysfs.h"

#define PF_KTHREAD 0x00200000
#define FIELDS_BEFORE_FLAGS 7 /* in /proc/PID/stat, counted from the end of the name */

/* The interrupt that @pid serves, or -1. Anyone can take the name, so the flag is checked too. */
static long interrupt_of(pid_t pid)
{
	char path[32], line[256];
	const char *name, *field;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	if (!read_line(path, line, sizeof(line)))
		return -1;
	name = strchr(line, '(');
	field = strrchr(line, ')');
	for (int i = 0; field && i < FIELDS_BEFORE_FLAGS; i++)
		field = strchr(field + 1, ' ');
	if (!name || !field || strncmp(name, "(irq/", 5) != 0 ||
	    !(strtoul(field, NULL, 10) & PF_KTHREAD))
		return -1;
	return strtol(name + 5, NULL, 10);
}

void find_interrupt_threads(struct helpers *helpers, const char *pci_address, unsigned int gpu)
{
	DIR *processes = opendir("/proc");

	if (!processes)
		return;
	for (const struct dirent *entry; (entry = readdir(processes));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		long interrupt = pid > 0 ? interrupt_of(pid) : -1;

		if (interrupt >= 0 && sysfs_pci_raises(pci_address, interrupt))
			helpers_add(helpers, pid, gpu);
	}
	closedir(processes);
}
