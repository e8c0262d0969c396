// SPDX-License-Identifier: MIT
// One urgent task beside six batch tasks, under the driver and under GPUSync, turn about.
// CUDA does not survive a fork, so this process never calls it: the turns run in children.
#include <array>
#include <csignal>
#include <deque>
#include <optional>
#include <thread>

#include <sys/wait.h>

#include "interference.h"
#include "processes.h"
#include "result.h"

using namespace bench;

namespace {

constexpr unsigned int rounds = 3, crowd = 6;
constexpr uint64_t settle_ns = 200 * ms, turn_ns = 2 * second, setup_limit_ns = 120 * second;

struct Arm {
	const char *name;
	unsigned int batch_tasks;
	std::optional<lgpu_domain_params> domain; // without one, the driver arbitrates
	Waits waits = Waits::after_job; // under the driver
	bool processes = false;
	bool periodic = false;
};

constexpr lgpu_domain_params for_periodic = gpusync(thread_modes, 8 * MiB, urgent_gap_ns);

constexpr Arm arms[] = {
	{ "alone", 0 },
	{ "driver", crowd },
	{ "gpusync", crowd, gpusync(thread_modes, 4 * MiB) },
	{ "chunked_driver", crowd, {}, Waits::after_chunk },
	{ "paper", crowd, gpusync(0, 2 * MiB) },
	{ .name = "periodic_alone", .domain = for_periodic, .periodic = true },
	{ .name = "periodic", .batch_tasks = crowd, .domain = for_periodic, .periodic = true },
	{ .name = "driver_processes", .batch_tasks = crowd, .processes = true },
	{ .name = "gpusync_processes",
	  .batch_tasks = crowd,
	  .domain = gpusync(process_modes, 2 * MiB),
	  .processes = true },
};

// What the tasks of one turn share.
struct Board : Outcome {
	std::atomic<bool> domain_exists;
	std::atomic<unsigned int> running, left;
	std::atomic<uint64_t> batch_jobs;
	double batch_jobs_per_s;
	size_t responses;
	std::array<double, (settle_ns + turn_ns) / urgent_gap_ns + 1> response_us;
};

class Turn {
public:
	Turn(const Arm &measured, Board &shared) : arm(measured), board(shared) {}

	// The urgent task, and the batch tasks if they are threads.
	void lead() const
	{
		std::optional<Domain> domain;
		std::vector<std::jthread> threads;

		while (!arm.processes && threads.size() < arm.batch_tasks)
			threads.emplace_back([this] { follow(); });
		board.guard([&] {
			if (std::optional params = arm.domain) {
				params->name = domain_name.c_str();
				domain.emplace(*params);
			}
			board.domain_exists = true;
			run_urgent();
		});
		while (board.left < arm.batch_tasks && !board.failed)
			sleep_for(1 * ms);
	}

	// One batch task.
	void follow() const
	{
		board.guard([this] { run_batch(); });
		board.left++;
	}

	const Arm &arm;
	Board &board;

private:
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
		if (!arm.domain)
			return driver_jobs(workload, arm.waits);
		await([this] { return board.domain_exists.load(); });
		return library_jobs(workload, domain_name.c_str(), arm.periodic);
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
			jobs->run();
	}

	void run_urgent() const
	{
		const auto jobs = make_jobs(urgent_workload);
		const auto respond = [&] {
			return jobs->response_us(arm.periodic ? 0 : urgent_gap_ns);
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

	const std::string domain_name = unique_name();
};

void spawn(const std::deque<Turn> &turns, void (Turn::*role)() const)
{
	fork_child(SIGKILL, [&] {
		for (const Turn &turn : turns) {
			(turn.*role)();
			if (turn.board.failed)
				_exit(1);
		}
	});
}

// The same processes play every turn, since each takes over a second to open and close a card.
void measure_arms(bool processes, Result &result)
{
	std::deque<Turn> turns;

	for (unsigned int round = 0; round < rounds; round++)
		for (const Arm &arm : arms)
			if (arm.processes == processes)
				turns.emplace_back(arm, new_shared<Board>());
	spawn(turns, &Turn::lead);
	for (unsigned int i = 0; processes && i < crowd; i++)
		spawn(turns, &Turn::follow);
	for (int status = 0; wait(&status) > 0;)
		for (const Turn &turn : turns)
			if (status && (!turn.board.over || turn.board.left < turn.arm.batch_tasks))
				turn.board.fail("a task crashed");
	for (const Turn &turn : turns) {
		const Board &board = turn.board;
		const std::string name = turn.arm.name;

		if (board.failed)
			throw std::runtime_error(name + ": " + board.failure);
		append(result.raw[name + "_us"],
		       { board.response_us.begin(), board.response_us.begin() + board.responses });
		if (turn.arm.batch_tasks)
			result.raw[name + "_batch_jobs_per_s"].push_back(board.batch_jobs_per_s);
	}
}

void add_figures(Result &result)
{
	const auto response = [&](const std::string &arm, double percent) {
		return percentile(result.raw.at(arm + "_us"), percent);
	};
	const auto batch = [&](const std::string &arm) {
		return percentile(result.raw.at(arm + "_batch_jobs_per_s"), 50);
	};

	result.add("p99_gain", response("driver", 99) / response("gpusync", 99));
	result.add("p99_vs_alone", response("gpusync", 99) / response("alone", 50));
	result.add("batch_share", batch("gpusync") / batch("driver"));
	result.add("periodic_p99_vs_alone",
		   response("periodic", 99) / response("periodic_alone", 50));
	result.add("periodic_batch_share", batch("periodic") / batch("driver"));
	result.add("p99_vs_chunked_driver",
		   response("gpusync", 99) / response("chunked_driver", 99));
	result.add("p99_gain_over_chunked_driver",
		   response("chunked_driver", 99) / response("gpusync", 99));
	result.add("batch_vs_chunked_driver", batch("gpusync") / batch("chunked_driver"));
	result.add("process_p99_gain",
		   response("driver_processes", 99) / response("gpusync_processes", 99));
	for (const Arm &arm : arms) {
		const std::string name = arm.name;

		result.add_distribution(name, "us", Samples(result.raw[name + "_us"]));
		if (arm.batch_tasks)
			result.add(name + "_batch_jobs_per_s", batch(name));
	}
}

Result measure()
{
	const auto host = std::make_unique<lgpu_host_info>();
	Result result{ "interference" };

	measure_arms(false, result);
	measure_arms(true, result);
	add_figures(result);
	lgpu_probe_host(host.get());
	result.hardware = host->card[0].name;
	result.notes.emplace_back(
		"GPUSync ran with unlimited tokens and priority-ordered engines, the driver with stream priorities, and neither with CPU priorities.");
	result.notes.emplace_back(
		"Threads had pipeline, lookahead, overtake and chunks of 4 MiB, or with the periodic task 8 MiB and a spin of 3 ms. Processes had pipeline, the row 'paper' no fast mode, and both chunks of 2 MiB.");
	return result;
}

} // namespace

int main()
{
	return report(measure);
}
