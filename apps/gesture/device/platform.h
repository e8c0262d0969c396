// SPDX-License-Identifier: MIT
#pragma once

#include "device/gpu.h"

#include <handles.h>

#include <optional>

namespace rtgpu::gesture {

// The domain that the program runs in: a task set's, the one in $LGPU_DOMAIN, or else its own.
class Platform {
public:
	// The arguments are for a domain of its own.
	explicit Platform(lgpu_device device, bool is_real_time = false);

	const lgpu_domain_info &info() const { return *lgpu_domain_get_info(domain.get()); }
	bool is_emulated() const { return info().device == LGPU_DEVICE_EMULATED; }

	// The calling thread as a task: the one that a task set has declared, or a best-effort one.
	const bench::Task &task();

	// The declared task's, once task() has been called.
	std::string name() const
	{
		return own_task && lgpu_task_is_declared() ? own_task->info().name : "gesture";
	}

	// Plain CUDA if the domain is its own and has a card. Otherwise the task's, which is
	// arbitrated, and whose every call waits for its work.
	Gpu &gpu();

private:
	std::unique_ptr<lgpu_domain, void (*)(lgpu_domain *)> domain{ nullptr, lgpu_domain_close };
	bool is_shared;
	std::optional<bench::Task> own_task;
	std::unique_ptr<Gpu> own_gpu;
};

} // namespace rtgpu::gesture
