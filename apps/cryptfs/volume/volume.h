// SPDX-License-Identifier: MIT
// A volume is a folder with a header, from which a passphrase gives the key, and a tree of stored
// files. Everything here throws BadInput or Failure.
#pragma once

#include "cipher/cipher.h"
#include "cipher/secret.h"
#include "volume/descriptor.h"

#include <string>
#include <string_view>

namespace rtgpu::cryptfs {

class Volume {
public:
	static constexpr const char *header_name = "cryptfs.header", *tree_name = "files";
	// Deriving the key takes 2^cost KiB.
	static constexpr int min_cost = 10, default_cost = 17, max_cost = 22;

	// Throws unless @path is an empty folder, or nothing yet.
	static void check_vacant(const std::string &path);
	static void create(const std::string &path, std::string_view passphrase, int cost);

	// Reads the header, and keeps other processes out until the volume goes.
	explicit Volume(const std::string &folder_path);
	void unlock(std::string_view passphrase);

	const std::string path;
	Descriptor tree;
	Secret<Key> key; // once it is unlocked

	// Numbers are little-endian. Every format begins with the first two fields.
	struct Header {
		char magic[8];
		uint32_t format;
		uint32_t cost, block_size, parallelism; // scrypt's log2 N, r and p
		unsigned char salt[32];
		unsigned char verifier[32]; // what scrypt gives after the key
		unsigned char checksum[32]; // SHA-256 of the above, to tell damage from a typo
	};

private:
	Descriptor header_file; // holds the lock
	Header header{};
};

} // namespace rtgpu::cryptfs
