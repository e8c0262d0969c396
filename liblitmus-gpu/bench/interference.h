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

class Jobs {
public:
	virtual ~Jobs() = default;
	// Runs one job, which arrives at that time, to its end.
	virtual void run(uint64_t arrival_ns) = 0;
};

// Plain CUDA: a stream per task, the urgent one's at top priority. With @chunk_bytes 0 a job is
// queued whole and waited for once; otherwise it waits after each chunk.
std::unique_ptr<Jobs> driver_jobs(const Workload &workload, size_t chunk_bytes);
std::unique_ptr<Jobs> library_jobs(const Workload &workload, const char *domain);

} // namespace bench
