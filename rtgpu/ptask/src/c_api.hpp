// SPDX-License-Identifier: MIT
// What stands behind the handles of ptask.h.
#pragma once

#include <deque>
#include <variant>

#include "errors.hpp"
#include "ptask.h"
#include "ptask/named_channel.hpp"

struct ptask_template {
	ptask::Template shape;
};

// A port is described before its ptask exists, and made with it.
struct ptask_port {
	std::string name;
	ptask_port_kind kind;
	ptask::Binding binding;
	const ptask_template *shape;
	const ptask_port *partner;
	std::vector<std::byte> value;
	std::optional<ptask::Port> made;
};

struct ptask_ptask {
	ptask::Ptask handle;
};

struct ptask_channel {
	std::variant<ptask::Channel, ptask::NamedChannel> handle;
};

struct ptask_graph {
	std::shared_ptr<ptask::Runtime> runtime;
	ptask::Graph graph;
	std::deque<ptask_template> templates;
	std::deque<ptask_port> ports;
	std::deque<ptask_ptask> ptasks;
	std::deque<ptask_channel> channels;
};

namespace ptask::detail {

// Of the exception that is being handled: keeps its cause, and gives its negated number.
int note_exception() noexcept;

template <typename Action>
int guarded(Action action) noexcept
{
	try {
		if constexpr (std::is_void_v<decltype(action())>)
			action();
		else
			return action();
		return 0;
	} catch (...) {
		return note_exception();
	}
}

template <typename T>
T &given(T *pointer, const char *what)
{
	if (!pointer)
		refuse(std::string(what) + " is NULL");
	return *pointer;
}

inline Timeout timeout_of(uint64_t timeout_ns)
{
	return timeout_ns >= INT64_MAX ? forever : Timeout(timeout_ns);
}

} // namespace ptask::detail
