/* SPDX-License-Identifier: MIT */
/* The machine's topology, from /sys or from the folder that $LGPU_SYSFS names. */
#ifndef LGPU_SYSFS_H
#define LGPU_SYSFS_H

#include "util.h"

/* The first line of a file, without its end. */
bool read_line(const char *path, char *line, size_t size);

/* NUMA nodes; -1 if unknown. */
int sysfs_cpu_node(unsigned int cpu);
int sysfs_pci_node(const char *address);
/* Whether @interrupt is one of the device's. */
bool sysfs_pci_raises(const char *address, long interrupt);
/* 1: below one switch; 2: below one I/O hub; 3: below different hubs; -1: unknown. */
int sysfs_pci_distance(const char *address_a, const char *address_b);

#endif
