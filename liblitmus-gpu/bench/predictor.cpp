// SPDX-License-Identifier: MIT
// How well the cost predictor foresees a token hold, for each distance, on the emulated device.
// Twelve tasks with state compete for eight GPUs, with the affinity heuristics and without.
#include <array>
#include <cmath>
#include <future>
#include <random>

#include "handles.h"
#include "result.h"
#include "trace_file.h"

using namespace bench;

namespace {

constexpr unsigned int tasks = 12, gpus = 8, distances = 4;
constexpr uint64_t learning_jobs = 20, duration_ns = 6 * second;
constexpr double variation = 0.1; // the share by which a kernel may be shorter

void run_task(const Domain &domain, unsigned int index)
{
	const Task task(domain.name(), { .period_ns = (31 + 2 * index) * ms });
	const auto kernel_ns = static_cast<double>((14 + index) * ms);
	const size_t state_bytes = (1 + index % 3) * MiB, io_bytes = 256 * KiB;
	lgpu_buffer *io = task.buffer(io_bytes);
	unsigned char *host = task.pinned(io_bytes);
	std::uniform_real_distribution<> share(1 - variation, 1);
	std::mt19937 random(index);

	task.buffer(state_bytes, LGPU_BUFFER_STATE);
	while (check(lgpu_job_wait(task)) == 0) {
		check(lgpu_token_acquire(task));
		check(lgpu_copy_in(task, io, host, io_bytes));
		check(lgpu_execute_synthetic(task,
					     static_cast<uint64_t>(kernel_ns * share(random))));
		check(lgpu_copy_out(task, host, io, io_bytes));
		check(lgpu_token_release(task));
	}
}

Trace run_set(uint32_t flags)
{
	const Domain domain({ .flags = flags,
			      .device = LGPU_DEVICE_EMULATED,
			      .cards = gpus,
			      .tokens_per_gpu = 1,
			      .copy_bytes_per_s = 500'000'000 });
	std::vector<std::future<void>> running;
	Recording recording(domain);

	running.reserve(tasks);
	check(lgpu_domain_release(domain, lgpu_now_ns() + 500 * ms, duration_ns));
	for (unsigned int index = 0; index < tasks; index++)
		running.push_back(
			std::async(std::launch::async, run_task, std::cref(domain), index));
	for (auto &task : running)
		task.get();
	return recording.finish();
}

Result measure()
{
	Result result{ "predictor", "emulated, on " + cpu_model() };
	std::array<Samples, distances> errors;
	double worst = 0;

	for (const uint32_t flags : { 0U, static_cast<uint32_t>(LGPU_DOMAIN_NO_AFFINITY) }) {
		for (const lgpu_trace_job &job : run_set(flags).jobs) {
			if (job.job < learning_jobs || job.distance >= distances)
				continue;
			const std::string name = "distance_" + std::to_string(job.distance);
			const auto predicted = static_cast<double>(job.predicted_hold_ns);
			const auto actual = static_cast<double>(job.actual_hold_ns);

			errors[job.distance].push_back(std::abs(predicted - actual) / actual);
			result.raw[name + "_predicted_ns"].push_back(predicted);
			result.raw[name + "_actual_ns"].push_back(actual);
		}
	}
	for (const Samples &error : errors)
		worst = std::max(worst, percentile(error, 50));
	result.add("median_error", worst);
	for (unsigned int distance = 0; distance < distances; distance++) {
		const std::string name = "distance_" + std::to_string(distance);

		result.add(name + "_median_error", percentile(errors[distance], 50));
		result.add(name + "_p99_error", percentile(errors[distance], 99));
		result.add(name + "_holds", static_cast<double>(errors[distance].size()));
	}
	result.notes.emplace_back(
		"median_error is that of the worst distance. Kernel times vary at "
		"random by 10%, which no predictor can foresee.");
	return result;
}

} // namespace

int main()
{
	return report(measure);
}
