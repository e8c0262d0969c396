// SPDX-License-Identifier: MIT
#include "common/stb.h"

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

template <typename Load, typename Pixel>
const char *read_with(Load load, FILE *file, std::vector<Pixel> &pixels)
{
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
