// SPDX-License-Identifier: MIT
// The interference benchmark's urgent job with the card to itself: through the library, with locks
// and a trace, and in plain CUDA with a wait after each step. One thread runs both, turn about.
#include <algorithm>

#include "interference.h"
#include "result.h"
#include "trace_file.h"

using namespace bench;

namespace {

constexpr int unmeasured_jobs = 5, jobs_per_turn = 50;

struct Case {
	const char *name;
	uint32_t modes;
	uint64_t gap_ns;
	int jobs;
};

// A thread that has slept runs slower for a while, and the library has more code to pay that on.
constexpr Case cases[] = {
	{ "paper", 0, 0, 2000 },
	{ "fast", thread_modes, 0, 2000 },
	{ "paper_after_sleep", 0, urgent_gap_ns, 400 },
	{ "fast_after_sleep", thread_modes, urgent_gap_ns, 400 },
};

void take_turn(Jobs &jobs, uint64_t gap_ns, Samples &response_us)
{
	for (int job = 0; job < unmeasured_jobs; job++)
		jobs.response_us(gap_ns);
	for (int job = 0; job < jobs_per_turn; job++)
		response_us.push_back(jobs.response_us(gap_ns));
}

double measure_case(const Case &measured, Jobs &raw, Result &result)
{
	const std::string name = measured.name;
	const Domain domain(gpusync(measured.modes, 2 * MiB));
	Recording recording(domain);
	Samples raw_us, ours_us;

	result.hardware = domain.info().hardware;
	{
		const auto ours = library_jobs(urgent_workload, domain.name(), false);

		for (int job = 0; job < measured.jobs; job += jobs_per_turn) {
			take_turn(raw, measured.gap_ns, raw_us);
			take_turn(*ours, measured.gap_ns, ours_us);
		}
	}
	if (recording.finish().run.events_lost)
		throw std::runtime_error("the trace has lost events, so it was not all paid for");
	result.add_distribution(name + "_raw", "us", raw_us);
	result.add_distribution(name, "us", ours_us);
	return percentile(ours_us, 50) / percentile(raw_us, 50);
}

Result measure()
{
	const auto raw = driver_jobs(urgent_workload, Waits::after_step);
	Result result{ "overhead" };
	double worst = 0;

	for (const Case &measured : cases) {
		const double ratio = measure_case(measured, *raw, result);

		result.add(std::string(measured.name) + "_vs_raw", ratio);
		worst = std::max(worst, ratio);
	}
	result.figures.emplace(result.figures.begin(), "job_vs_raw", worst);
	result.notes.emplace_back(
		"job_vs_raw is the worst ratio of medians: under the paper's locks "
		"and in the fast modes, back to back and after a sleep of 3 ms.");
	return result;
}

} // namespace

int main()
{
	return report(measure);
}
