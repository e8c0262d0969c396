/* SPDX-License-Identifier: MIT */
/*
 * A domain's file in /dev/shm. Each member process holds a shared record lock on it, which the
 * kernel drops at its death; so whoever gets the exclusive lock knows that no member is left, and
 * removes the file. Closing any descriptor of a file drops a process's record locks on it: a
 * process must open a segment once only, which domain.c sees to.
 */
#ifndef LGPU_SEGMENT_H
#define LGPU_SEGMENT_H

#include <sys/stat.h>

#include "util.h"

struct segment {
	char name[LGPU_NAME_SIZE];
	int fd;
	bool created_here;
	void *memory;
	size_t bytes;
};

static inline int refuse_damaged(const struct segment *segment, const char *how)
{
	return fail(LGPU_EDOMAIN, "the domain %s is damaged: %s", segment->name, how);
}

int segment_set_name(struct segment *segment, const char *name);
/* The name of the user's default domain, in LGPU_NAME_SIZE bytes. */
void segment_default_name(char *name);
/* Zeroed, mapped and not yet visible. Its pages are holes until segment_reserve(). */
int segment_create(struct segment *segment, size_t bytes, const char *group);
int segment_publish(struct segment *segment);
int segment_open(struct segment *segment);
/* Only the descriptor, and for a process that is no member. The caller closes it, even on failure.
 */
int segment_open_outside(struct segment *segment, bool writable, struct stat *status);
/* Backs a range with memory now: touching a hole of a full tmpfs would raise SIGBUS later. */
int segment_reserve(const struct segment *segment, size_t offset, size_t bytes);
bool segment_admits(const struct segment *segment, int socket);
bool segment_creator_lives(const struct segment *segment);
/* Ends this process's membership, but keeps the mapping. */
void segment_leave(const struct segment *segment);
void segment_close(struct segment *segment);
/* Removes the user's segments that have no member. @is_ours names those not to be opened. */
void segment_remove_orphans(bool (*is_ours)(const char *name));

#endif
