// SPDX-License-Identifier: MIT
#include "task.h"

#include "common/error.h"

#include <unistd.h>

namespace rtgpu::klt {

int check(int result, const char *what)
{
	if (result < 0)
		throw Failure(std::string("cannot ") + what + ": " + lgpu_last_error());
	return result;
}

Domain make_private_domain(lgpu_domain_params params)
{
	const std::string name =
		"klt-" + std::to_string(gettid()) + "-" + std::to_string(lgpu_now_ns());
	params.name = name.c_str();
	params.flags |=
		LGPU_DOMAIN_PRIVATE | LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_NO_CPU_PRIORITIES;
	lgpu_domain *domain = nullptr;
	if (lgpu_domain_create(&domain, &params) < 0)
		throw Failure(
			std::string("cannot set up the device: ") + lgpu_last_error() +
			"; 'rtgpu doctor' says what this host offers, and --device emulated needs no GPU");
	return Domain(domain);
}

Task::Task(lgpu_device device_when_alone)
{
	if (lgpu_task_is_declared()) {
		start(nullptr);
		return;
	}
	own_domain = make_private_domain({ .device = device_when_alone, .max_tasks = 1 });
	start_best_effort(own_domain.get(), "klt-tracker");
}

Task::Task(const lgpu_domain *shared, const std::string &name)
{
	start_best_effort(shared, name);
}

void Task::start(const lgpu_task_params *params)
{
	lgpu_task *task = nullptr;
	check(lgpu_task_start(&task, params), "start the task");
	handle.reset(task);
}

void Task::start_best_effort(const lgpu_domain *domain, const std::string &name)
{
	const lgpu_task_params params{ .name = name.c_str(),
				       .domain = lgpu_domain_get_info(domain)->name,
				       .release = LGPU_BEST_EFFORT };
	start(&params);
}

lgpu_task_info Task::info() const
{
	lgpu_task_info result;
	lgpu_task_get_info(get(), &result);
	return result;
}

bool Task::next_job() const
{
	return check(lgpu_job_wait(get()), "wait for a job") != LGPU_STOP;
}

uint8_t *Task::allocate_pinned(size_t bytes) const
{
	void *memory = nullptr;
	check(lgpu_host_alloc(get(), &memory, bytes), "pin host memory");
	return static_cast<uint8_t *>(memory);
}

} // namespace rtgpu::klt
