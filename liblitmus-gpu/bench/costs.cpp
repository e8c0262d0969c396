// SPDX-License-Identifier: MIT
// The part of the [costs] table that loops measure well: bandwidths, slow-downs, and a lock.
#include <algorithm>
#include <future>

#include "handles.h"
#include "memory_kernel.h"
#include "result.h"

using namespace bench;

namespace {

constexpr int repeats = 2000, bulk_repeats = 60, slowed_repeats = 30;
constexpr size_t bulk_bytes = 32 * MiB;
constexpr uint64_t longest_spin_ns = 100 * ms;

template <typename Action>
Samples time_each(int count, Action action)
{
	Samples samples(count);

	action(); // a first call pays for page faults
	for (double &sample : samples)
		sample = time_ns(action);
	return samples;
}

// Without a copy's fixed cost. If a busy host has made that look large, it stays in.
void add_bandwidth(Result &result, const std::string &name, const Samples &bulk_ns)
{
	const double whole_ns = percentile(bulk_ns, 50);
	const double fixed_ns = percentile(result.raw.at("copy_byte_ns"), 50);

	result.add(name + "_bandwidth_bytes_per_s",
		   static_cast<double>(bulk_bytes * second) /
			   (2 * fixed_ns < whole_ns ? whole_ns - fixed_ns : whole_ns));
	result.raw[name + "_bulk_ns"] = bulk_ns;
}

void measure_device(const Domain &domain, Result &result)
{
	const Task task(domain.name(), { .period_ns = 1000 * second });
	lgpu_buffer *buffer = task.buffer(bulk_bytes);
	unsigned char *host = task.pinned(bulk_bytes);
	const auto copy_in = [&](size_t size) { check(lgpu_copy_in(task, buffer, host, size)); };
	const auto copy_out = [&](size_t size) { check(lgpu_copy_out(task, host, buffer, size)); };

	task.enter();
	result.raw["copy_byte_ns"] = time_each(repeats, [&] { copy_out(1); });
	add_bandwidth(result, "copy", time_each(bulk_repeats, [&] { copy_in(bulk_bytes); }));
	add_bandwidth(result, "copy_out", time_each(bulk_repeats, [&] { copy_out(bulk_bytes); }));
	result.raw["lock_ns"] = time_each(repeats, [&] {
		check(lgpu_engine_lock(task, LGPU_ENGINE_EXECUTE));
		check(lgpu_engine_unlock(task, LGPU_ENGINE_EXECUTE));
	});
}

using Step = std::function<void()>;

// Calls @use with a step that keeps @engine busy for a while, as a new task of this thread.
void with_load(const Domain &domain, lgpu_engine engine,
	       const std::function<void(const Step &)> &use)
{
	const Task task(domain.name(), { .period_ns = 1000 * second });
	Step step = [&] { check(lgpu_execute_synthetic(task, ms)); };

	if (engine != LGPU_ENGINE_EXECUTE) {
		step = [&, buffer = task.buffer(bulk_bytes), host = task.pinned(bulk_bytes)] {
			check(engine == LGPU_ENGINE_COPY_IN ?
				      lgpu_copy_in(task, buffer, host, bulk_bytes) :
				      lgpu_copy_out(task, host, buffer, bulk_bytes));
		};
	} else if (domain.info().device == LGPU_DEVICE_CUDA) {
		step = [&, kernel = MemoryKernel(task)]() mutable {
			check(lgpu_execute(task, MemoryKernel::launch, &kernel));
		};
	}
	task.enter();
	use(step);
}

// Steps on @engine, while other tasks keep each of the @rivals busy without pause.
Samples time_beside(const Domain &domain, int count, lgpu_engine engine,
		    const std::vector<lgpu_engine> &rivals)
{
	std::atomic<size_t> busy = 0;
	std::vector<std::future<void>> opponents;
	// Destroyed first, also by an exception, so that the wait for the opponents ends.
	const auto wanted = std::make_shared<bool>();
	Samples samples;

	opponents.reserve(rivals.size());
	for (const lgpu_engine rival : rivals)
		opponents.push_back(
			std::async(std::launch::async, [&, rival, still = std::weak_ptr(wanted)] {
				with_load(domain, rival, [&](const Step &step) {
					step();
					for (busy++; !still.expired();)
						step();
				});
			}));
	with_load(domain, engine, [&](const Step &step) {
		while (busy < rivals.size())
			for (auto &opponent : opponents)
				if (opponent.wait_for(std::chrono::milliseconds(1)) ==
				    std::future_status::ready)
					opponent.get(); // it has failed, and this throws
		samples = time_each(count, step);
	});
	return samples;
}

// The ratio of the medians, for the direction that suffers more, and for the kernel.
void measure_slowdowns(const Domain &domain, Result &result)
{
	const auto median_ns = [&](const char *name, lgpu_engine engine,
				   const std::vector<lgpu_engine> &rivals) {
		result.raw[name] = time_beside(domain, slowed_repeats, engine, rivals);
		return percentile(result.raw[name], 50);
	};
	const double in =
		median_ns("copy_beside_kernel_ns", LGPU_ENGINE_COPY_IN, { LGPU_ENGINE_EXECUTE }) /
		percentile(result.raw.at("copy_bulk_ns"), 50);
	const double out = median_ns("copy_out_beside_kernel_ns", LGPU_ENGINE_COPY_OUT,
				     { LGPU_ENGINE_EXECUTE }) /
			   percentile(result.raw.at("copy_out_bulk_ns"), 50);
	const double alone_ns = median_ns("kernel_ns", LGPU_ENGINE_EXECUTE, {});

	result.add("copy_slowdown", std::max(in, out));
	result.add("kernel_slowdown", median_ns("kernel_beside_copies_ns", LGPU_ENGINE_EXECUTE,
						{ LGPU_ENGINE_COPY_IN, LGPU_ENGINE_COPY_OUT }) /
					      alone_ns);
}

Result measure(const std::string &device)
{
	lgpu_domain_params params = { .flags = LGPU_DOMAIN_FREE_RUNNING,
				      .device = device == "cuda"     ? LGPU_DEVICE_CUDA :
						device == "emulated" ? LGPU_DEVICE_EMULATED :
								       LGPU_DEVICE_AUTO,
				      .tokens_per_gpu = 3,
				      .chunk_bytes = LGPU_CHUNK_OFF };

	// A sleep on a long copy would pass for a slower bus.
	if (Domain(params).info().device == LGPU_DEVICE_CUDA)
		params.spin_ns = longest_spin_ns;
	const Domain domain(params);
	Result result{ "costs", domain.info().hardware };

	measure_device(domain, result);
	if (domain.info().copy_engines > 1) {
		add_bandwidth(result, "duplex_in",
			      time_beside(domain, bulk_repeats, LGPU_ENGINE_COPY_IN,
					  { LGPU_ENGINE_COPY_OUT }));
		add_bandwidth(result, "duplex_out",
			      time_beside(domain, bulk_repeats, LGPU_ENGINE_COPY_OUT,
					  { LGPU_ENGINE_COPY_IN }));
	}
	measure_slowdowns(domain, result);
	if (!domain.info().cpu_priorities_enforced)
		result.notes.push_back(std::string("CPU priorities were not enforced: ") +
				       domain.info().why_unenforced);
	return result;
}

} // namespace

int main(int argc, char **argv)
{
	return report([&] { return measure(argc > 1 ? argv[1] : "auto"); });
}
