// SPDX-License-Identifier: MIT
// How a signal handler, or another thread, asks the controller to stop.
#pragma once

#include <atomic>

namespace rtgpu::plasma {

struct StopFlag {
	std::atomic<bool> is_asked = false;
	// In the library's wait for a job or a lock, which nothing cuts short. No kernel is
	// resident.
	std::atomic<bool> is_deaf = false;
};

// Thrown once the controller has heard.
struct Stopped {};

class DeafWait {
public:
	explicit DeafWait(StopFlag &flag) : stop(flag) { stop.is_deaf = true; }
	DeafWait(const DeafWait &) = delete;
	~DeafWait() { stop.is_deaf = false; }

private:
	StopFlag &stop;
};

} // namespace rtgpu::plasma
