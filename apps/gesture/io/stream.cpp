// SPDX-License-Identifier: MIT
#include "io/stream.h"

#include <cstdio>

#include <fcntl.h>
#include <unistd.h>

namespace rtgpu::gesture {
namespace {

constexpr const char *stages[] = { "catusb", "xform", "filter", "hidinput" };
// Text, and then NULs.
constexpr size_t header_bytes = 4096;
constexpr int pipe_bytes = 1 << 20; // the most that Linux gives any user by default

size_t read_fully(int fd, void *to, size_t bytes)
{
	size_t done = 0;

	while (done < bytes) {
		const ssize_t got = read(fd, static_cast<char *>(to) + done, bytes - done);

		if (got == 0)
			break;
		if (got < 0 && errno != EINTR)
			throw BadInput("the input cannot be read (" + describe_errno(errno) + ")");
		done += std::max<ssize_t>(got, 0);
	}
	return done;
}

std::string first_line(Stream kind, Size frame)
{
	return "# gesture 1 " + std::to_string(frame.width) + "x" + std::to_string(frame.height) +
	       " " + stages[int(kind)] + "\n";
}

} // namespace

void write_record(int fd, const void *from, size_t bytes)
{
	for (size_t done = 0; done < bytes;) {
		const ssize_t put = write(fd, static_cast<const char *>(from) + done, bytes - done);

		if (put < 0 && errno == EPIPE)
			throw ReaderHasGone();
		if (put < 0 && errno != EINTR)
			throw CannotWrite("the output could not be written (" +
					  describe_errno(errno) +
					  "); make room, or name another place");
		done += std::max<ssize_t>(put, 0);
	}
}

void write_header(int fd, const Header &header)
{
	std::string text = first_line(header.kind, header.calibration.frame);

	text += header.calibration.text();
	text.resize(header_bytes);
	fcntl(fd, F_SETPIPE_SZ, pipe_bytes); // where that is refused, it is only slower
	write_record(fd, text.data(), text.size());
}

bool read_record(int fd, void *to, size_t bytes)
{
	const size_t got = read_fully(fd, to, bytes);

	if (got != 0 && got != bytes)
		throw BadInput("the input is cut off in the middle of a frame");
	return got != 0;
}

Header read_header(int fd, Stream first, Stream last)
{
	const std::string cure = std::string("; pipe 'gesture ") + stages[int(last)] + "' into it";
	char text[header_bytes + 1] = {};
	const size_t got = isatty(fd) ? 0 : read_fully(fd, text, header_bytes);
	Size frame{};

	if (got == 0)
		throw BadInput("there is no input" + cure);
	if (got == header_bytes &&
	    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): four digits fit
	    std::sscanf(text, "# gesture 1 %4dx%4d", &frame.width, &frame.height) == 2 &&
	    std::min(frame.width, frame.height) >= least_frame_side &&
	    std::max(frame.width, frame.height) <= most_frame_side) {
		for (int i = 0; i <= int(Stream::hidinput); i++) {
			Header header = { Stream(i), Calibration(frame) };

			if (!std::string_view(text).starts_with(first_line(header.kind, frame)))
				continue;
			if (header.kind < first || header.kind > last)
				throw BadInput(std::string("the input comes from ") + stages[i] +
					       cure);
			header.calibration.read(text, "the input's header");
			return header;
		}
	}
	throw BadInput("the input is not a stream of this version of gesture" + cure);
}

} // namespace rtgpu::gesture
