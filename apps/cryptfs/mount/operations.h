// SPDX-License-Identifier: MIT
// The file system's operations. Names, links and attributes are those of the stored tree, and only
// regular files' contents and sizes differ.
#pragma once

#include "cipher/cipher.h"
#include "volume/descriptor.h"

#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>

#include <sys/types.h>

struct fuse_lowlevel_ops;

namespace rtgpu::cryptfs {

// A stored inode that the kernel knows. Its hard links share it, and so the lock and the cache.
struct Node {
	Descriptor path; // O_PATH: it follows renames, and outlives the last name
	std::pair<dev_t, ino_t> identity;
	uint64_t lookups = 0; // under the tree's mutex
	std::shared_mutex contents;
	std::mutex mode; // held while the permissions are not the user's
};

// A session's user data.
struct Tree {
	Node root;
	std::mutex mutex;
	std::map<std::pair<dev_t, ino_t>, Node> nodes;
};

// What a server thread sets up before it takes requests.
struct Worker {
	std::unique_ptr<Cipher> cipher;
	int (*nice_of)(pid_t client);
	std::string failure; // of the cipher; the request then got EIO
};

extern thread_local Worker *this_worker;
extern const fuse_lowlevel_ops operations;

} // namespace rtgpu::cryptfs
