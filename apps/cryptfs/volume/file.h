// SPDX-License-Identifier: MIT
// One file's contents. Stored, it is empty, or else a page with its nonce, its blocks, and a block
// of slack. The slack lets the last block be whole, while the stored length tells the size.
//
// Each block is encrypted alone, and none straddles a page. A write that is cut short thus leaves
// every block either old or new. What is stored past the size means nothing, so shrinking a file
// writes nothing, and whoever makes those bytes part of the file clears them first.
#pragma once

#include "cipher/cipher.h"

#include <shared_mutex>

#include <sys/types.h>

namespace rtgpu::cryptfs {

// The calls return a negated errno as system calls would, and throw only what the cipher throws.
class StoredFile {
public:
	static constexpr off_t header_bytes = sector_bytes;
	static constexpr off_t overhead_bytes = header_bytes + block_bytes;

	static off_t size_of(off_t stored_bytes)
	{
		return stored_bytes > overhead_bytes ? stored_bytes - overhead_bytes : 0;
	}

	// @opened must be readable even for a write. All users of the file share @inode_lock.
	StoredFile(int opened, std::shared_mutex &inode_lock, Cipher &own_cipher)
		: fd(opened), lock(inode_lock), cipher(own_cipher)
	{
	}

	// Up to max_request_bytes. @data then points into the cipher's buffer.
	ssize_t read(const unsigned char *&data, size_t size, off_t offset);
	// Up to max_request_bytes. On a full disk it may write less.
	ssize_t write(const unsigned char *data, size_t size, off_t offset);
	int truncate(off_t size);
	// SEEK_DATA or SEEK_HOLE.
	off_t seek(off_t offset, int whence);

private:
	int load_header();
	int store_header();
	int load_block(off_t offset, unsigned char *to);
	int clear_slack();
	int prepare_to_reach(off_t offset);
	ssize_t store(const unsigned char *data, size_t size, off_t offset);
	int set_size(off_t size) const;
	void turn(Direction direction, const unsigned char *from, off_t start, off_t end);

	const int fd;
	std::shared_mutex &lock;
	Cipher &cipher;
	// As each call finds them.
	Nonce nonce{};
	off_t file_size = 0;
};

} // namespace rtgpu::cryptfs
