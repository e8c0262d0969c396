// SPDX-License-Identifier: MIT
// The baseline and the reference: OpenSSL's XTS, a sector at a time.
#include "cipher/cipher.h"

#include "common/error.h"

#include <algorithm>
#include <cstring>

#include <openssl/evp.h>

namespace rtgpu::cryptfs {
namespace {

void check(bool succeeded)
{
	if (!succeeded)
		throw Failure("OpenSSL's AES-256-XTS failed");
}

bool is_hole_at(const unsigned char *stored)
{
	Block block;

	std::memcpy(&block, stored, block_bytes);
	return is_hole(block);
}

class CpuCipher final : public Cipher {
public:
	explicit CpuCipher(const Key &key)
	{
		for (const Direction direction : { encrypt, decrypt }) {
			contexts[direction].reset(EVP_CIPHER_CTX_new());
			check(contexts[direction] &&
			      EVP_CipherInit_ex(contexts[direction].get(), EVP_aes_256_xts(),
						nullptr, key.bytes, nullptr, direction == encrypt));
		}
	}

	~CpuCipher() override
	{
		explicit_bzero(memory, sizeof(memory));
		explicit_bzero(scratch, sizeof(scratch));
	}

	unsigned char *buffer() override { return memory; }
	const char *hardware() const override { return "the CPU"; }

	void turn(const Request &request, const unsigned char *from) override
	{
		const size_t size = size_t(request.count) * block_bytes;
		size_t skip = request.first % sector_blocks * block_bytes;

		for (size_t done = 0, sector = 0; done < size; sector++, skip = 0) {
			const size_t part = std::min(size - done, sector_bytes - skip);

			turn_part(request.direction, request.tweak(sector), skip, from + done,
				  memory + done, part);
			done += part;
		}
	}

private:
	struct Free {
		void operator()(EVP_CIPHER_CTX *context) const { EVP_CIPHER_CTX_free(context); }
	};

	// OpenSSL begins only at a sector's start, and knows no holes.
	void turn_part(Direction direction, const Block &tweak, size_t skip,
		       const unsigned char *from, unsigned char *to, size_t size)
	{
		bool has_hole = false;

		for (size_t at = 0; direction == decrypt && at < size; at += block_bytes)
			has_hole |= is_hole_at(from + at);
		if (!skip && !has_hole)
			return run(direction, tweak, from, to, size);

		std::memcpy(scratch + skip, from, size);
		run(direction, tweak, scratch, scratch, skip + size);
		for (size_t at = 0; has_hole && at < size; at += block_bytes)
			if (is_hole_at(from + at))
				std::memset(scratch + skip + at, 0, block_bytes);
		std::memcpy(to, scratch + skip, size);
	}

	void run(Direction direction, const Block &tweak, const unsigned char *from,
		 unsigned char *to, size_t size)
	{
		EVP_CIPHER_CTX *context = contexts[direction].get();
		int written = 0;

		check(EVP_CipherInit_ex(context, nullptr, nullptr, nullptr,
					reinterpret_cast<const unsigned char *>(&tweak), -1) &&
		      EVP_CipherUpdate(context, to, &written, from, int(size)));
	}

	std::unique_ptr<EVP_CIPHER_CTX, Free> contexts[2]; // freeing one wipes its keys
	alignas(64) unsigned char memory[buffer_bytes]{};
	unsigned char scratch[sector_bytes]{};
};

} // namespace

std::unique_ptr<Cipher> make_cpu_cipher(const Key &key)
{
	return std::make_unique<CpuCipher>(key);
}

} // namespace rtgpu::cryptfs
