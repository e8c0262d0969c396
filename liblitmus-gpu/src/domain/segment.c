// SPDX-License-Identifier: MIT
#include "domain/segment.h"

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define FOLDER "/dev/shm"
#define PREFIX "rtgpu."
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum lock_byte { MEMBER_BYTE, CREATOR_BYTE };

struct path {
	char text[sizeof(FOLDER "/" PREFIX) + LGPU_NAME_SIZE];
};

static struct path path_of(const struct segment *segment)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), FOLDER "/" PREFIX "%s", segment->name);
	return path;
}

int segment_set_name(struct segment *segment, const char *name)
{
	size_t length = strlen(name);

	if (!length || length >= LGPU_NAME_SIZE || strspn(name, NAME_CHARACTERS) != length)
		return fail(EINVAL, "a domain's name is 1 to %d letters, digits, '.', '_' and '-'",
			    LGPU_NAME_SIZE - 1);
	*segment = (struct segment){ .fd = -1 };
	memcpy(segment->name, name, length + 1);
	return 0;
}

void segment_default_name(char *name)
{
	snprintf(name, LGPU_NAME_SIZE, "default-%u", geteuid());
}

static bool lock(int fd, int command, short type, enum lock_byte byte)
{
	struct flock range = { .l_type = type, .l_start = byte, .l_len = 1 };
	int result;

	while ((result = fcntl(fd, command, &range)) && errno == EINTR)
		;
	return !result;
}

static bool is_linked(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_nlink;
}

/* True if it had no member. Were it unlinked already, the name might be a newer domain's. */
static bool remove_if_orphaned(const struct segment *segment)
{
	if (!lock(segment->fd, F_SETLK, F_WRLCK, MEMBER_BYTE))
		return false;
	if (is_linked(segment->fd))
		unlink(path_of(segment).text);
	return true;
}

static int map(struct segment *segment, size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, segment->fd, 0);

	if (memory == MAP_FAILED)
		return fail_errno("cannot map the domain %s", segment->name);
	segment->memory = memory;
	segment->bytes = bytes;
	return 0;
}

static int admit_group(int fd, const char *name)
{
	struct group entry, *found = NULL;
	char strings[16384];

	if (getgrnam_r(name, &entry, strings, sizeof(strings), &found) || !found)
		return fail(EINVAL, "there is no group named %s", name);
	if (fchown(fd, (uid_t)-1, entry.gr_gid) || fchmod(fd, 0660))
		return fail_errno("cannot give the domain to the group %s", name);
	return 0;
}

int segment_create(struct segment *segment, size_t bytes, const char *group)
{
	segment->fd = open(FOLDER, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (segment->fd < 0 || ftruncate(segment->fd, (off_t)bytes) ||
	    !lock(segment->fd, F_SETLK, F_RDLCK, MEMBER_BYTE) ||
	    !lock(segment->fd, F_SETLK, F_WRLCK, CREATOR_BYTE))
		return fail_errno("cannot create a file in " FOLDER);
	segment->created_here = true;
	return (group ? admit_group(segment->fd, group) : 0) ?: map(segment, bytes);
}

static bool is_link(const struct segment *segment)
{
	struct stat status;

	return !lstat(path_of(segment).text, &status) && S_ISLNK(status.st_mode);
}

static int refuse_link(const struct segment *segment)
{
	return fail(ELOOP,
		    "%s is a symbolic link, and no domain: remove it, or choose another name",
		    path_of(segment).text);
}

int segment_publish(struct segment *segment)
{
	char self[32];

	snprintf(self, sizeof(self), "/proc/self/fd/%d", segment->fd);
	if (!linkat(AT_FDCWD, self, AT_FDCWD, path_of(segment).text, AT_SYMLINK_FOLLOW))
		return 0;
	if (errno != EEXIST)
		return fail_errno("cannot create %s", path_of(segment).text);
	if (is_link(segment))
		return refuse_link(segment);
	return fail(EEXIST, "the domain %s is in use: choose another name", segment->name);
}

static int open_file(struct segment *segment, int mode, struct stat *status)
{
	segment->fd = open(path_of(segment).text, mode | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (segment->fd < 0 && errno == ENOENT)
		return fail(ENOENT, "there is no domain named %s", segment->name);
	if (segment->fd < 0 && errno == ELOOP)
		return refuse_link(segment);
	if (segment->fd < 0 && errno == EACCES)
		return fail(EACCES, "%s is another user's, and not shared with a group of ours",
			    path_of(segment).text);
	if (segment->fd < 0 || fstat(segment->fd, status))
		return fail_errno("cannot open %s", path_of(segment).text);
	return 0;
}

/*
 * Members trust each other, so a file that a stranger laid out under this name is not joined. A
 * user who names no domain has chosen to trust nobody. Returns what is wrong, or NULL.
 */
static const char *find_distrust(const struct segment *segment, const struct stat *status)
{
	char default_name[LGPU_NAME_SIZE];

	if (!S_ISREG(status->st_mode))
		return "is not a plain file";
	if (status->st_mode & S_IWOTH)
		return "can be written by every user";
	if (status->st_uid == geteuid())
		return NULL;
	segment_default_name(default_name);
	if (!strcmp(segment->name, default_name))
		return "is another user's: name a domain of your own";
	if (status->st_mode & S_IWGRP &&
	    (status->st_gid == getegid() || group_member(status->st_gid)))
		return NULL;
	return "is another user's, and not shared with a group of ours";
}

static bool peer_is_in_group(int socket, gid_t group)
{
	gid_t groups[1024];
	socklen_t bytes = sizeof(groups);

	if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &bytes))
		return false;
	for (size_t i = 0; i < bytes / sizeof(*groups); i++)
		if (groups[i] == group)
			return true;
	return false;
}

bool segment_admits(const struct segment *segment, int socket)
{
	struct ucred peer;
	socklen_t bytes = sizeof(peer);
	struct stat status;

	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) ||
	    fstat(segment->fd, &status))
		return false;
	return peer.uid == status.st_uid ||
	       (status.st_mode & S_IWGRP &&
		(peer.gid == status.st_gid || peer_is_in_group(socket, status.st_gid)));
}

static int open_trusted(struct segment *segment, int mode, struct stat *status)
{
	int err = open_file(segment, mode, status);
	const char *distrust = err ? NULL : find_distrust(segment, status);

	return distrust ? fail(EACCES, "%s %s", path_of(segment).text, distrust) : err;
}

/* By another process. */
static bool is_locked(int fd, enum lock_byte byte)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = byte, .l_len = 1 };

	return fcntl(fd, F_GETLK, &range) || range.l_type != F_UNLCK;
}

int segment_open_outside(struct segment *segment, bool writable, struct stat *status)
{
	int err = open_trusted(segment, writable ? O_RDWR : O_RDONLY, status);

	if (!err && !is_locked(segment->fd, MEMBER_BYTE))
		return fail(ENOENT, "the domain %s has ended", segment->name);
	return err;
}

int segment_open(struct segment *segment)
{
	struct stat status = { 0 };
	int err = open_trusted(segment, O_RDWR, &status);

	if (err)
		return err;
	if (remove_if_orphaned(segment) || !lock(segment->fd, F_SETLKW, F_RDLCK, MEMBER_BYTE) ||
	    !is_linked(segment->fd))
		return fail(ENOENT, "the domain %s has ended", segment->name);
	if (!status.st_size)
		return refuse_damaged(segment, "its file is empty");
	return map(segment, (size_t)status.st_size);
}

int segment_reserve(const struct segment *segment, size_t offset, size_t bytes)
{
	int err;

	while ((err = posix_fallocate(segment->fd, (off_t)offset, (off_t)bytes)) == EINTR)
		;
	if (err)
		return fail(err,
			    "cannot reserve %zu KiB in " FOLDER ": %s; free some, or enlarge it",
			    bytes / 1024, strerror(err));
	return 0;
}

bool segment_creator_lives(const struct segment *segment)
{
	return segment->created_here || is_locked(segment->fd, CREATOR_BYTE);
}

void segment_leave(const struct segment *segment)
{
	/* Unlock first: two that left together, each still a member, would both see the other. */
	lock(segment->fd, F_SETLK, F_UNLCK, MEMBER_BYTE);
	remove_if_orphaned(segment);
}

void segment_close(struct segment *segment)
{
	if (segment->memory) {
		segment_leave(segment);
		munmap(segment->memory, segment->bytes);
	}
	if (segment->fd >= 0)
		close(segment->fd);
	segment->memory = NULL;
	segment->fd = -1;
}

void segment_remove_orphans(bool (*is_ours)(const char *name))
{
	DIR *folder = opendir(FOLDER);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		struct stat status = { 0 };
		struct segment segment;

		if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0 ||
		    segment_set_name(&segment, entry->d_name + strlen(PREFIX)) ||
		    is_ours(segment.name))
			continue;
		if (!open_file(&segment, O_RDWR, &status) && status.st_uid == geteuid())
			remove_if_orphaned(&segment);
		segment_close(&segment);
	}
	closedir(folder);
}
