// SPDX-License-Identifier: MIT
// Owners for the handles of liblitmus-gpu. A failed call throws.
#pragma once

#include <litmus_gpu_domain.h>

#include <memory>
#include <string>

namespace rtgpu::klt {

// Throws Failure, "cannot @what: cause", unless @result is 0 or more.
int check(int result, const char *what);

struct DomainCloser {
	void operator()(lgpu_domain *domain) const { lgpu_domain_close(domain); }
};
using Domain = std::unique_ptr<lgpu_domain, DomainCloser>;

// A domain that ends with this process, however that ends, and whose tasks need no release.
Domain make_private_domain(lgpu_domain_params params);

// The calling thread as a task.
class Task {
public:
	// The one that a task set has declared, or else a best-effort task in a domain of its own.
	explicit Task(lgpu_device device_when_alone);
	// A best-effort task in @shared.
	Task(const lgpu_domain *shared, const std::string &name);

	lgpu_task *get() const { return handle.get(); }
	lgpu_task_info info() const;
	// Ends a job and waits for the next. False when the run is over.
	bool next_job() const;
	// Pinned, and there for as long as the task.
	uint8_t *allocate_pinned(size_t bytes) const;

private:
	struct Stopper {
		void operator()(lgpu_task *task) const { lgpu_task_stop(task); }
	};

	void start(const lgpu_task_params *params);
	void start_best_effort(const lgpu_domain *domain, const std::string &name);

	Domain own_domain;
	std::unique_ptr<lgpu_task, Stopper> handle;
};

} // namespace rtgpu::klt
