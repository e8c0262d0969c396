// SPDX-License-Identifier: MIT
// The part of the [costs] table that loops measure well: bandwidths, slow-downs, and a lock.
#include <algorithm>
#include <future>
#include <iterator>

#include "handles.h"
#include "memory_kernel.h"
#include "result.h"

using namespace bench;

namespace {

constexpr int repeats = 2000, rounds = 4, steps_per_round = 15;
constexpr size_t bulk_bytes = 32 * MiB;
constexpr uint64_t longest_spin_ns = 100 * ms;

template <typename Action>
Samples time_each(int count, Action &&action)
{
	Samples samples(count);

	action(); // a first call pays for page faults
	for (double &sample : samples)
		sample = time_ns(action);
	return samples;
}

void time_calls(const Domain &domain, Result &result)
{
	const Task task(domain.name(), { .period_ns = 1000 * second });
	lgpu_buffer *buffer = task.buffer(1);
	unsigned char *host = task.pinned(1);

	task.enter();
	result.raw["copy_byte_ns"] =
		time_each(repeats, [&] { check(lgpu_copy_out(task, host, buffer, 1)); });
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

// A shared host's bandwidth wanders by a tenth. So the cases take turns, each time on new memory.
void time_engines(const Domain &domain, Result &result)
{
	constexpr auto in = LGPU_ENGINE_COPY_IN, out = LGPU_ENGINE_COPY_OUT;
	constexpr auto execute = LGPU_ENGINE_EXECUTE;
	const auto time = [&](const char *name, lgpu_engine engine,
			      const std::vector<lgpu_engine> &rivals) {
		std::ranges::copy(time_beside(domain, steps_per_round, engine, rivals),
				  std::back_inserter(result.raw[name]));
	};

	for (int round = 0; round < rounds; round++) {
		time("copy_bulk_ns", in, {});
		time("copy_beside_kernel_ns", in, { execute });
		time("copy_out_bulk_ns", out, {});
		time("copy_out_beside_kernel_ns", out, { execute });
		time("kernel_ns", execute, {});
		time("kernel_beside_copies_ns", execute, { in, out });
		if (domain.info().copy_engines > 1) {
			time("duplex_in_bulk_ns", in, { out });
			time("duplex_out_bulk_ns", out, { in });
		}
	}
}

// Without a copy's fixed cost. If a busy host has made that look large, it stays in.
void add_bandwidth(Result &result, const std::string &name)
{
	const double whole_ns = percentile(result.raw.at(name + "_bulk_ns"), 50);
	const double fixed_ns = percentile(result.raw.at("copy_byte_ns"), 50);

	result.add(name + "_bandwidth_bytes_per_s",
		   static_cast<double>(bulk_bytes * second) /
			   (2 * fixed_ns < whole_ns ? whole_ns - fixed_ns : whole_ns));
}

void add_slowdowns(Result &result)
{
	const auto ratio = [&](const char *beside, const char *alone) {
		return percentile(result.raw.at(beside), 50) / percentile(result.raw.at(alone), 50);
	};

	result.add("copy_slowdown",
		   std::max(ratio("copy_beside_kernel_ns", "copy_bulk_ns"),
			    ratio("copy_out_beside_kernel_ns", "copy_out_bulk_ns")));
	result.add("kernel_slowdown", ratio("kernel_beside_copies_ns", "kernel_ns"));
}

Result measure(const std::string &device)
{
	lgpu_domain_params params = { .flags = LGPU_DOMAIN_FREE_RUNNING | LGPU_DOMAIN_PRIVATE,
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

	time_calls(domain, result);
	time_engines(domain, result);
	for (const std::string name : { "copy", "copy_out", "duplex_in", "duplex_out" })
		if (result.raw.contains(name + "_bulk_ns"))
			add_bandwidth(result, name);
	add_slowdowns(result);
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
