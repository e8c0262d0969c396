// SPDX-License-Identifier: MIT
#pragma once

#include "volume/descriptor.h"
#include "volume/file.h"

#include <gtest/gtest.h>
#include <litmus_gpu.h>

#include <cstring>

#include <fcntl.h>
#include <sys/mman.h>

namespace rtgpu::cryptfs {

// Each test program defines it: the same tests run on the emulated device and on a card.
extern const lgpu_device device_under_test;

// xorshift64
struct Random {
	uint64_t operator()(uint64_t bound = UINT64_MAX)
	{
		state ^= state << 13;
		state ^= state >> 7;
		state ^= state << 17;
		return state % bound;
	}

	std::string bytes(size_t size)
	{
		std::string text(size + 8, 0);

		for (size_t at = 0; at < size; at += 8) {
			const uint64_t word = (*this)();

			std::memcpy(&text[at], &word, 8);
		}
		text.resize(size);
		return text;
	}

	uint64_t state = 0x9e3779b97f4a7c15;
};

inline const unsigned char *bytes_of(const std::string &text)
{
	return reinterpret_cast<const unsigned char *>(text.data());
}

// A stored file; by default a new one in memory.
struct TestFile {
	StoredFile by(Cipher &cipher) { return { fd, lock, cipher }; }

	ssize_t write(Cipher &cipher, const std::string &text, off_t offset)
	{
		return by(cipher).write(bytes_of(text), text.size(), offset);
	}

	std::string read(Cipher &cipher, off_t offset = 0, size_t size = max_request_bytes)
	{
		const unsigned char *data = nullptr;
		const ssize_t got = by(cipher).read(data, size, offset);

		EXPECT_GE(got, 0);
		return got > 0 ? std::string(data, data + got) : "";
	}

	std::string stored() const
	{
		std::string text(lseek(fd, 0, SEEK_END), 0);

		EXPECT_EQ(pread(fd, text.data(), text.size(), 0), ssize_t(text.size()));
		return text;
	}

	Descriptor fd{ memfd_create("stored", 0) };
	std::shared_mutex lock;
};

} // namespace rtgpu::cryptfs
