// SPDX-License-Identifier: MIT
// What a ptask's handle does while its graph runs.
#include "core.hpp"
#include "errors.hpp"

namespace ptask {

using namespace detail;

namespace {

Node &checked(Node *node)
{
	if (!node)
		refuse("the handle stands for no ptask");
	return *node;
}

} // namespace

Ptask &Ptask::set_priority(int priority, int proxy_nice)
{
	const Lock lock(checked(node).flow->core->mutex);
	Scheduler &scheduler = node->flow->core->scheduler;

	if (priority < 1 || priority > 1000 || proxy_nice < -20 || proxy_nice > 19)
		refuse(node->describe() + ": a priority is 1 to 1000, and a nice value -20 to 19");
	node->priority = priority;
	node->proxy_nice = proxy_nice;
	if (node->queue && scheduler.has_priorities()) {
		if (!node->flow->params.proxy_from_push)
			node->nice = proxy_nice;
		node->queue->remove(*node);
		scheduler.admit(*node);
	}
	return *this;
}

const std::string &Ptask::name() const
{
	return checked(node).name;
}

State Ptask::state() const
{
	const Lock lock(checked(node).flow->core->mutex);

	return node->state;
}

uint64_t Ptask::invocations() const
{
	const Lock lock(checked(node).flow->core->mutex);

	return node->finished;
}

} // namespace ptask
