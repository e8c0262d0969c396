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
	return stbi_info_from_file(file, &size.width, &size.height, nullptr) != 0;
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
