// SPDX-License-Identifier: MIT
// What the stages send each other: a header of text, and then records of one size.
#pragma once

#include "common/error.h"
#include "core/calibration.h"

namespace rtgpu::gesture {

// Thrown when nobody reads the output any more.
struct ReaderHasGone {};

struct CannotWrite : Failure {
	using Failure::Failure;
};

// Named after the stage that writes it.
enum class Stream { catusb, xform, filter, hidinput };

struct Header {
	Stream kind;
	Calibration calibration;
};

// They throw ReaderHasGone, or CannotWrite.
void write_header(int fd, const Header &header);
void write_record(int fd, const void *from, size_t bytes);

// They throw BadInput. The stream must be of a kind from @first to @last.
Header read_header(int fd, Stream first, Stream last);
// False at the stream's end.
bool read_record(int fd, void *to, size_t bytes);

} // namespace rtgpu::gesture
