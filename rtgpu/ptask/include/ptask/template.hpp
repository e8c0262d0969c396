// SPDX-License-Identifier: MIT
// Templates: what a datablock holds, and so how many threads a kernel needs for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace ptask {

struct Extent {
	uint32_t x = 1, y = 1, z = 1;

	constexpr uint64_t points() const { return uint64_t{ x } * y * z; }
	bool operator==(const Extent &) const = default;
};

// As CUDA's <<<grid, block, shared_bytes>>>.
struct Geometry {
	Extent grid, block;
	uint32_t shared_bytes = 0;

	bool operator==(const Geometry &) const = default;
};

// An element of a meta-data channel: where one record lies, in bytes.
struct Record {
	uint32_t offset, length;
};

struct Template {
	enum class Kind {
		array, // exactly `extent` elements
		stream, // up to `extent.x` elements
		records, // up to `extent.x` bytes, which a meta-data channel cuts into records
		opaque, // exactly `extent.x` bytes, which say nothing about threads
	};

	Kind kind = Kind::array;
	uint32_t stride = 1; // bytes per element
	Extent extent;

	template <typename T>
	static constexpr Template array(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1)
	{
		return { Kind::array, sizeof(T), { x, y, z } };
	}

	template <typename T>
	static constexpr Template stream(uint32_t most)
	{
		return { Kind::stream, sizeof(T), { most } };
	}

	static constexpr Template records(uint32_t most_bytes)
	{
		return { Kind::records, 1, { most_bytes } };
	}

	static constexpr Template opaque(uint32_t bytes) { return { Kind::opaque, 1, { bytes } }; }

	constexpr bool is_variable() const { return kind == Kind::stream || kind == Kind::records; }
	// Of the largest datablock.
	constexpr size_t bytes() const { return extent.points() * stride; }
	// Such as "64x64 elements of 4 bytes".
	std::string describe() const;

	bool operator==(const Template &) const = default;
};

} // namespace ptask
