// SPDX-License-Identifier: MIT
// A task that copies by any method, and the timing of a step that is repeated.
#pragma once

#include <array>
#include <vector>

#include "handles.h"
#include "result.h"

namespace bench {

inline constexpr lgpu_direction directions[] = { LGPU_IN, LGPU_OUT };
constexpr lgpu_task_params one_long_job = { .period_ns = 1000 * second };
constexpr size_t most_mapped_bytes = 64 * MiB; // fits a card without a resizable BAR

inline std::string name_of(lgpu_direction direction)
{
	return direction == LGPU_IN ? "in" : "out";
}

// "auto", "cuda" or "emulated". The result is never LGPU_DEVICE_AUTO.
lgpu_device device_named(const std::string &name);
// A domain of this process alone, whose tasks are normal ones to the CPUs' scheduler.
lgpu_domain_params private_domain(lgpu_device device, uint32_t modes = 0);
// NULL where the host cannot map device memory; then @why_not says why.
lgpu_buffer *mapped_buffer(const Task &task, size_t bytes, unsigned int flags,
			   std::string &why_not);
// Bytes that differ from place to place, and from seed to seed.
void fill(void *memory, size_t bytes, uint32_t seed);

// Once made, it is in a job and holds a token.
class Copier {
public:
	Copier(const Domain &domain, size_t bytes, const lgpu_task_params &params = one_long_job);

	// Those that this host has, without auto.
	std::vector<lgpu_method> methods() const;
	void copy(lgpu_buffer *buffer, lgpu_method method, lgpu_direction direction,
		  size_t size) const;
	// IORW and auto use the mapped buffer, and the others the plain one.
	void copy(lgpu_method method, lgpu_direction direction, size_t size) const;

	const Task task;
	std::string why_unmapped;
	lgpu_buffer *const plain, *const mapped;
	unsigned char *const host; // pinned
};

// Repeats @step for @duration_ns, and @least times or more. No time falls between two samples.
template <typename Step, typename Record>
void repeat(uint64_t duration_ns, int least, const Step &step, const Record &record)
{
	uint64_t before_ns = lgpu_now_ns();

	for (const uint64_t end_ns = before_ns + duration_ns; before_ns < end_ns || least > 0;
	     least--) {
		step();
		const uint64_t after_ns = lgpu_now_ns();

		record(static_cast<double>(after_ns - before_ns));
		before_ns = after_ns;
	}
}

template <typename Step>
void warm_up(uint64_t duration_ns, const Step &step)
{
	repeat(duration_ns, 1, step, [](double) {});
}

// The median time of a copy of the mapped buffer by each of @methods. They take turns, so that
// noise meets all alike.
Samples median_copy_ns(const Copier &copier, const std::vector<lgpu_method> &methods,
		       lgpu_direction direction, size_t size);

} // namespace bench
