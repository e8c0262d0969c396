// SPDX-License-Identifier: MIT
#include "common/stb.h"

#include <array>
#include <cstring>
#include <endian.h>
#include <memory>

// The linter would report on stb's own code.
#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#endif
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include <stb_image.h>
#include <stb_image_write.h>

namespace rtgpu::stb {
namespace {

// PNG's, without its inversions at either end.
uint32_t extend_crc(uint32_t crc, const uint8_t *bytes, size_t count)
{
	static constexpr auto table = [] {
		std::array<uint32_t, 256> entries{};
		for (uint32_t byte = 0; byte < entries.size(); byte++) {
			uint32_t entry = byte;
			for (int bit = 0; bit < 8; bit++)
				entry = entry >> 1 ^ (entry & 1 ? 0xedb88320 : 0);
			entries[byte] = entry;
		}
		return entries;
	}();
	for (size_t i = 0; i < count; i++)
		crc = table[(crc ^ bytes[i]) & 0xff] ^ crc >> 8;
	return crc;
}

// stb looks at no checksum, and would make wrong pixels of most damage. Null if all is well, or
// if @file is not a PNG file.
const char *check_png(FILE *file)
{
	uint8_t block[4096];
	const auto take = [&](void *to, size_t bytes) {
		return std::fread(to, bytes, 1, file) == 1;
	};
	if (!take(block, 8) || std::memcmp(block, "\x89PNG", 4) != 0)
		return nullptr;
	for (bool is_last = false; !is_last;) {
		uint32_t length = 0, stored = 0;
		if (!take(&length, 4) || !take(block, 4))
			return "no more data";
		const bool is_optional = block[0] & 0x20;
		is_last = std::memcmp(block, "IEND", 4) == 0;
		uint32_t crc = extend_crc(UINT32_MAX, block, 4);
		for (size_t left = be32toh(length), bytes = 0; left != 0; left -= bytes) {
			bytes = std::min(left, sizeof(block));
			if (!take(block, bytes))
				return "no more data";
			crc = extend_crc(crc, block, bytes);
		}
		if (!take(&stored, 4))
			return "no more data";
		if (~crc != be32toh(stored) && !is_optional)
			return "wrong checksum";
	}
	return nullptr;
}

// Up to its release 2.27, stb writes past a Huffman table that claims more than 256 codes.
// True for any other kind of file.
bool huffman_tables_fit(FILE *file)
{
	constexpr int marker = 0xff, huffman_tables = 0xc4, first_restart = 0xd0, start = 0xd8,
		      end = 0xd9;
	const auto next = [&] { return getc_unlocked(file); };
	int c = next();
	while (c == marker)
		c = next();
	if (c != start)
		return true;
	for (int before = 0; c != EOF; before = c) {
		c = next();
		if (before != marker || c <= 0 || c == marker || (c >= first_restart && c <= start))
			continue;
		if (c == end)
			break;
		int left = 256 * next();
		left += next() - 2;
		while (c == huffman_tables && left > 0) {
			int codes = 0;
			next(); // the table's number
			for (int length = 1; length <= 16; length++)
				codes += std::max(next(), 0);
			if (codes > 256)
				return false;
			std::fseek(file, codes, SEEK_CUR);
			left -= 17 + codes;
		}
		std::fseek(file, std::max(left, 0), SEEK_CUR);
	}
	return true;
}

template <typename Load, typename Pixel>
const char *read_with(Load load, FILE *file, std::vector<Pixel> &pixels)
{
	const long start = std::ftell(file);
	if (const char *cause = check_png(file))
		return cause;
	std::fseek(file, start, SEEK_SET);

	Size size{};
	const std::unique_ptr<Pixel, decltype(&stbi_image_free)> grey(
		load(file, &size.width, &size.height, nullptr, 1), stbi_image_free);
	if (!grey) {
		const char *cause = stbi_failure_reason();
		return cause && *cause ? cause : "no more data";
	}
	pixels.assign(grey.get(), grey.get() + size.area());
	return nullptr;
}

} // namespace

bool read_size(FILE *file, Size &size)
{
	const long start = std::ftell(file);
	return huffman_tables_fit(file) && std::fseek(file, start, SEEK_SET) == 0 &&
	       stbi_info_from_file(file, &size.width, &size.height, nullptr) != 0;
}

bool is_16_bit_grey(FILE *file)
{
	int channels = 0;
	return stbi_info_from_file(file, nullptr, nullptr, &channels) && channels == 1 &&
	       stbi_is_16_bit_from_file(file);
}

const char *read_grey(FILE *file, std::vector<uint8_t> &pixels)
{
	return read_with(stbi_load_from_file, file, pixels);
}

const char *read_grey(FILE *file, std::vector<uint16_t> &pixels)
{
	return read_with(stbi_load_from_file_16, file, pixels);
}

std::vector<uint8_t> encode_png(Size size, int channels, const uint8_t *pixels)
{
	std::vector<uint8_t> png;
	const auto append = [](void *to, void *data, int bytes) {
		auto &file = *static_cast<std::vector<uint8_t> *>(to);
		const auto *first = static_cast<const uint8_t *>(data);
		file.insert(file.end(), first, first + bytes);
	};
	stbi_write_png_to_func(append, &png, size.width, size.height, channels, pixels, 0);
	return png;
}

} // namespace rtgpu::stb
