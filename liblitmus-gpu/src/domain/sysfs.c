// SPDX-License-Identifier: MIT
#include "domain/sysfs.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *root(void)
{
	return secure_getenv("LGPU_SYSFS") ?: "/sys";
}

bool read_line(const char *path, char *line, size_t size)
{
	FILE *file = fopen(path, "re");
	bool found = file && fgets(line, (int)size, file);

	if (file)
		fclose(file);
	if (found)
		line[strcspn(line, "\n")] = '\0';
	return found;
}

int sysfs_cpu_node(unsigned int cpu)
{
	char path[PATH_MAX];
	DIR *folder;
	int node = -1;

	snprintf(path, sizeof(path), "%s/devices/system/cpu/cpu%u", root(), cpu);
	folder = opendir(path);
	if (!folder)
		return -1;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (!strncmp(entry->d_name, "node", 4))
			node = (int)strtol(entry->d_name + 4, NULL, 10);
	closedir(folder);
	return node;
}

int sysfs_pci_node(const char *address)
{
	char path[PATH_MAX], line[16];

	snprintf(path, sizeof(path), "%s/bus/pci/devices/%s/numa_node", root(), address);
	return read_line(path, line, sizeof(line)) ? (int)strtol(line, NULL, 10) : -1;
}

bool sysfs_pci_raises(const char *address, long interrupt)
{
	char path[PATH_MAX], line[16];

	snprintf(path, sizeof(path), "%s/bus/pci/devices/%s/msi_irqs/%ld", root(), address,
		 interrupt);
	if (!access(path, F_OK))
		return true;
	snprintf(path, sizeof(path), "%s/bus/pci/devices/%s/irq", root(), address);
	return read_line(path, line, sizeof(line)) && strtol(line, NULL, 10) == interrupt;
}

/* The card's place in the tree, as "pci0000:00/ROOT-PORT/SWITCH/SWITCH-PORT/CARD", or NULL. */
static const char *pci_route(const char *address, char resolved[PATH_MAX])
{
	char path[PATH_MAX];
	const char *route;

	snprintf(path, sizeof(path), "%s/bus/pci/devices/%s", root(), address);
	route = realpath(path, resolved) ? strstr(resolved, "/devices/") : NULL;
	route = route ? strstr(route, "/pci") : NULL;
	return route ? route + 1 : NULL;
}

int sysfs_pci_distance(const char *address_a, const char *address_b)
{
	char resolved_a[PATH_MAX], resolved_b[PATH_MAX];
	const char *a = pci_route(address_a, resolved_a), *b = pci_route(address_b, resolved_b);
	int shared_levels = 0, node;

	if (!a || !b)
		return -1;
	for (; *a && *a == *b; a++, b++)
		shared_levels += *a == '/';
	if (shared_levels >= 2) /* one root port leads to both, so a switch is below it */
		return 1;
	/* A current processor has several host bridges, which are one hub as far as copies go. */
	node = sysfs_pci_node(address_a);
	return shared_levels == 1 || (node >= 0 && node == sysfs_pci_node(address_b)) ? 2 : 3;
}
