// SPDX-License-Identifier: MIT
// Measures the [costs] table of a task set, through the library's own calls.
#include <cstring>
#include <future>

#include <spawn.h>
#include <sys/wait.h>

#include "handles.h"
#include "handoff.h"

using namespace bench;

namespace {

constexpr int repeats = 2000, bulk_repeats = 20, release_repeats = 400;
constexpr size_t bulk_bytes = 32 * MiB;
constexpr lgpu_task_params best_effort = { .release = LGPU_BEST_EFFORT };

template <typename Action>
Samples time_each(int count, Action action)
{
	Samples samples(count);

	action(); // a first call pays for page faults
	for (double &sample : samples)
		sample = time_ns(action);
	return samples;
}

double median_ns(const Result &result, const std::string &name)
{
	return percentile(result.raw.at(name + "_ns"), 50);
}

void add_bandwidth(Result &result, const std::string &name, const Samples &bulk_ns)
{
	result.add(name + "_bandwidth_bytes_per_s",
		   static_cast<double>(bulk_bytes * second) / percentile(bulk_ns, 50));
	result.raw[name + "_bulk_ns"] = bulk_ns;
}

// What a kernel costs more when it outlasts the default busy wait, so that the task sleeps on it.
// The longer a CPU idles the slower it wakes, so the kernels are of many lengths.
Samples time_interrupts(const Task &task, double launch_ns)
{
	Samples samples;

	for (uint64_t kernel_ns = 1200 * us; kernel_ns < 4200 * us; kernel_ns += 10 * us) {
		const double elapsed_ns =
			time_ns([&] { check(lgpu_execute_synthetic(task, kernel_ns)); });

		samples.push_back(
			std::max(0.0, elapsed_ns - static_cast<double>(kernel_ns) - launch_ns));
	}
	return samples;
}

void measure_device(const Domain &domain, Result &result)
{
	const Task task(domain.name(), { .period_ns = 1000 * second });
	lgpu_buffer *buffer = task.buffer(bulk_bytes);
	unsigned char *host = task.pinned(bulk_bytes);
	const auto copies = [&](int count, size_t size) {
		return std::pair(
			time_each(count, [&] { check(lgpu_copy_in(task, buffer, host, size)); }),
			time_each(count, [&] { check(lgpu_copy_out(task, host, buffer, size)); }));
	};

	task.enter();
	auto [setup_ns, setup_out_ns] = copies(repeats / 2, 1);
	const auto [bulk_in_ns, bulk_out_ns] = copies(bulk_repeats, bulk_bytes);

	append(setup_ns, setup_out_ns);
	add_bandwidth(result, "copy", bulk_in_ns);
	add_bandwidth(result, "copy_out", bulk_out_ns);
	result.add_distribution("copy_setup", "ns", setup_ns);
	result.add_distribution("launch", "ns", time_each(repeats, [&] {
					check(lgpu_execute_synthetic(task, 0));
				}));
	result.add_distribution("interrupt", "ns",
				time_interrupts(task, median_ns(result, "launch")));
	result.add_distribution("lock", "ns", time_each(repeats, [&] {
					check(lgpu_engine_lock(task, LGPU_ENGINE_EXECUTE));
					check(lgpu_engine_unlock(task, LGPU_ENGINE_EXECUTE));
				}));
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

void measure_duplex(lgpu_domain_params params, Result &result)
{
	params.tokens_per_gpu = 2;
	const Domain domain(params);

	if (domain.info().copy_engines < 2)
		return;
	add_bandwidth(result, "duplex_in", time_opposed_copies(domain, true));
	add_bandwidth(result, "duplex_out", time_opposed_copies(domain, false));
}

// What a job costs beyond its steps: it starts late, and after a sleep its first calls find cold
// caches. The steps were timed in loops, and so have none of that.
Samples time_releases(const Domain &domain, double steps_ns)
{
	const Task task(domain.name(), { .period_ns = 5 * ms });
	lgpu_buffer *buffer = task.buffer(1);
	unsigned char *host = task.pinned(1);
	Samples samples(release_repeats);

	for (double &sample : samples) {
		task.enter();
		check(lgpu_copy_in(task, buffer, host, 1));
		check(lgpu_execute_synthetic(task, 0));
		check(lgpu_copy_out(task, host, buffer, 1));
		check(lgpu_token_release(task));
		sample = std::max(0.0, static_cast<double>(lgpu_now_ns() - task.info().release_ns) -
					       steps_ns);
	}
	return samples;
}

// There is one token, so two tasks that loop over this take turns.
double launch_in_turn(const Task &task)
{
	check(lgpu_token_acquire(task));
	const double launch_ns = time_ns([&] { check(lgpu_execute_synthetic(task, 0)); });

	check(lgpu_token_release(task));
	return launch_ns;
}

int run_partner(const char *domain)
{
	const Task task(domain, best_effort);

	for (const pid_t parent = getppid();
	     getppid() == parent && check(lgpu_job_wait(task)) == 0;)
		launch_in_turn(task);
	return 0;
}

uint64_t partner_jobs(const Domain &domain, unsigned int id)
{
	lgpu_task_status status{};

	check(lgpu_domain_get_task(domain, id, &status));
	return status.jobs;
}

// What an empty kernel costs more when another process used the engine last.
Samples time_process_switches(const Domain &domain, double launch_ns)
{
	const Task task(domain.name(), best_effort);
	const auto partner_id = static_cast<unsigned int>(task.info().id) + 1;
	const char *const arguments[] = { "bench-costs", "--partner", domain.name(), nullptr };
	const uint64_t limit_ns = lgpu_now_ns() + 60 * second;
	uint64_t jobs_seen = 0;
	Samples samples;
	pid_t partner = 0;

	if (posix_spawn(&partner, "/proc/self/exe", nullptr, nullptr,
			const_cast<char *const *>(arguments), environ))
		throw std::runtime_error("cannot start a second process");
	while (samples.size() < repeats && lgpu_now_ns() < limit_ns) {
		check(lgpu_job_wait(task));
		const double sample = launch_in_turn(task);
		const uint64_t jobs = partner_jobs(domain, partner_id);

		if (jobs > jobs_seen)
			samples.push_back(std::max(0.0, sample - launch_ns));
		jobs_seen = jobs;
	}
	lgpu_domain_stop(domain);
	waitpid(partner, nullptr, 0);
	return samples;
}

Result measure(const std::string &device)
{
	const lgpu_domain_params params = { .flags = LGPU_DOMAIN_FREE_RUNNING,
					    .device = device == "cuda"	   ? LGPU_DEVICE_CUDA :
						      device == "emulated" ? LGPU_DEVICE_EMULATED :
									     LGPU_DEVICE_AUTO,
					    .tokens_per_gpu = 1,
					    .chunk_bytes = LGPU_CHUNK_OFF };
	const Domain domain(params);
	Result result{ "costs", domain.info().hardware };

	measure_device(domain, result);
	const double launch_ns = median_ns(result, "launch");

	measure_duplex(params, result);
	result.add_distribution("wakeup", "ns", measure_handoffs(repeats, false).engine_ns);
	result.add_distribution(
		"release", "ns",
		time_releases(domain, launch_ns + 2 * median_ns(result, "copy_setup")));
	result.add_distribution("process_switch", "ns", time_process_switches(domain, launch_ns));
	if (!domain.info().cpu_priorities_enforced)
		result.notes.push_back(std::string("CPU priorities were not enforced: ") +
				       domain.info().why_unenforced);
	return result;
}

} // namespace

int main(int argc, char **argv)
{
	return report([&] {
		if (argc == 3 && !std::strcmp(argv[1], "--partner"))
			std::exit(run_partner(argv[2]));
		return measure(argc > 1 ? argv[1] : "auto");
	});
}
