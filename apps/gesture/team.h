// SPDX-License-Identifier: MIT
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include <sched.h>

namespace rtgpu::gesture {

// Fork and join, with a thread for each CPU that the caller may use. The caller is one of them.
class Team {
public:
	Team()
	{
		cpu_set_t cpus;
		const int size = sched_getaffinity(0, sizeof(cpus), &cpus) ? 1 : CPU_COUNT(&cpus);

		for (int i = 1; i < size; i++)
			threads.emplace_back([this](const std::stop_token &stop) { serve(stop); });
	}

	// Calls @work for 0 to @count - 1. Throws what the lowest item that failed has thrown.
	void for_each(int count, const std::function<void(int)> &work)
	{
		std::unique_lock lock(mutex);

		job = &work;
		next = 0;
		end = unfinished = failed_item = count;
		failure = nullptr;
		forked.notify_all();
		help(lock);
		joined.wait(lock, [&] { return unfinished == 0; });
		if (failure)
			std::rethrow_exception(failure);
	}

private:
	void serve(const std::stop_token &stop)
	{
		std::unique_lock lock(mutex);

		while (forked.wait(lock, stop, [&] { return next < end; }))
			help(lock);
	}

	void help(std::unique_lock<std::mutex> &lock)
	{
		while (next < end) {
			const int item = next++;
			std::exception_ptr thrown;

			lock.unlock();
			try {
				(*job)(item);
			} catch (...) {
				thrown = std::current_exception();
			}
			lock.lock();
			if (thrown && item < failed_item) {
				failure = thrown;
				failed_item = item;
			}
			if (--unfinished == 0)
				joined.notify_one();
		}
	}

	std::mutex mutex;
	std::condition_variable_any forked;
	std::condition_variable joined;
	const std::function<void(int)> *job = nullptr;
	int next = 0, end = 0, unfinished = 0, failed_item = 0;
	std::exception_ptr failure;
	std::vector<std::jthread> threads; // last, so that they end first
};

} // namespace rtgpu::gesture
