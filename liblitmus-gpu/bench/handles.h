// SPDX-License-Identifier: MIT
// Domains and tasks that close themselves, and failures as exceptions.
#pragma once

#include <atomic>
#include <cerrno>
#include <ctime>
#include <memory>
#include <stdexcept>
#include <string>

#include <unistd.h>

#include <litmus_gpu_domain.h>

namespace bench {

constexpr uint64_t us = 1000, ms = 1000 * us, second = 1000 * ms;
constexpr size_t KiB = 1024, MiB = 1024 * KiB;

inline int check(int result)
{
	if (result < 0)
		throw std::runtime_error(lgpu_last_error());
	return result;
}

inline void sleep_until(uint64_t time_ns)
{
	const timespec time = { static_cast<time_t>(time_ns / second),
				static_cast<long>(time_ns % second) };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, nullptr) == EINTR)
		;
}

inline void sleep_for(uint64_t duration_ns)
{
	sleep_until(lgpu_now_ns() + duration_ns);
}

template <typename Action>
double time_ns(Action &&action)
{
	const uint64_t start_ns = lgpu_now_ns();

	action();
	return static_cast<double>(lgpu_now_ns() - start_ns);
}

inline std::string unique_name()
{
	static std::atomic<int> count;

	return "private-" + std::to_string(getpid()) + "-" + std::to_string(count++);
}

class Domain {
public:
	explicit Domain(lgpu_domain_params params)
	{
		const std::string fresh = unique_name();
		lgpu_domain *created = nullptr;

		params.name = params.name ? params.name : fresh.c_str();
		check(lgpu_domain_create(&created, &params));
		handle.reset(created);
	}

	operator lgpu_domain *() const { return handle.get(); }
	const lgpu_domain_info &info() const { return *lgpu_domain_get_info(handle.get()); }
	const char *name() const { return info().name; }

private:
	std::unique_ptr<lgpu_domain, void (*)(lgpu_domain *)> handle{ nullptr, lgpu_domain_close };
};

class Task {
public:
	Task(const char *domain, lgpu_task_params params)
	{
		lgpu_task *started = nullptr;

		params.domain = domain;
		check(lgpu_task_start(&started, &params));
		handle.reset(started);
	}

	operator lgpu_task *() const { return handle.get(); }

	lgpu_buffer *buffer(size_t size, unsigned int flags = 0) const
	{
		lgpu_buffer *created = nullptr;

		check(lgpu_buffer_create(handle.get(), &created, size, flags));
		return created;
	}

	unsigned char *pinned(size_t size) const
	{
		void *memory = nullptr;

		check(lgpu_host_alloc(handle.get(), &memory, size));
		return static_cast<unsigned char *>(memory);
	}

	lgpu_task_info info() const
	{
		lgpu_task_info result;

		lgpu_task_get_info(handle.get(), &result);
		return result;
	}

	// Starts the next job, and takes a token.
	void enter() const
	{
		check(lgpu_job_wait(handle.get()));
		check(lgpu_token_acquire(handle.get()));
	}

private:
	std::unique_ptr<lgpu_task, int (*)(lgpu_task *)> handle{ nullptr, lgpu_task_stop };
};

} // namespace bench
