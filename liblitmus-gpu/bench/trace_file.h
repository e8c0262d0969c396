// SPDX-License-Identifier: MIT
// Records a domain into a temporary file, and reads that back.
#pragma once

#include <string>
#include <vector>

#include <litmus_gpu_trace.h>

namespace bench {

struct Trace {
	std::vector<lgpu_trace_task> tasks;
	std::vector<lgpu_trace_event> events;
	std::vector<lgpu_trace_job> jobs;
	std::vector<lgpu_trace_graph> graphs;
	std::vector<lgpu_trace_ptask> ptasks; // graph after graph, as are the channels
	std::vector<lgpu_trace_channel> channels;
	std::vector<lgpu_trace_invocation> invocations;
	lgpu_trace_run run{};
};

class Recording {
public:
	explicit Recording(lgpu_domain *recorded);
	Recording(const Recording &) = delete;
	Recording &operator=(const Recording &) = delete;
	~Recording();

	Trace finish();

private:
	lgpu_domain *domain;
	int fd;
};

} // namespace bench
