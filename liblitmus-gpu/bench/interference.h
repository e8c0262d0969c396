// SPDX-License-Identifier: MIT
#pragma once

#include <memory>

#include "handles.h"

namespace bench {

// Each job copies @bytes in, runs one kernel, and copies @bytes out.
struct Workload {
	bool urgent;
	size_t bytes;
	unsigned int waves; // of blocks that fill the card
	uint64_t wave_ns;
};

constexpr Workload urgent_workload = { true, 1 * MiB, 1, 60 * us };
constexpr Workload batch_workload = { false, 128 * MiB, 8, 56 * us };
constexpr uint64_t urgent_gap_ns = 3 * ms; // from one urgent job's end until the next arrives

// GPUSync as it is set up for speed between threads, and between processes.
constexpr uint32_t process_modes = LGPU_DOMAIN_PIPELINE;
constexpr uint32_t thread_modes = process_modes | LGPU_DOMAIN_LOOKAHEAD | LGPU_DOMAIN_OVERTAKE;

// The driver's tasks have no CPU priorities, so neither have these.
constexpr lgpu_domain_params gpusync(uint32_t modes, size_t chunk_bytes, uint64_t spin_ns = 0)
{
	return { .flags = LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_NO_CPU_PRIORITIES | modes,
		 .device = LGPU_DEVICE_CUDA,
		 .tokens_per_gpu = LGPU_TOKENS_UNLIMITED,
		 .engine_order = LGPU_ORDER_PRIORITY,
		 .chunk_bytes = chunk_bytes,
		 .spin_ns = spin_ns };
}

class Jobs {
public:
	virtual ~Jobs() = default;
	// Runs one job to its end, and returns when it arrived: now, unless it is periodic.
	virtual uint64_t run() = 0;

	// An unannounced job arrives when its thread wakes, so the host's timer is no part of it.
	double response_us(uint64_t gap_ns)
	{
		if (gap_ns)
			sleep_for(gap_ns);
		const uint64_t arrival_ns = run();

		return static_cast<double>(lgpu_now_ns() - arrival_ns) / us;
	}
};

enum class Waits { after_job, after_chunk, after_step };

// Plain CUDA: a stream per task, the urgent one's at top priority. Chunks have 2 MiB.
std::unique_ptr<Jobs> driver_jobs(const Workload &workload, Waits waits);
std::unique_ptr<Jobs> library_jobs(const Workload &workload, const char *domain, bool periodic);

} // namespace bench
