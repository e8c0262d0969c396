/* SPDX-License-Identifier: MIT */
/*
 * A process's connection to LITMUS^RT on behalf of one domain. The kernel has one plugin for the
 * whole machine, and each cluster of the domain must be one of the plugin's. Every process holds a
 * shared flock() on the plugin's file, so no domain changes the plugin under another.
 */
#ifndef LGPU_PLUGIN_H
#define LGPU_PLUGIN_H

#include "util.h"

#define PLUGIN_WORD_SIZE 16

struct plugin {
	int control_fd; /* -1 on the posix backend */
	int lock_fd;
	/* What this process found, if it has changed the plugin; empty otherwise. */
	char old_name[PLUGIN_WORD_SIZE];
	char old_cluster[PLUGIN_WORD_SIZE];
};

#define NO_PLUGIN ((struct plugin){ .control_fd = -1, .lock_fd = -1 })

bool kernel_has_litmus(void);
/* 0 if this process could run a domain on LITMUS^RT, given clusters that fit. */
int plugin_probe(void);
/* Only the control device. False if it cannot be had; that sets no error. */
bool plugin_open_control(struct plugin *plugin);
/* Only the descriptors: for one who runs no task, and so does not hold the plugin. */
int plugin_open_files(struct plugin *plugin);
/* With @may_switch, activates C-EDF if the present plugin does not fit and is not in use. */
int plugin_open(struct plugin *plugin, const struct lgpu_domain_info *info, bool may_switch);
/* Puts back the plugin that was found, unless another domain or a real-time task uses this one. */
void plugin_put_back(struct plugin *plugin);
/* Does that too. */
void plugin_close(struct plugin *plugin);

#endif
