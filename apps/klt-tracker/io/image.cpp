// SPDX-License-Identifier: MIT
#include "io/image.h"

#include "error.h"
#include "io/file.h"
#include "io/stb.h"
#include "io/text.h"

#include <cctype>
#include <filesystem>

namespace rtgpu::klt {
namespace {

BadInput damaged(const std::string &name, const std::string &cause)
{
	return BadInput(name + ": " + cause + "; replace the frame, or take it out");
}

void check_size(Size size, const std::string &name)
{
	if (size.width < 1 || size.height < 1)
		throw damaged(name, "the picture is empty");
	if (size.width > max_frame_side || size.height > max_frame_side)
		throw BadInput(name + ": " + std::to_string(size.width) + "x" +
			       std::to_string(size.height) + " is too large; scale the frames to " +
			       std::to_string(max_frame_side) + " pixels a side or less");
}

// Rec. 601, with the weights that stb gives PNG files.
int luma(int red, int green, int blue)
{
	return (77 * red + 150 * green + 29 * blue) >> 8;
}

class NetpbmReader {
public:
	NetpbmReader(FILE *from, const std::string &file_name) : file(from), name(file_name) {}

	Image read()
	{
		const int kind = std::getc(file) == 'P' ? std::getc(file) : EOF;
		if (kind != '2' && kind != '3' && kind != '5' && kind != '6')
			throw damaged(name, "this is not a PGM, PPM, PNG or JPEG file");
		is_text = kind <= '3';
		const int channels = kind == '3' || kind == '6' ? 3 : 1;

		Image image;
		image.size.width = number();
		image.size.height = number();
		white = number();
		check_size(image.size, name);
		if (white < 1 || white > UINT16_MAX)
			throw damaged(name, "its greatest grey level is not from 1 to 65535");

		image.pixels.resize(image.size.area());
		if (!is_text && channels == 1 && white == UINT8_MAX) {
			if (std::fread(image.pixels.data(), image.pixels.size(), 1, file) != 1)
				throw cut_off();
			return image;
		}
		for (uint8_t &pixel : image.pixels) {
			int values[3];
			for (int i = 0; i < channels; i++)
				values[i] = sample();
			pixel = channels == 1 ? values[0] : luma(values[0], values[1], values[2]);
		}
		return image;
	}

private:
	BadInput cut_off() const { return damaged(name, "the file is cut off"); }

	int byte()
	{
		const int c = getc_unlocked(file);
		if (c == EOF)
			throw cut_off();
		return c;
	}

	// A comment counts as the line's end.
	int text_byte()
	{
		int c = getc_unlocked(file);
		if (c == '#')
			while (c != '\n' && c != '\r' && c != EOF)
				c = getc_unlocked(file);
		return c;
	}

	// Takes the one space after the number too.
	int number()
	{
		int c = text_byte();
		while (std::isspace(c))
			c = text_byte();
		if (c == EOF)
			throw cut_off();
		int value = 0;
		for (; std::isdigit(c) && value < INT32_MAX / 100; c = text_byte())
			value = 10 * value + (c - '0');
		if (c != EOF && !std::isspace(c))
			throw damaged(name, "a number in the file is damaged");
		return value;
	}

	int sample()
	{
		int value = is_text ? number() : byte();
		if (!is_text && white > UINT8_MAX)
			value = value << 8 | byte();
		if (value > white)
			throw damaged(name, "a pixel is brighter than its header allows");
		return (value * UINT8_MAX + white / 2) / white;
	}

	FILE *file;
	const std::string &name;
	bool is_text = false;
	int white = 0;
};

Image read_compressed(FILE *file, const std::string &path)
{
	Image image;
	if (!stb::read_size(file, image.size))
		throw damaged(path, "this is not a PGM, PPM, PNG or JPEG file, or it is damaged");
	check_size(image.size, path);
	if (const char *cause = stb::read_grey(file, image.pixels))
		throw damaged(path, std::string("the file is cut off or damaged (") + cause + ")");
	return image;
}

} // namespace

Image read_netpbm(FILE *file, const std::string &name)
{
	return NetpbmReader(file, name).read();
}

Image read_image(const std::string &path)
{
	const File file = open_input(path);
	const int first = std::getc(file.get());
	if (first == EOF)
		throw damaged(path, "the file is empty");
	std::ungetc(first, file.get());
	return first == 'P' ? read_netpbm(file.get(), path) : read_compressed(file.get(), path);
}

bool has_image_suffix(const std::string &name)
{
	const std::string suffix = to_lower(std::filesystem::path(name).extension().string());
	return suffix == ".pgm" || suffix == ".ppm" || suffix == ".pnm" || suffix == ".png" ||
	       suffix == ".jpg" || suffix == ".jpeg";
}

} // namespace rtgpu::klt
