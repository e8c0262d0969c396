// SPDX-License-Identifier: MIT
#include "io/image.h"

#include "common/file.h"
#include "common/stb.h"

namespace rtgpu::klt {
namespace {

// Rec. 601, with the weights that stb gives PNG files.
int luma(int red, int green, int blue)
{
	return (77 * red + 150 * green + 29 * blue) >> 8;
}

Image read_compressed(FILE *file, const std::string &path)
{
	Image image;
	if (!stb::read_size(file, image.size))
		throw damaged_frame(path,
				    "this is not a PGM, PPM, PNG or JPEG file, or it is damaged");
	check_frame_size(image.size, max_frame_side, path);
	if (const char *cause = stb::read_grey(file, image.pixels))
		throw damaged_frame(path,
				    std::string("the file is cut off or damaged (") + cause + ")");
	return image;
}

Image read_pixels(NetpbmReader &reader)
{
	Image image{ reader.size, std::vector<uint8_t>(reader.size.area()) };
	if (!reader.is_text && reader.channels == 1 && reader.white == UINT8_MAX) {
		reader.read_bytes(image.pixels.data(), image.pixels.size());
		return image;
	}
	for (uint8_t &pixel : image.pixels) {
		int values[3] = {};
		for (int i = 0; i < reader.channels; i++)
			values[i] = (reader.sample() * UINT8_MAX + reader.white / 2) / reader.white;
		pixel = reader.channels == 1 ? values[0] : luma(values[0], values[1], values[2]);
	}
	return image;
}

} // namespace

Image read_netpbm(FILE *file, const std::string &name)
{
	NetpbmReader reader(file, name, max_frame_side);
	return read_pixels(reader);
}

Image read_image(const std::string &path)
{
	const File file = open_frame(path);
	const int first = std::getc(file.get());
	if (first == EOF)
		throw damaged_frame(path, "the file is empty");
	std::ungetc(first, file.get());
	if (first != 'P')
		return read_compressed(file.get(), path);
	NetpbmReader reader(file.get(), path, max_frame_side);
	Image image = read_pixels(reader);
	reader.expect_end();
	return image;
}

} // namespace rtgpu::klt
