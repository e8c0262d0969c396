// SPDX-License-Identifier: MIT
// Datablocks, and the one kind of exception.
#pragma once

#include <memory>
#include <span>
#include <stdexcept>

#include "ptask/template.hpp"

namespace ptask {

namespace detail {
struct Core;
struct Datablock;
struct Handles;
} // namespace detail

class Error : public std::runtime_error {
public:
	Error(int error_code, const std::string &cause) : runtime_error(cause), number(error_code)
	{
	}

	// EINVAL: misuse. ETIMEDOUT. ECANCELED: terminated. EIO: a ptask or the device failed.
	// EPIPE: a push after the channel's end. ECONNRESET: a named channel's peer has died.
	int code() const { return number; }

private:
	int number;
};

// A counted reference to a datablock, or to none. The last one returns the block to its pool.
// It may outlive its graph. Another graph of its runtime reads it where it is.
class Block {
public:
	Block() = default;
	Block(const Block &other);
	Block(Block &&other) noexcept;
	Block &operator=(Block other) noexcept;
	~Block();

	explicit operator bool() const { return block; }
	const Template &shape() const;
	size_t count() const; // of elements
	bool is_on_host() const;
	uint64_t gpus() const; // bit n: GPU n has the data

	// Brings the data to the host first, if it is not there.
	template <typename T = std::byte>
	std::span<const T> read() const
	{
		const std::span<const std::byte> bytes = view();

		return { reinterpret_cast<const T *>(bytes.data()), bytes.size() / sizeof(T) };
	}

	// The same, and outdates the GPUs' buffers. It needs the only reference.
	template <typename T = std::byte>
	std::span<T> write()
	{
		const std::span<std::byte> bytes = edit();

		return { reinterpret_cast<T *>(bytes.data()), bytes.size() / sizeof(T) };
	}

	// Of a variable template, up to its limit. It needs the only reference.
	void resize(size_t count);

private:
	friend struct detail::Handles;
	std::span<const std::byte> view() const;
	std::span<std::byte> edit();

	std::shared_ptr<detail::Core> core;
	detail::Datablock *block = nullptr;
};

} // namespace ptask
