// SPDX-License-Identifier: MIT
#include "mount/operations.h"

#include "volume/file.h"

#include <algorithm>
#include <climits>
#include <cstdio>

#include <dirent.h>
#include <fuse_lowlevel.h>

namespace rtgpu::cryptfs {

thread_local Worker *this_worker;

namespace {

constexpr double cache_s = 1;

// Opens, or names, the very inode of an O_PATH descriptor.
struct ProcPath {
	explicit ProcPath(int fd) { std::snprintf(text, sizeof(text), "/proc/self/fd/%d", fd); }
	operator const char *() const { return text; }

	char text[32];
};

Tree &tree_of(fuse_req_t req)
{
	return *static_cast<Tree *>(fuse_req_userdata(req));
}

Node &node_of(fuse_req_t req, fuse_ino_t ino)
{
	return ino == FUSE_ROOT_ID ? tree_of(req).root : *reinterpret_cast<Node *>(ino);
}

int path_of(fuse_req_t req, fuse_ino_t ino)
{
	return node_of(req, ino).path;
}

int or_errno(long result)
{
	return result < 0 ? -errno : int(result);
}

void reply_error(fuse_req_t req, long negated)
{
	fuse_reply_err(req, int(-negated));
}

// Runs @work on a file's contents, at the priority of the thread that asked.
template <typename Work>
ssize_t with_contents(fuse_req_t req, fuse_ino_t ino, int fd, Work work)
{
	Worker &worker = *this_worker;

	try {
		worker.cipher->set_nice(worker.nice_of(fuse_req_ctx(req)->pid));
		return work(StoredFile(fd, node_of(req, ino).contents, *worker.cipher));
	} catch (const std::exception &error) {
		worker.failure = error.what();
		return -EIO;
	}
}

int get_status(int fd, struct stat &status)
{
	if (fstatat(fd, "", &status, AT_EMPTY_PATH))
		return -errno;
	if (S_ISREG(status.st_mode)) {
		status.st_size = StoredFile::size_of(status.st_size);
		status.st_blksize = max_request_bytes / 8; // what stdio and cp go by
	}
	return 0;
}

// Counts a lookup of the inode that @path has just opened.
int enter(fuse_req_t req, Descriptor path, fuse_entry_param &entry)
{
	entry = { .attr_timeout = cache_s, .entry_timeout = cache_s };
	if (const int err = path < 0 ? -errno : get_status(path, entry.attr))
		return err;
	Tree &tree = tree_of(req);
	const std::pair identity(entry.attr.st_dev, entry.attr.st_ino);
	const std::lock_guard guard(tree.mutex);
	Node &node = tree.nodes[identity];

	if (!node.lookups++) {
		node.path = std::move(path);
		node.identity = identity;
	}
	entry.ino = reinterpret_cast<fuse_ino_t>(&node);
	return 0;
}

void leave(Tree &tree, fuse_ino_t ino, uint64_t lookups)
{
	if (ino == FUSE_ROOT_ID)
		return;
	Node &node = *reinterpret_cast<Node *>(ino);
	Descriptor path; // closed outside the mutex, as that may free a large file
	const std::lock_guard guard(tree.mutex);

	node.lookups -= lookups;
	if (!node.lookups) {
		path = std::move(node.path);
		tree.nodes.erase(std::pair(node.identity));
	}
}

void forget(fuse_req_t req, fuse_ino_t ino, uint64_t lookups)
{
	leave(tree_of(req), ino, lookups);
	fuse_reply_none(req);
}

void lookup(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	constexpr int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
	Tree &tree = tree_of(req); // a reply frees the request
	fuse_entry_param entry;

	if (const int err =
		    enter(req, Descriptor(openat(path_of(req, parent), name, flags)), entry))
		reply_error(req, err);
	else if (fuse_reply_entry(req, &entry))
		leave(tree, entry.ino, 1);
}

// Answers a request to make @name, by the system call's @result.
void reply_made(fuse_req_t req, fuse_ino_t parent, const char *name, int result)
{
	if (result)
		fuse_reply_err(req, errno);
	else
		lookup(req, parent, name);
}

void getattr(fuse_req_t req, fuse_ino_t ino, fuse_file_info *)
{
	Node &node = node_of(req, ino);
	struct stat status;
	std::unique_lock guard(node.mode);
	const int err = get_status(node.path, status);

	guard.unlock();
	if (err)
		reply_error(req, err);
	else
		fuse_reply_attr(req, &status, cache_s);
}

// The kernel has done the rest of what the client's flags ask, and checked its permissions.
int stored_flags(int flags)
{
	return ((flags & O_ACCMODE) == O_RDONLY ? O_RDONLY : O_RDWR) | O_CLOEXEC;
}

// A write reads the nonce, even of a file that its owner may only write.
int open_stored(Node &node, int flags)
{
	const ProcPath path(node.path);
	const std::lock_guard guard(node.mode);
	int fd = or_errno(open(path, stored_flags(flags)));
	struct stat status;

	if (fd == -EACCES && !stat(path, &status) && !chmod(path, status.st_mode | S_IRUSR)) {
		fd = or_errno(open(path, stored_flags(flags)));
		chmod(path, status.st_mode);
	}
	return fd;
}

int set_size(fuse_req_t req, fuse_ino_t ino, off_t size, const fuse_file_info *file)
{
	const Descriptor own(file ? -1 : open_stored(node_of(req, ino), O_WRONLY));
	const int fd = file ? int(file->fh) : int(own);

	if (fd < 0)
		return fd;
	return with_contents(req, ino, fd,
			     [=](StoredFile stored) { return stored.truncate(size); });
}

timespec time_to_set(int fields, int given, int now, timespec time)
{
	if (fields & now)
		return { 0, UTIME_NOW };
	return fields & given ? time : timespec{ 0, UTIME_OMIT };
}

void setattr(fuse_req_t req, fuse_ino_t ino, struct stat *to, int fields, fuse_file_info *file)
{
	Node &node = node_of(req, ino);
	const ProcPath path(node.path);
	const timespec times[] = {
		time_to_set(fields, FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW, to->st_atim),
		time_to_set(fields, FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW, to->st_mtim),
	};
	int err = fields & FUSE_SET_ATTR_SIZE ? set_size(req, ino, to->st_size, file) : 0;

	if (!err && fields & (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID))
		err = or_errno(fchownat(node.path, "", fields & FUSE_SET_ATTR_UID ? to->st_uid : -1,
					fields & FUSE_SET_ATTR_GID ? to->st_gid : -1,
					AT_EMPTY_PATH));
	if (!err && fields & FUSE_SET_ATTR_MODE) {
		const std::lock_guard guard(node.mode);

		err = or_errno(chmod(path, to->st_mode));
	}
	if (!err && fields & (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME))
		err = or_errno(utimensat(AT_FDCWD, path, times, 0));
	if (err)
		reply_error(req, err);
	else
		getattr(req, ino, file);
}

void read_link(fuse_req_t req, fuse_ino_t ino)
{
	char target[PATH_MAX + 1] = {};

	if (readlinkat(path_of(req, ino), "", target, PATH_MAX) < 0)
		fuse_reply_err(req, errno);
	else
		fuse_reply_readlink(req, target);
}

void make_node(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, dev_t device)
{
	reply_made(req, parent, name, mknodat(path_of(req, parent), name, mode, device));
}

void make_folder(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode)
{
	reply_made(req, parent, name, mkdirat(path_of(req, parent), name, mode));
}

void make_symlink(fuse_req_t req, const char *target, fuse_ino_t parent, const char *name)
{
	reply_made(req, parent, name, symlinkat(target, path_of(req, parent), name));
}

void make_link(fuse_req_t req, fuse_ino_t ino, fuse_ino_t parent, const char *name)
{
	reply_made(req, parent, name,
		   linkat(AT_FDCWD, ProcPath(path_of(req, ino)), path_of(req, parent), name,
			  AT_SYMLINK_FOLLOW));
}

template <int flags>
void remove_name(fuse_req_t req, fuse_ino_t parent, const char *name)
{
	reply_error(req, or_errno(unlinkat(path_of(req, parent), name, flags)));
}

void move_name(fuse_req_t req, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
	       const char *new_name, unsigned int flags)
{
	reply_error(req, or_errno(renameat2(path_of(req, parent), name, path_of(req, new_parent),
					    new_name, flags)));
}

void reply_opened(fuse_req_t req, fuse_file_info *file, int fd)
{
	file->fh = fd;
	if (fd < 0)
		reply_error(req, fd);
	else if (fuse_reply_open(req, file))
		close(fd);
}

void open_file(fuse_req_t req, fuse_ino_t ino, fuse_file_info *file)
{
	file->keep_cache = true; // nobody else writes to the volume
	reply_opened(req, file, open_stored(node_of(req, ino), file->flags));
}

void create(fuse_req_t req, fuse_ino_t parent, const char *name, mode_t mode, fuse_file_info *file)
{
	Tree &tree = tree_of(req);
	Descriptor fd(openat(path_of(req, parent), name,
			     stored_flags(file->flags) | O_CREAT | O_EXCL, mode));
	fuse_entry_param entry;

	if (fd < 0)
		return reply_error(req, -errno);
	if (const int err = enter(req, Descriptor(open(ProcPath(fd), O_PATH | O_CLOEXEC)), entry))
		return reply_error(req, err);
	file->fh = fd;
	if (fuse_reply_create(req, &entry, file))
		leave(tree, entry.ino, 1);
	else
		fd.release();
}

void read_file(fuse_req_t req, fuse_ino_t ino, size_t size, off_t offset, fuse_file_info *file)
{
	const unsigned char *data = nullptr;
	const ssize_t got = with_contents(req, ino, file->fh, [&](StoredFile stored) {
		return stored.read(data, size, offset);
	});

	if (got < 0)
		reply_error(req, got);
	else
		fuse_reply_buf(req, reinterpret_cast<const char *>(data), got);
}

void write_file(fuse_req_t req, fuse_ino_t ino, const char *data, size_t size, off_t offset,
		fuse_file_info *file)
{
	const ssize_t written = with_contents(req, ino, file->fh, [=](StoredFile stored) {
		return stored.write(reinterpret_cast<const unsigned char *>(data), size, offset);
	});

	if (written < 0)
		reply_error(req, written);
	else
		fuse_reply_write(req, written);
}

void seek(fuse_req_t req, fuse_ino_t ino, off_t offset, int whence, fuse_file_info *file)
{
	const off_t found = with_contents(
		req, ino, file->fh, [=](StoredFile stored) { return stored.seek(offset, whence); });

	if (found < 0)
		reply_error(req, found);
	else
		fuse_reply_lseek(req, found);
}

void release(fuse_req_t req, fuse_ino_t, fuse_file_info *file)
{
	reply_error(req, or_errno(close(file->fh)));
}

void sync_file(fuse_req_t req, fuse_ino_t, int only_data, fuse_file_info *file)
{
	reply_error(req, or_errno(only_data ? fdatasync(file->fh) : fsync(file->fh)));
}

void open_folder(fuse_req_t req, fuse_ino_t ino, fuse_file_info *file)
{
	reply_opened(req, file,
		     or_errno(open(ProcPath(path_of(req, ino)), O_DIRECTORY | O_CLOEXEC)));
}

// The stored folder's offsets are ours, so nothing is kept between requests.
void read_folder(fuse_req_t req, fuse_ino_t, size_t size, off_t offset, fuse_file_info *file)
{
	alignas(dirent64) char stored[16384];
	char reply[sizeof(stored)];
	size_t used = 0;

	size = std::min(size, sizeof(reply));
	const ssize_t got =
		lseek(file->fh, offset, SEEK_SET) < 0 ? -1 : getdents64(file->fh, stored, size);

	if (got < 0)
		return reply_error(req, -errno);
	for (ssize_t at = 0; at < got;) {
		const auto *entry = reinterpret_cast<const dirent64 *>(stored + at);
		struct stat status = {};

		status.st_ino = entry->d_ino;
		status.st_mode = DTTOIF(entry->d_type);
		const size_t needed = fuse_add_direntry(req, reply + used, size - used,
							entry->d_name, &status, entry->d_off);

		if (needed > size - used)
			break;
		used += needed;
		at += entry->d_reclen;
	}
	fuse_reply_buf(req, reply, used);
}

void get_space(fuse_req_t req, fuse_ino_t ino)
{
	struct statvfs space;

	if (fstatvfs(path_of(req, ino), &space))
		fuse_reply_err(req, errno);
	else
		fuse_reply_statfs(req, &space);
}

// No write-back cache is asked for: its writes come from the kernel, and name no client.
void init(void *, fuse_conn_info *connection)
{
	connection->max_write = max_request_bytes;
	connection->want &=
		~(FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_HANDLE_KILLPRIV | FUSE_CAP_AUTO_INVAL_DATA);
}

} // namespace

const fuse_lowlevel_ops operations = {
	.init = init,
	.lookup = lookup,
	.forget = forget,
	.getattr = getattr,
	.setattr = setattr,
	.readlink = read_link,
	.mknod = make_node,
	.mkdir = make_folder,
	.unlink = remove_name<0>,
	.rmdir = remove_name<AT_REMOVEDIR>,
	.symlink = make_symlink,
	.rename = move_name,
	.link = make_link,
	.open = open_file,
	.read = read_file,
	.write = write_file,
	.release = release,
	.fsync = sync_file,
	.opendir = open_folder,
	.readdir = read_folder,
	.releasedir = release,
	.fsyncdir = sync_file,
	.statfs = get_space,
	.create = create,
	.lseek = seek,
};

} // namespace rtgpu::cryptfs
