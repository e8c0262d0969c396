// SPDX-License-Identifier: MIT
// A ptask of a periodic graph is a sporadic task, and an invocation is its job. It does its own
// copies, so it never waits for a best-effort worker.
#include "dataflow.hpp"

namespace ptask::detail {
namespace {

class PeriodicWorker : public Worker {
public:
	PeriodicWorker(Core &runtime, Node &own) : Worker(runtime), node(own) {}

private:
	bool has_graph() const override { return node.flow->phase == Flow::Phase::running; }
	void step(Lock &lock) override;
	int begin(int &space);
	int run(int space);

	Node &node;
	uint64_t earliest_ns = 0; // of its next release
};

int PeriodicWorker::begin(int &space)
{
	int result = begin_job(node.queued_ns);
	lgpu_task_info info;

	if (!result && node.on_gpu)
		result = lgpu_token_acquire(task);
	lgpu_task_get_info(task, &info);
	earliest_ns = info.release_ns + node.flow->params.period_ns;
	space = !node.on_gpu ? host : info.gpu >= 0 ? info.gpu : std::countr_zero(gpus);
	return result;
}

int PeriodicWorker::run(int space)
{
	Node *const nodes[] = { &node };

	if (space == host) {
		run_on_cpu(node);
		return 0;
	}
	int result = copy_inputs(nodes, space);

	result = result ?: execute(nodes);
	for (const Socket *output : node.outputs)
		if (!result && !node.is_skipped && is_read_on_host(*output))
			result = batch.add(task, LGPU_OUT, output->block->piece(host, space));
	return batch.flush(task, LGPU_OUT) ?: result;
}

void PeriodicWorker::step(Lock &lock)
{
	// The library's own sleep is exact, but terminating the graph cannot end it.
	constexpr uint64_t last_stretch_ns = 50'000'000;
	Node *const nodes[] = { &node };
	int space = host, result = 0;

	if (node.state != State::queued) {
		sleep(lock, LGPU_FOREVER, false);
		return;
	}
	if (earliest_ns > lgpu_now_ns() + last_stretch_ns) {
		sleep(lock, earliest_ns - last_stretch_ns, false);
		return;
	}
	{
		const Unlocked unlocked(lock);

		result = begin(space);
	}
	if (result == LGPU_STOP)
		end_run(core);
	if (node.state == State::queued) {
		fire(node, space, false);
		settle_and_dispatch(core);
		{
			const Unlocked unlocked(lock);

			blame(nodes, result ?: run(space));
			trace(node, space);
		}
		complete(node, space, false, node.on_gpu);
		settle_and_dispatch(core);
	}
	const Unlocked unlocked(lock);
	end_job();
}

} // namespace

std::unique_ptr<Worker> make_periodic_worker(Core &core, Node &node)
{
	return std::make_unique<PeriodicWorker>(core, node);
}

} // namespace ptask::detail
