// SPDX-License-Identifier: MIT
// A worker's life as a task.
#include "worker.hpp"

#include <algorithm>
#include <csignal>
#include <future>

#include "core.hpp"
#include "dataflow.hpp"
#include "driver.hpp"
#include "errors.hpp"

namespace ptask::detail {
namespace {

constexpr uint64_t start_check_ns = 10'000'000, end_check_ns = 100'000'000;

thread_local bool is_worker;

// Threads that start meanwhile inherit that, so signals go to the program's own.
class SignalsBlocked {
public:
	SignalsBlocked()
	{
		sigset_t all;

		sigfillset(&all);
		for (const int fault : { SIGSEGV, SIGBUS, SIGFPE, SIGILL })
			sigdelset(&all, fault);
		pthread_sigmask(SIG_BLOCK, &all, &before);
	}

	~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }

private:
	sigset_t before;
};

} // namespace

bool Worker::is_current_thread()
{
	return is_worker;
}

void Worker::join_domain(lgpu_task_params params)
{
	const auto note_gpu = [](const lgpu_launch *on, void *self) {
		auto &worker = *static_cast<Worker *>(self);

		worker.gpus |= bit(on->gpu);
		if (on->device == LGPU_DEVICE_CUDA && !worker.core.contexts[on->gpu])
			worker.core.contexts[on->gpu] = current_context();
		return 0;
	};

	// The place that $LGPU_TASK names is the program's own.
	lgpu_thread_assign("");
	params.domain = core.info().name;
	check(lgpu_task_start(&task, &params), params.name);
	if (!(params.flags & LGPU_TASK_NO_GPU))
		check(lgpu_task_warm_up(task, note_gpu, this), params.name);
	is_best_effort = params.release == LGPU_BEST_EFFORT;
	if (is_best_effort && core.params.nice)
		check(lgpu_task_set_nice(task, core.params.nice), params.name);
}

void Worker::start(const std::string &name, lgpu_task_params params)
{
	const SignalsBlocked blocked;
	std::promise<void> joining;
	std::future<void> joined = joining.get_future();

	params.name = name.c_str();
	thread = std::thread([this, params, joining = std::move(joining)]() mutable {
		is_worker = true;
		pthread_setname_np(pthread_self(), std::string(params.name).substr(0, 15).c_str());
		try {
			join_domain(params);
		} catch (const Error &) {
			if (task)
				lgpu_task_stop(task);
			joining.set_exception(std::current_exception());
			return;
		}
		joining.set_value();
		serve();
		lgpu_task_stop(task);
	});
	try {
		joined.get();
	} catch (const Error &) {
		thread.join();
		throw;
	}
}

bool Worker::has_graph() const
{
	return !core.stores.empty();
}

void Worker::serve()
{
	Lock lock(core.mutex);

	// The domain's release waits for the declared ones, which should not come before set-up
	// ends.
	while (!is_stopping && !has_graph())
		wake.wait(lock, lgpu_now_ns() + start_check_ns);
	if (!is_stopping) {
		const Unlocked unlocked(lock);

		lgpu_task_ready(task); // its first job meets any error again
	}
	while (!is_stopping)
		step(lock);
}

void Worker::stop()
{
	if (!thread.joinable())
		return;
	{
		const Lock lock(core.mutex);

		is_stopping = true;
		wake.notify();
	}
	thread.join();
}

void Worker::sleep(Lock &lock, uint64_t until_ns, bool may_spin)
{
	if (has_left_run) {
		wake.wait(lock, LGPU_FOREVER);
	} else if (lgpu_domain_is_over(core.domain.get())) {
		end_run(core);
		has_left_run = true;
		const Unlocked unlocked(lock);
		if (is_best_effort)
			lgpu_job_wait(task); // the other tasks wait to hear that it has no job left
	} else {
		wake.wait(lock, std::min(until_ns, lgpu_now_ns() + end_check_ns),
			  may_spin ? core.spin_ns : 0);
	}
}

int Worker::begin_job(uint64_t arrival_ns)
{
	if (lgpu_domain_is_over(core.domain.get()))
		return LGPU_STOP;
	return arrival_ns ? lgpu_job_wait_until(task, arrival_ns) : lgpu_job_wait(task);
}

int Worker::begin_job_on(int gpu)
{
	const int wanted = core.lanes[gpu].proxy_nice.load(std::memory_order_relaxed);
	int result = begin_job();

	if (!result && std::exchange(proxy_nice, wanted) != wanted)
		result = lgpu_task_set_nice(task, std::clamp(core.params.nice + wanted, -20, 19));
	return result ?: lgpu_token_acquire(task);
}

// Also after a begin_job() that failed: the library then refuses, and changes nothing.
void Worker::end_job()
{
	lgpu_task_info info;

	lgpu_task_get_info(task, &info);
	if (info.gpu >= 0)
		lgpu_token_release(task);
	lgpu_job_finish(task);
}

} // namespace ptask::detail
