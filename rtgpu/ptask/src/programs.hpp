// SPDX-License-Identifier: MIT
// A graph's kernels, loaded on its cards. Ptasks with the same image or source share one copy.
#pragma once

#include <map>

#include "model.hpp"

namespace ptask::detail {

class Programs {
public:
	explicit Programs(Flow &owner) : flow(owner) {}
	Programs(const Programs &) = delete;
	~Programs();

	// Sets Node::handle, and holds the kernel's parameters against the ptask's arguments.
	void load(Node &node);

private:
	void *find(const Node &node);
	void *load_image(const std::string &image, const std::string &entry);
	std::set<int> architectures() const;

	Flow &flow;
	std::map<std::vector<std::string>, void *> kernels;
	std::vector<void *> libraries;
};

} // namespace ptask::detail
