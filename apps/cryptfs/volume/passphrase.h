// SPDX-License-Identifier: MIT
// Reading a passphrase, without leaving copies of it. Everything here throws BadInput.
#pragma once

#include <string>
#include <string_view>

namespace rtgpu::cryptfs {

struct Passphrase {
	static constexpr size_t max_bytes = 1000;

	// The first line, without its ending. Nothing after it is read.
	void read(int fd, const std::string &source);
	// From the terminal, without an echo.
	void ask(const char *prompt);

	operator std::string_view() const { return { bytes, size }; }

	char bytes[max_bytes + 8]; // and a byte-order mark and a line's ending
	size_t size;
};

} // namespace rtgpu::cryptfs
