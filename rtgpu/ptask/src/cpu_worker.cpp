// SPDX-License-Identifier: MIT
// A worker for CPU ptasks. A job of its task lasts until the queue is empty.
#include "dataflow.hpp"

namespace ptask::detail {
namespace {

class CpuWorker : public Worker {
public:
	using Worker::Worker;

private:
	void step(Lock &lock) override;
	void invoke(Lock &lock, Node &node);
};

void CpuWorker::invoke(Lock &lock, Node &node)
{
	// Back that soon, this worker does the next itself: two would only contend for the mutex.
	constexpr double brief_ns = 500;
	double &charge_ns = node.estimate.charge_ns;

	fire(node, host, false);
	settle(core);
	core.dispatch(node.finished < trial_invocations || charge_ns > brief_ns);
	{
		const Unlocked unlocked(lock);

		run_on_cpu(node);
		trace(node, host);
	}
	const auto run_ns = static_cast<double>(finished_ns - started_ns + 1);

	charge_ns += charge_ns > 0 ? (run_ns - charge_ns) / 4 : run_ns;
	complete(node, host, false);
	settle(core); // no other CPU worker is woken before this one has taken its next
}

void CpuWorker::step(Lock &lock)
{
	constexpr int most_per_job = 1024; // then it looks for the run's end
	int result = 0;

	if (!core.scheduler.first_for_cpu()) {
		sleep(lock);
		return;
	}
	{
		const Unlocked unlocked(lock);

		result = begin_job();
	}
	if (result == LGPU_STOP)
		end_run(core);
	if (Node *node = result ? core.scheduler.first_for_cpu() : nullptr) {
		fire(*node, host, false);
		blame({ &node, 1 }, result);
		complete(*node, host, false);
	}
	for (int i = 0; !result && i < most_per_job && core.scheduler.first_for_cpu(); i++)
		invoke(lock, *core.scheduler.first_for_cpu());
	settle_and_dispatch(core);
	const Unlocked unlocked(lock);
	end_job();
}

} // namespace

std::unique_ptr<Worker> make_cpu_worker(Core &core)
{
	return std::make_unique<CpuWorker>(core);
}

} // namespace ptask::detail
