// SPDX-License-Identifier: MIT
#include "tracing.hpp"

#include <litmus_gpu_trace.h>

#include "ptask/block.hpp"

namespace ptask::detail {

uint32_t trace_graph(lgpu_domain *domain, const Outline &outline)
{
	std::vector<lgpu_trace_ptask> ptasks(outline.ptasks.size());
	std::vector<lgpu_trace_channel> channels;
	lgpu_trace_graph graph{};

	graph.ptasks = static_cast<uint32_t>(outline.ptasks.size());
	graph.channels = static_cast<uint32_t>(outline.channels.size());
	graph.period_ns = outline.period_ns;
	graph.deadline_ns = outline.deadline_ns;
	outline.name.copy(graph.name, LGPU_NAME_SIZE - 1);
	for (size_t i = 0; i < ptasks.size(); i++) {
		ptasks[i].on_gpu = outline.ptasks[i].on_gpu;
		outline.ptasks[i].name.copy(ptasks[i].name, LGPU_NAME_SIZE - 1);
	}
	channels.reserve(outline.channels.size());
	for (const Outline::Edge &edge : outline.channels)
		channels.push_back({ edge.from, edge.to });
	if (lgpu_domain_trace_graph(domain, &graph, ptasks.data(), channels.data()))
		throw Error(EIO,
			    "cannot trace the graph " + outline.name + ": " + lgpu_last_error());
	return graph.first_label;
}

void trace_invocation(lgpu_task *task, const TracedInvocation &invocation)
{
	const lgpu_trace_invocation record = {
		.label = invocation.label,
		.task = 0,
		.gpu = static_cast<uint16_t>(invocation.gpu < 0 ? LGPU_TRACE_NONE : invocation.gpu),
		.number = invocation.number,
		.queued_ns = invocation.queued_ns,
		.start_ns = invocation.start_ns,
		.finish_ns = invocation.finish_ns,
	};

	lgpu_task_trace_invocation(task, &record);
}

} // namespace ptask::detail
