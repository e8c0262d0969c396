// SPDX-License-Identifier: MIT
// What the posix backend's locks cost. No device takes part.
#include <fstream>
#include <optional>

#include "growth.h"
#include "handles.h"
#include "handoff.h"
#include "trace_file.h"

using namespace bench;

namespace {

constexpr int rounds = 5, batches = 100, pairs = 500, handoffs_per_round = 400;
constexpr lgpu_domain_params emulated = { .flags = LGPU_DOMAIN_FREE_RUNNING,
					  .device = LGPU_DEVICE_EMULATED };
constexpr lgpu_task_params patient = { .period_ns = 1000 * second };

// A pair is too short to time alone, so a sample is the mean of a batch.
template <typename Pair>
Samples time_batches(Pair pair)
{
	Samples samples;

	for (int batch = 0; batch < batches; batch++) {
		samples.push_back(time_ns([&] {
					  for (int i = 0; i < pairs; i++)
						  pair();
				  }) /
				  pairs);
		sleep_for(2 * ms); // for the recorder, and for whoever else needs the CPU
	}
	return samples;
}

Samples time_engine_pairs(bool traced)
{
	const Domain domain(emulated);
	std::optional<Recording> recording;

	if (traced)
		recording.emplace(domain);
	const Task task(domain.name(), patient);

	task.enter();
	Samples samples = time_batches([&] {
		check(lgpu_engine_lock(task, LGPU_ENGINE_EXECUTE));
		check(lgpu_engine_unlock(task, LGPU_ENGINE_EXECUTE));
	});
	// Dropping an event is cheaper than writing it, so such a round does not count.
	if (traced && recording->finish().run.events_lost)
		samples.clear();
	return samples;
}

Samples time_token_pairs()
{
	const Domain domain(emulated);
	const Task task(domain.name(), patient);

	check(lgpu_job_wait(task));
	return time_batches([&] {
		check(lgpu_token_acquire(task));
		check(lgpu_token_release(task));
	});
}

double resident_bytes()
{
	double size = 0, resident = 0;

	std::ifstream("/proc/self/statm") >> size >> resident;
	return resident * static_cast<double>(sysconf(_SC_PAGESIZE));
}

// The domain, the recorder and one traced task with its staging buffer, after a job.
double task_mib()
{
	const double before = resident_bytes();
	const Domain domain(emulated);
	const Recording recording(domain);
	const Task task(domain.name(), patient);

	task.enter();
	check(lgpu_execute_synthetic(task, 0));
	return (resident_bytes() - before) / MiB;
}

void add_ratio(Result &result, const std::string &name, const Handoffs &handoffs)
{
	result.add(name + "_vs_pi_mutex",
		   percentile(handoffs.engine_ns, 50) / percentile(handoffs.pi_mutex_ns, 50));
	result.add_distribution(name, "ns", handoffs.engine_ns);
	result.add_distribution(name + "_pi_mutex", "ns", handoffs.pi_mutex_ns);
}

Result measure()
{
	Result result{ "locks", cpu_model() };
	std::map<std::string, Samples> pair_ns;
	Handoffs handoffs[2];
	const double memory_mib = task_mib();

	for (int round = 0; round < rounds; round++) {
		append(pair_ns["engine_pair"], time_engine_pairs(false));
		append(pair_ns["engine_pair_traced"], time_engine_pairs(true));
		append(pair_ns["token_pair"], time_token_pairs());
		for (const bool on_one_cpu : { false, true }) {
			const Handoffs more = measure_handoffs(handoffs_per_round, on_one_cpu);

			append(handoffs[on_one_cpu].engine_ns, more.engine_ns);
			append(handoffs[on_one_cpu].pi_mutex_ns, more.pi_mutex_ns);
		}
	}
	for (const auto &[name, samples] : pair_ns) {
		result.add(name + "_ns", percentile(samples, 50));
		result.add(name + "_p99_ns", percentile(samples, 99));
		result.raw[name + "_ns"] = samples;
	}
	add_ratio(result, "handoff", handoffs[false]);
	add_ratio(result, "one_cpu_handoff", handoffs[true]);
	result.add("task_mib", memory_mib);
	add_growth(result);

	const Domain domain(emulated);
	result.notes.push_back(domain.info().cpu_priorities_enforced ?
				       "Both threads of a hand-over ran under SCHED_FIFO." :
				       std::string("CPU priorities were not enforced: ") +
					       domain.info().why_unenforced);
	return result;
}

} // namespace

int main()
{
	return report(measure);
}
