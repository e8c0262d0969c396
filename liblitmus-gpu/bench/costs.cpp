// SPDX-License-Identifier: MIT
// The part of the [costs] table that loops measure well: the bandwidths, and a lock.
#include <future>

#include "handles.h"
#include "result.h"

using namespace bench;

namespace {

constexpr int repeats = 2000, bulk_repeats = 60;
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

// Bulk copies one way, while another task copies the other way without pause.
Samples time_opposed_copies(const Domain &domain, bool inbound)
{
	const auto copy_with = [&](bool in, const auto &use) {
		const Task task(domain.name(), { .period_ns = 1000 * second });
		lgpu_buffer *buffer = task.buffer(bulk_bytes);
		unsigned char *host = task.pinned(bulk_bytes);

		task.enter();
		use([&] {
			check(in ? lgpu_copy_in(task, buffer, host, bulk_bytes) :
				   lgpu_copy_out(task, host, buffer, bulk_bytes));
		});
	};
	std::atomic<bool> opposed = false;
	std::future<void> opponent;
	// Destroyed first, also by an exception, so that the wait for the opponent ends.
	const auto wanted = std::make_shared<bool>();
	Samples samples;

	opponent = std::async(std::launch::async, [&, still = std::weak_ptr(wanted)] {
		copy_with(!inbound, [&](const auto &copy) {
			for (; !still.expired(); opposed = true)
				copy();
		});
	});
	copy_with(inbound, [&](const auto &copy) {
		while (!opposed)
			if (opponent.wait_for(std::chrono::milliseconds(1)) ==
			    std::future_status::ready)
				opponent.get(); // it has failed, and this throws
		samples = time_each(bulk_repeats, copy);
	});
	return samples;
}

Result measure(const std::string &device)
{
	lgpu_domain_params params = { .flags = LGPU_DOMAIN_FREE_RUNNING,
				      .device = device == "cuda"     ? LGPU_DEVICE_CUDA :
						device == "emulated" ? LGPU_DEVICE_EMULATED :
								       LGPU_DEVICE_AUTO,
				      .tokens_per_gpu = 2,
				      .chunk_bytes = LGPU_CHUNK_OFF };

	// A sleep on a long copy would pass for a slower bus.
	if (Domain(params).info().device == LGPU_DEVICE_CUDA)
		params.spin_ns = longest_spin_ns;
	const Domain domain(params);
	Result result{ "costs", domain.info().hardware };

	measure_device(domain, result);
	if (domain.info().copy_engines > 1) {
		add_bandwidth(result, "duplex_in", time_opposed_copies(domain, true));
		add_bandwidth(result, "duplex_out", time_opposed_copies(domain, false));
	}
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
