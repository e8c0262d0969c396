// SPDX-License-Identifier: MIT
// One urgent task beside six batch tasks, under the driver and under GPUSync, turn about.
// CUDA does not survive a fork, so this process never calls it: each turn runs in children.
#include <array>
#include <csignal>
#include <cstdio>
#include <optional>
#include <thread>

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "interference.h"
#include "result.h"

using namespace bench;

namespace {

constexpr int rounds = 3;
constexpr uint64_t settle_ns = 200 * ms, turn_ns = 2 * second, setup_limit_ns = 120 * second;

struct Arm {
	const char *name;
	unsigned int batch_tasks;
	bool processes;
	uint32_t engine_depth; // 0: the driver arbitrates
	size_t hand_chunk_bytes;
};

constexpr Arm arms[] = {
	{ "alone", 0 },
	{ "driver", 6 },
	{ "gpusync", 6, false, 2 },
	{ "gpusync_depth_1", 6, false, 1 },
	{ "chunked_driver", 6, false, 0, 2 * MiB },
	{ "driver_processes", 6, true },
	{ "gpusync_processes", 6, true, 1 },
};

// What the tasks of one turn share.
struct Board {
	std::atomic<bool> domain_exists, over, failed;
	std::atomic<unsigned int> running;
	std::atomic<uint64_t> batch_jobs;
	char failure[256];
	double batch_jobs_per_s;
	size_t responses;
	std::array<double, turn_ns / urgent_gap_ns + 1> response_us;
};

class Turn {
public:
	Turn(const Arm &measured, Board &shared) : arm(measured), board(shared) {}

	void run()
	{
		const pid_t leader = spawn([this] { lead(); });
		int status = 0;

		waitpid(leader, &status, 0);
		if (board.failed || status)
			throw std::runtime_error(std::string(arm.name) + ": " +
						 (board.failed ? board.failure : "a task crashed"));
	}

private:
	template <typename Body>
	void guard(Body body) noexcept
	{
		try {
			body();
		} catch (const std::exception &error) {
			if (!board.failed.exchange(true))
				std::snprintf(board.failure, sizeof(board.failure), "%s",
					      error.what());
			board.over = true;
		}
	}

	template <typename Body>
	pid_t spawn(Body body)
	{
		const pid_t child = fork();

		if (child < 0)
			throw std::runtime_error("cannot fork");
		if (child == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			guard(body);
			_exit(0);
		}
		return child;
	}

	template <typename Condition>
	void await(Condition condition) const
	{
		for (const uint64_t limit_ns = lgpu_now_ns() + setup_limit_ns; !condition();
		     sleep_for(1 * ms))
			if (board.over || lgpu_now_ns() > limit_ns)
				throw std::runtime_error("a task did not get ready");
	}

	std::unique_ptr<Jobs> make_jobs(const Workload &workload) const
	{
		if (!arm.engine_depth)
			return driver_jobs(workload, arm.hand_chunk_bytes);
		await([this] { return board.domain_exists.load(); });
		return library_jobs(workload, domain_name.c_str());
	}

	// All set-up is over before anybody's first job.
	void line_up() const
	{
		board.running++;
		await([this] { return board.running > arm.batch_tasks; });
	}

	void run_batch() const
	{
		const auto jobs = make_jobs(batch_workload);

		for (line_up(); !board.over; board.batch_jobs++)
			jobs->run(0);
	}

	void run_urgent() const
	{
		const auto jobs = make_jobs(urgent_workload);
		const auto respond = [&] {
			const uint64_t arrival_ns = lgpu_now_ns() + urgent_gap_ns;

			jobs->run(arrival_ns);
			return static_cast<double>(lgpu_now_ns() - arrival_ns) / us;
		};

		line_up();
		for (const uint64_t end_ns = lgpu_now_ns() + settle_ns; lgpu_now_ns() < end_ns;)
			respond();
		const uint64_t start_ns = lgpu_now_ns(), jobs_before = board.batch_jobs;

		while (lgpu_now_ns() < start_ns + turn_ns)
			board.response_us.at(board.responses++) = respond();
		board.batch_jobs_per_s =
			static_cast<double>((board.batch_jobs - jobs_before) * second) /
			static_cast<double>(lgpu_now_ns() - start_ns);
		board.over = true;
	}

	void lead()
	{
		std::optional<Domain> domain;
		std::vector<std::jthread> threads;

		for (unsigned int i = 0; i < arm.batch_tasks; i++) {
			if (arm.processes)
				spawn([this] { run_batch(); });
			else
				threads.emplace_back([this] { guard([this] { run_batch(); }); });
		}
		guard([&] {
			if (arm.engine_depth)
				domain.emplace(
					lgpu_domain_params{ .name = domain_name.c_str(),
							    .flags = LGPU_DOMAIN_FREE_RUNNING,
							    .device = LGPU_DEVICE_CUDA,
							    .tokens_per_gpu = LGPU_TOKENS_UNLIMITED,
							    .engine_order = LGPU_ORDER_PRIORITY,
							    .engine_depth = arm.engine_depth });
			board.domain_exists = true;
			run_urgent();
		});
		for (int status = 0; wait(&status) > 0;)
			if (status)
				throw std::runtime_error("a batch task crashed");
	}

	const Arm &arm;
	Board &board;
	const std::string domain_name = unique_name();
};

void add_gain(Result &result, const char *figure, const std::string &baseline,
	      const std::string &ours)
{
	result.add(figure, percentile(result.raw[baseline + "_us"], 99) /
				   percentile(result.raw[ours + "_us"], 99));
}

Result measure()
{
	void *memory = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const auto host = std::make_unique<lgpu_host_info>();
	Result result{ "interference" };

	if (memory == MAP_FAILED)
		throw std::runtime_error("out of memory");
	for (int round = 0; round < rounds; round++) {
		for (const Arm &arm : arms) {
			Board &board = *new (memory) Board{};
			const std::string name = arm.name;

			Turn(arm, board).run();
			append(result.raw[name + "_us"],
			       { board.response_us.begin(),
				 board.response_us.begin() + board.responses });
			if (arm.batch_tasks)
				result.raw[name + "_batch_jobs_per_s"].push_back(
					board.batch_jobs_per_s);
		}
	}
	add_gain(result, "p99_gain", "driver", "gpusync");
	add_gain(result, "process_p99_gain", "driver_processes", "gpusync_processes");
	add_gain(result, "p99_gain_over_chunked_driver", "chunked_driver", "gpusync");
	for (const Arm &arm : arms) {
		const std::string name = arm.name, rate = name + "_batch_jobs_per_s";

		result.add_distribution(name, "us", Samples(result.raw[name + "_us"]));
		if (arm.batch_tasks)
			result.add(rate, percentile(result.raw[rate], 50));
	}

	lgpu_probe_host(host.get());
	result.hardware = host->card[0].name;
	result.notes.emplace_back("GPUSync ran with unlimited tokens, priority-ordered engines, "
				  "2 MiB chunks and an engine depth of 2 (1 between processes); "
				  "the driver with stream priorities.");
	if (!host->can_enforce_cpu_priorities)
		result.notes.push_back(std::string("CPU priorities were not enforced: ") +
				       host->why_unenforced);
	return result;
}

} // namespace

int main()
{
	return report(measure);
}
