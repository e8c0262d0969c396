// SPDX-License-Identifier: MIT
// The CPU work of the synthetic apps.
#pragma once

#include <cstdint>
#include <ctime>

namespace rtgpu {

inline uint64_t thread_cpu_ns()
{
	timespec time{};

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

// By the thread's own clock, so that a preempted job still does all of its work.
inline void burn_cpu(uint64_t duration_ns)
{
	if (!duration_ns)
		return;
	for (const uint64_t start_ns = thread_cpu_ns(); thread_cpu_ns() - start_ns < duration_ns;)
		;
}

} // namespace rtgpu
