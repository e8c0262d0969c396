// SPDX-License-Identifier: MIT
// Running a graph, and terminating it.
#include <algorithm>

#include "dataflow.hpp"
#include "errors.hpp"
#include "fusion.hpp"
#include "named/owner.hpp"
#include "plan.hpp"
#include "programs.hpp"
#include "tracing.hpp"

namespace ptask {
namespace detail {
namespace {

void start_periodic_workers(Flow &flow, std::span<Node *const> order)
{
	const std::vector<uint64_t> deadlines_ns = plan_deadlines(flow, order);
	Core &core = *flow.core;

	for (Node &node : flow.nodes) {
		const int gpu = node.pin != nowhere	 ? node.pin :
				core.params.gpus.empty() ? 0 :
							   core.params.gpus[0];

		flow.workers.push_back(make_periodic_worker(core, node));
		node.worker = flow.workers.back().get();
		node.worker->start(
			flow.params.name + "/" + node.name,
			{ .period_ns = flow.params.period_ns,
			  .deadline_ns = deadlines_ns[node.index],
			  .release = LGPU_SPORADIC,
			  .gpu = node.on_gpu ? LGPU_PIN(gpu) : 0,
			  .flags = node.on_gpu ? LGPU_TASK_REACHES_CLUSTER : LGPU_TASK_NO_GPU });
		flow.gpus |= node.worker->gpus;
	}
	if (std::ranges::any_of(flow.pipes, [](const Pipe &pipe) {
		    return !pipe.to && pipe.params.delivery == Delivery::in_place;
	    }))
		core.start_readers(flow.gpus);
}

void start_shared_workers(Flow &flow, std::span<Node *const> order)
{
	Core &core = *flow.core;

	if (!std::ranges::all_of(order, &Node::on_gpu))
		core.start_cpu_workers();
	if (std::ranges::any_of(order, &Node::on_gpu)) {
		core.start_gpu_workers();
		for (const int gpu : core.params.gpus)
			flow.gpus |= bit(gpu);
	}
	plan_places(flow, order);
}

void load_kernels(Flow &flow)
{
	if (!flow.gpus)
		return;
	load_driver();
	flow.programs = std::make_unique<Programs>(flow);
	for (Node &node : flow.nodes) {
		try {
			if (node.on_gpu && !node.kernel.launcher && !node.kernel.synthetic_ns)
				flow.programs->load(node);
		} catch (const Error &error) {
			throw Error(error.code(), node.describe() + ": " + error.what());
		}
	}
	for (Segment &segment : flow.segments)
		segment.fusion =
			std::make_shared<Fusion>(segment, flow.core->contexts[segment.gpu]);
}

Outline outline_of(const Flow &flow)
{
	Outline outline = { flow.params.name, flow.params.period_ns, flow.params.deadline_ns };

	for (const Node &node : flow.nodes)
		outline.ptasks.push_back({ node.name, node.on_gpu });
	for (const Pipe &pipe : flow.pipes)
		if (pipe.from && pipe.to)
			outline.channels.push_back(
				{ pipe.from->node->index, pipe.to->node->index });
	return outline;
}

void start(Flow &flow, std::span<Node *const> order)
{
	Core &core = *flow.core;
	const std::lock_guard setting_up(core.set_up);
	std::list<Store> stores;

	(flow.is_periodic() ? start_periodic_workers : start_shared_workers)(flow, order);
	std::list<Pool> pools = plan_pools(flow);

	if (!core.is_emulated())
		load_kernels(flow);
	flow.first_label = trace_graph(core.domain.get(), outline_of(flow));
	for (Pipe &pipe : flow.pipes)
		if (!pipe.params.name.empty())
			flow.owners.push_back(std::make_unique<named::Owner>(pipe, pools, stores));
	stores.emplace_back(core.domain.get(), std::move(pools), flow.gpus);

	const Lock lock(core.mutex);

	for (Store &store : stores)
		flow.stores.push_back(&store);
	core.stores.splice(core.stores.end(), stores);
	core.scheduler.resize(std::ssize(flow.nodes));
	core.flows.push_back(&flow);
	flow.phase = Flow::Phase::running;
	for (const auto &owner : flow.owners)
		owner->start();
	for (Node &node : flow.nodes) {
		touch(node);
		if (node.worker)
			node.worker->wake.notify();
	}
	settle_and_dispatch(core);
}

void stop_flowing(Flow &flow, Lock &lock)
{
	Core &core = *flow.core;

	halt(flow);
	{
		const Unlocked unlocked(lock);

		flow.owners.clear();
	}
	while (flow.busy)
		flow.drained.wait(lock, LGPU_FOREVER);
	empty(flow);
	settle_and_dispatch(core); // it may have had other graphs' blocks
	for (Store *store : flow.stores) {
		for (Pool &pool : store->pools) {
			pool.maker = nullptr;
			pool.freed = nullptr;
		}
	}
	std::erase(core.flows, &flow);
	core.scheduler.resize(-std::ssize(flow.nodes));
}

// Flow::lifecycle is held.
void stop(Flow &flow)
{
	Lock lock(flow.core->mutex);

	if (std::exchange(flow.phase, Flow::Phase::terminated) == Flow::Phase::running)
		stop_flowing(flow, lock);
	{
		const Unlocked unlocked(lock);

		flow.owners.clear(); // of a graph whose start has failed
		for (const auto &worker : flow.workers)
			worker->stop();
		for (Segment &segment : flow.segments)
			segment.fusion.reset();
		flow.programs.reset();
	}
	if (!flow.params.keeps_pools)
		for (Store *store : std::exchange(flow.stores, {}))
			store->is_retired = flow.core->has_unused_store = true;
	flow.core->reap(lock);
}

} // namespace

Flow::Flow(std::shared_ptr<Core> runtime, GraphParams graph_params)
	: core(std::move(runtime)), params(std::move(graph_params))
{
}

Flow::~Flow()
{
	params.keeps_pools = false;
	stop(*this);
}

} // namespace detail

using namespace detail;

// A graph that is refused can be mended and run again. One whose start has failed is terminated.
void Graph::run()
{
	const std::lock_guard changing(flow->lifecycle);

	if (flow->phase != Flow::Phase::building)
		refuse("graph " + flow->params.name + " has been run already");
	const std::vector<Node *> order = check_and_sort(*flow);

	for (Node &node : flow->nodes)
		plan_call(node);
	try {
		start(*flow, order);
	} catch (...) {
		stop(*flow);
		throw;
	}
}

void Graph::terminate()
{
	if (Worker::is_current_thread())
		throw Error(EDEADLK, "a ptask cannot terminate a graph: throw to end its own");
	const std::lock_guard changing(flow->lifecycle);

	stop(*flow);
}

Statistics Graph::statistics() const
{
	const Lock lock(flow->core->mutex);

	return flow->statistics;
}

} // namespace ptask
