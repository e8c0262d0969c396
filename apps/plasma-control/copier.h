// SPDX-License-Identifier: MIT
// The explicit copies of H+D and DmapH. A task holds one engine at a time, and the controller's
// holds the execution engine all through a shot, so they are the work of a second task. It owns the
// buffers, and takes a copy engine's lock for each frame.
#pragma once

#include "buffers.h"

#include <condition_variable>
#include <functional>
#include <future>
#include <memory>
#include <thread>

namespace rtgpu::plasma {

class Copier {
public:
	// @domain must have one GPU, and a token to spare.
	Copier(const char *domain, Schemes wanted, PlantProcess &plant);
	~Copier();

	const Buffers &buffers() const { return *owned; }
	// One job, which ends with the kernel.
	std::future<void> serve(const Shot &shot, Patience patience);

private:
	std::future<void> post(std::function<void()> work);
	void work_until_closed();
	void close();
	bool copy_cycle(const Scheme &scheme, Tag tag, Patience patience) const;

	std::unique_ptr<bench::Task> task; // the thread's
	std::unique_ptr<Buffers> owned;
	std::mutex mutex; // guards the next two
	std::packaged_task<void()> posted;
	bool is_closing = false;
	std::condition_variable changed;
	std::thread thread;
};

} // namespace rtgpu::plasma
