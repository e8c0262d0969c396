// SPDX-License-Identifier: MIT
// A graph as the domain's trace shows it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <litmus_gpu_domain.h>

namespace ptask::detail {

struct Outline {
	struct Vertex {
		std::string name;
		bool on_gpu;
	};

	struct Edge {
		uint32_t from, to; // places in `ptasks`
	};

	std::string name;
	uint64_t period_ns, deadline_ns;
	std::vector<Vertex> ptasks;
	std::vector<Edge> channels;
};

// Returns the first ptask's label; the others' follow it. Throws Error.
uint32_t trace_graph(lgpu_domain *domain, const Outline &outline);

struct TracedInvocation {
	uint32_t label;
	int gpu; // -1 on the CPU
	uint64_t number; // counted from 0 for each ptask
	uint64_t queued_ns;
	uint64_t start_ns, finish_ns; // those of its engine hold, which others may have shared
};

// From @task's own thread, inside a job. It allocates nothing and never waits.
void trace_invocation(lgpu_task *task, const TracedInvocation &invocation);

} // namespace ptask::detail
