// SPDX-License-Identifier: MIT
#pragma once

#include <utility>

#include <unistd.h>

namespace rtgpu::cryptfs {

// A file descriptor that closes itself. It is negative if its open failed.
class Descriptor {
public:
	explicit Descriptor(int opened = -1) : fd(opened) {}
	Descriptor(Descriptor &&other) noexcept : fd(other.release()) {}

	Descriptor &operator=(Descriptor &&other) noexcept
	{
		std::swap(fd, other.fd);
		return *this;
	}

	~Descriptor()
	{
		if (fd >= 0)
			close(fd);
	}

	operator int() const { return fd; }
	int release() { return std::exchange(fd, -1); }

private:
	int fd;
};

} // namespace rtgpu::cryptfs
