// SPDX-License-Identifier: MIT
#pragma once

#include "cipher/xts.h"

#include <memory>

namespace rtgpu::cryptfs {

constexpr size_t max_request_bytes = 1 << 20;

struct Key {
	unsigned char bytes[64]; // the data's, then the tweak's
};

// AES-256-XTS and a buffer to work in, for the thread that made it. It throws if it fails.
class Cipher {
public:
	// The most that a request covers at any alignment, and a block more.
	static constexpr size_t buffer_bytes = max_request_bytes + 2 * block_bytes;

	Cipher() = default;
	Cipher(const Cipher &) = delete;
	virtual ~Cipher() = default;

	virtual unsigned char *buffer() = 0;
	// Leaves the result at the start of the buffer. @from is that, or lies outside it.
	virtual void turn(const Request &request, const unsigned char *from) = 0;
	// Whose share of the GPU the requests from now on take.
	virtual void set_nice(int) {}
	virtual const char *hardware() const = 0;
};

// OpenSSL's.
std::unique_ptr<Cipher> make_cpu_cipher(const Key &key);
// Makes the calling thread a best-effort task of @domain, or with null, of the default one.
std::unique_ptr<Cipher> make_gpu_cipher(const Key &key, const char *domain);

} // namespace rtgpu::cryptfs
