// SPDX-License-Identifier: MIT
// Folders of frames, and the Netpbm format. Everything here throws BadInput.
#pragma once

#include "common/error.h"
#include "common/file.h"
#include "common/size.h"

#include <cstdio>
#include <vector>

namespace rtgpu {

// Whether @name ends as that of a Netpbm, PNG or JPEG file does.
bool has_image_suffix(const std::string &name);
// The paths of such files, in natural order. Hidden ones are left out.
std::vector<std::string> list_frames(const std::string &folder);
// Text with a byte-order mark is given as plain text.
File open_frame(const std::string &path);

// Such as "640x480".
std::string describe(Size size);
BadInput damaged_frame(const std::string &name, const std::string &cause);
void check_frame_size(Size size, int most_side, const std::string &name);

// PGM or PPM, text or binary, of any depth. Its messages begin with @file_name.
class NetpbmReader {
public:
	// Reads the header.
	NetpbmReader(FILE *from, const std::string &file_name, int most_side);

	// The next one, from 0 to `white`.
	int sample();
	// Of a binary file: the next samples as they are stored.
	void read_bytes(void *to, size_t bytes);
	// After the last sample. A surplus shows that the header does not describe the pixels.
	void expect_end();

	Size size{};
	int channels = 1;
	int white = 0;
	bool is_text = false;

private:
	BadInput cut_off() const { return damaged_frame(name, "the file is cut off"); }
	int byte();
	int text_byte();
	int number();
	void skip_late_comments();

	FILE *file;
	const std::string &name;
};

} // namespace rtgpu
