// SPDX-License-Identifier: MIT
#include "common/frames.h"

#include "common/text.h"

#include <cctype>
#include <filesystem>
#include <set>
#include <sys/stat.h>
#include <unordered_map>

namespace rtgpu {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_text_bytes = size_t(1) << 30;

std::string without_leading_zeros(std::string_view name)
{
	std::string shorter;
	bool is_in_number = false;
	for (size_t i = 0; i < name.size(); i++) {
		const auto is_digit = [&](size_t at) {
			return at < name.size() && name[at] >= '0' && name[at] <= '9';
		};
		if (!is_in_number && name[i] == '0' && is_digit(i + 1))
			continue;
		// The zeros of a time such as 12.05 count.
		is_in_number = is_digit(i) || (is_in_number && name[i] == '.');
		shorter += name[i];
	}
	return shorter;
}

int peek(FILE *file)
{
	return std::ungetc(std::getc(file), file);
}

// What converting or renumbering frames in place leaves. Reading both would give every frame twice.
void refuse_twins(const std::vector<std::string> &files)
{
	std::unordered_map<std::string, std::string_view> by_stem;
	for (const std::string &file : files) {
		const auto [twin, is_new] = by_stem.emplace(
			without_leading_zeros(fs::path(file).stem().string()), file);
		if (!is_new)
			throw BadInput(
				file + ": is the same frame as " + std::string(twin->second) +
				", going by its name; keep the frames in one format and numbering, or give each a folder");
	}
}

} // namespace

bool has_image_suffix(const std::string &name)
{
	const std::string suffix = to_lower(fs::path(name).extension().string());
	return suffix == ".pgm" || suffix == ".ppm" || suffix == ".pnm" || suffix == ".png" ||
	       suffix == ".jpg" || suffix == ".jpeg";
}

std::vector<std::string> list_frames(const std::string &folder)
{
	std::set<std::string, decltype(&is_naturally_before)> sorted(is_naturally_before);
	std::error_code error;
	for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
	     entry.increment(error)) {
		const std::string file = entry->path().filename();
		std::error_code ignored; // reading the frame reports it
		if (!file.starts_with('.') && has_image_suffix(file) &&
		    !entry->is_directory(ignored))
			sorted.insert(entry->path());
	}
	if (error)
		throw BadInput(folder + ": cannot be listed (" + error.message() +
			       "); check its permissions");
	std::vector<std::string> files(sorted.begin(), sorted.end());
	refuse_twins(files);
	return files;
}

File open_frame(const std::string &path)
{
	struct stat status {};
	if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
		throw damaged_frame(path, "this is not a plain file");
	File file = open_input(path);
	char head[4];
	const size_t got = std::fread(head, 1, sizeof(head), file.get());
	if (has_byte_order_mark({ head, got })) {
		const std::string text = read_text(
			path, most_text_bytes, "is too large for a frame; save it as a binary PGM");
		if (!text.starts_with("P2") && !text.starts_with("P3"))
			throw damaged_frame(path,
					    "it was saved as text, but is not a text PGM or PPM");
		file.reset(fmemopen(nullptr, text.size() + 1, "w+"));
		if (!file || std::fwrite(text.data(), text.size(), 1, file.get()) != 1)
			throw std::bad_alloc();
	}
	if (std::fseek(file.get(), 0, SEEK_SET) != 0)
		throw damaged_frame(path, "it cannot be read (" + describe_errno(errno) + ")");
	return file;
}

std::string describe(Size size)
{
	return std::to_string(size.width) + "x" + std::to_string(size.height);
}

BadInput damaged_frame(const std::string &name, const std::string &cause)
{
	return BadInput(name + ": " + cause + "; replace the frame, or take it out");
}

void check_frame_size(Size size, int most_side, const std::string &name)
{
	if (size.width < 1 || size.height < 1)
		throw damaged_frame(name, "the picture is empty");
	if (size.width > most_side || size.height > most_side)
		throw BadInput(name + ": " + describe(size) +
			       " is too large; scale the frames to " + std::to_string(most_side) +
			       " pixels a side or less");
}

NetpbmReader::NetpbmReader(FILE *from, const std::string &file_name, int most_side)
	: file(from), name(file_name)
{
	const int kind = std::getc(file) == 'P' ? std::getc(file) : EOF;
	if (kind != '2' && kind != '3' && kind != '5' && kind != '6')
		throw damaged_frame(name, "this is not a PGM, PPM, PNG or JPEG file");
	is_text = kind <= '3';
	channels = kind == '3' || kind == '6' ? 3 : 1;
	size.width = number();
	size.height = number();
	white = number();
	check_frame_size(size, most_side, name);
	if (white < 1 || white > UINT16_MAX)
		throw damaged_frame(name, "its greatest grey level is not from 1 to 65535");
	if (!is_text && peek(file) == '#')
		skip_late_comments();
}

// Netpbm allows none after the header, as a pixel can look like one. The file's length tells.
void NetpbmReader::skip_late_comments()
{
	const long start = std::ftell(file);
	if (start < 0 || std::fseek(file, 0, SEEK_END) != 0)
		return; // a pipe
	const long first_pixel =
		std::ftell(file) - long(size.area()) * channels * (white > UINT8_MAX ? 2 : 1);
	std::fseek(file, start, SEEK_SET);
	long at = start;
	while (at < first_pixel && peek(file) == '#')
		do
			at++;
		while (byte() != '\n' && at <= first_pixel);
	if (at != first_pixel)
		std::fseek(file, start, SEEK_SET);
}

// The format allows further pictures.
void NetpbmReader::expect_end()
{
	int c = 0;
	do
		c = is_text ? text_byte() : std::getc(file);
	while (std::isspace(c));
	if (c != EOF && !(c == 'P' && std::isdigit(std::getc(file))))
		throw damaged_frame(name, "it has more pixels than the " + describe(size) +
						  " of its header, or was copied as text");
}

void NetpbmReader::read_bytes(void *to, size_t bytes)
{
	if (std::fread(to, bytes, 1, file) != 1)
		throw cut_off();
}

int NetpbmReader::byte()
{
	const int c = getc_unlocked(file);
	if (c == EOF)
		throw cut_off();
	return c;
}

// A comment counts as the line's end.
int NetpbmReader::text_byte()
{
	int c = getc_unlocked(file);
	if (c == '#')
		while (c != '\n' && c != '\r' && c != EOF)
			c = getc_unlocked(file);
	return c;
}

// Takes the one space or line end after the number too.
int NetpbmReader::number()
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
		throw damaged_frame(name, "a number in the file is damaged");
	if (c == '\r' && peek(file) == '\n')
		byte();
	return value;
}

int NetpbmReader::sample()
{
	int value = is_text ? number() : byte();
	if (!is_text && white > UINT8_MAX)
		value = value << 8 | byte();
	if (value > white)
		throw damaged_frame(name, "a pixel is brighter than its header allows");
	return value;
}

} // namespace rtgpu
