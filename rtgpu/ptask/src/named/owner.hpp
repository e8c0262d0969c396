// SPDX-License-Identifier: MIT
// The graph's end of a named channel. It stands where the program would push or pull.
#pragma once

#include "named/link.hpp"

namespace ptask::detail::named {

class Owner : Link {
public:
	// Takes the name, and moves the channel's pool from @planned to a store of its own.
	Owner(Pipe &named, std::list<Pool> &planned, std::list<Store> &stores);
	Owner(const Owner &) = delete;
	// Before the graph's stores are retired. The mutex is not held.
	~Owner();

	// Once the graph runs. The mutex is held.
	void start();

private:
	enum class Stage { alone, welcomed, supplied, linked, parted };

	void receive();
	void answer_knock();
	bool shake_hands(const Message &message);
	bool hear(const Message &message);
	void part(const Error *cause);

	void send();
	std::optional<Error> ending() const;
	void forward(Lock &lock);

	Pipe &pipe;
	Flow &flow;
	const bool is_input;
	const Descriptor listener;

	// The receiver's own.
	Stage stage = Stage::alone;
	std::vector<Datablock *> kept; // by a peer that has left, so they are never written again
};

} // namespace ptask::detail::named
