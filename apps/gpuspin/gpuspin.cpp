// SPDX-License-Identifier: MIT
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <memory>
#include <random>
#include <stdexcept>

#include <litmus_gpu.h>

#include "app_main.h"
#include "burn.h"
#include "options.h"

namespace rtgpu::gpuspin {
namespace {

int check(int result)
{
	if (result < 0)
		throw std::runtime_error(lgpu_last_error());
	return result;
}

// False if the job has exceeded its budget.
bool goes_on(int result)
{
	return result != -LGPU_EOVERRUN && !check(result);
}

class Spinner {
public:
	explicit Spinner(Options given) : options(std::move(given)), random(options.seed)
	{
		const lgpu_task_params params = {
			.name = "gpuspin",
			.period_ns = options.period_ns,
			.release = options.period_ns ? LGPU_PERIODIC : LGPU_BEST_EFFORT,
			.flags = options.uses_gpu() ? 0 : LGPU_TASK_NO_GPU,
		};
		const uint64_t bytes = std::max(options.input_bytes, options.output_bytes);
		lgpu_buffer *state = nullptr;
		lgpu_task *started = nullptr;
		lgpu_task_info info;

		check(lgpu_task_start(&started, &params));
		task.reset(started);
		lgpu_task_get_info(started, &info);
		is_signalled = info.on_overrun == LGPU_OVERRUN_SIGNAL;
		if (is_signalled)
			std::signal(SIGXCPU, SIG_IGN); // its jobs look for themselves
		if (bytes) {
			check(lgpu_buffer_create(started, &buffer, bytes, 0));
			check(lgpu_host_alloc(started, &host, bytes));
		}
		if (options.state_bytes)
			check(lgpu_buffer_create(started, &state, options.state_bytes,
						 LGPU_BUFFER_STATE));
	}

	void run()
	{
		for (uint64_t job = 0; !options.jobs || job < options.jobs; job++) {
			if (check(lgpu_job_wait(task.get())) == LGPU_STOP)
				return;
			run_job(1 - options.variation * std::uniform_real_distribution<>()(random));
		}
	}

private:
	static uint64_t scaled(uint64_t worst_ns, double share)
	{
		return static_cast<uint64_t>(static_cast<double>(worst_ns) * share);
	}

	void compute(uint64_t duration_ns) const
	{
		lgpu_task_info info{};

		for (const uint64_t start_ns = thread_cpu_ns();
		     thread_cpu_ns() - start_ns < duration_ns && !info.overruns;)
			lgpu_task_get_info(task.get(), &info);
	}

	int use_gpu(double share) const
	{
		int err = options.input_bytes ?
				  lgpu_copy_in(task.get(), buffer, host, options.input_bytes) :
				  0;

		for (const uint64_t kernel_ns : options.kernels_ns)
			err = err ? err :
				    lgpu_execute_synthetic(task.get(), scaled(kernel_ns, share));
		if (err || !options.output_bytes)
			return err;
		return lgpu_copy_out(task.get(), host, buffer, options.output_bytes);
	}

	void run_job(double share)
	{
		if (is_signalled)
			compute(scaled(options.cpu_ns, share));
		else
			burn_cpu(scaled(options.cpu_ns, share));
		if (!options.uses_gpu() || !goes_on(lgpu_token_acquire(task.get())))
			return;
		for (uint64_t left = options.repeats; goes_on(use_gpu(share)) && left; left--)
			;
		check(lgpu_token_release(task.get()));
	}

	const Options options;
	std::mt19937_64 random;
	std::unique_ptr<lgpu_task, int (*)(lgpu_task *)> task{ nullptr, lgpu_task_stop };
	lgpu_buffer *buffer = nullptr;
	void *host = nullptr;
	bool is_signalled = false;
};

} // namespace
} // namespace rtgpu::gpuspin

int rtgpu::gpuspin_main(int argc, char **argv)
{
	using namespace gpuspin;

	try {
		Options options = parse_options({ argv + 1, argv + argc });

		if (options.help || (argc == 1 && !lgpu_task_is_declared()))
			std::fputs(usage, stdout);
		else
			Spinner(std::move(options)).run();
		return exit_done;
	} catch (const std::invalid_argument &error) {
		std::fprintf(stderr, "gpuspin: %s\n", error.what());
		return exit_bad_input;
	} catch (const std::exception &error) {
		std::fprintf(stderr, "gpuspin: %s\n", error.what());
		return exit_failed;
	}
}
