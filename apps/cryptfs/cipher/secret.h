// SPDX-License-Identifier: MIT
#pragma once

#include <cstring>

namespace rtgpu::cryptfs {

// A plain value that is never copied by accident, and is wiped when it goes.
template <typename Plain>
struct Secret : Plain {
	Secret() : Plain{} {}
	Secret(const Secret &) = delete;
	Secret &operator=(const Secret &) = delete;
	~Secret() { explicit_bzero(static_cast<Plain *>(this), sizeof(Plain)); }
};

} // namespace rtgpu::cryptfs
