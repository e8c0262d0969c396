// SPDX-License-Identifier: MIT
// The plasma-control command: check the outputs, fire a shot per job, write what was recorded.
#include "app.h"

#include "app_main.h"
#include "common/error.h"
#include "options.h"
#include "report/output.h"
#include "report/plot.h"
#include "report/table.h"

#include <algorithm>

namespace rtgpu::plasma {
namespace {

constexpr const Scheme *schemes_of_a_task[] = { &hpin, &dmap_hpin };

// What outlasts the task.
struct Log {
	std::string hardware;
	std::optional<Output> csv, plot;
	std::vector<FiredShot> first_round;
	uint64_t shots = 0;
};

Schemes wanted_schemes(const Options &options, bool is_alone)
{
	for (const Scheme *scheme : options.schemes)
		if (!is_alone && scheme->needs_copier())
			throw BadInput(
				std::string("--scheme ") + scheme->name +
				" needs a second task for its copies, and so runs only alone; in a task set give Hpin, Dmap or Dmap+Hpin");
	if (!options.schemes.empty())
		return options.schemes;
	return is_alone ? Schemes(all_schemes) : schemes_of_a_task;
}

// A scheme that the user has named is never left out.
std::vector<const Scheme *> usable_schemes(const Options &options, const Controller &controller,
					   bool is_alone)
{
	std::vector<const Scheme *> usable;

	if (options.schemes.empty() && !is_alone)
		return { &controller.quickest_scheme() };
	for (const Scheme *scheme : wanted_schemes(options, is_alone)) {
		const std::string why = controller.why_unavailable(*scheme);

		if (why.empty())
			usable.push_back(scheme);
		else if (options.schemes.empty())
			std::fprintf(stderr, "plasma-control: %s is left out: %s\n", scheme->name,
				     why.c_str());
		else
			throw std::runtime_error(scheme->name + (": " + why) +
						 "; H+D and Hpin need no mapping");
	}
	return usable;
}

std::vector<Shot> plan_round(const Options &options, Schemes usable)
{
	std::vector<Shot> round;

	for (const Scheme *scheme : usable)
		for (const std::optional<double> &phase : options.phases_degrees)
			round.push_back({ scheme,
					  phase ? Setting{ options.gain, *phase } : Setting{},
					  options.cycles });
	return round;
}

void check_outputs(const Options &options, const std::string &task_name, Log &log)
{
	if (!options.csv.empty())
		log.csv.emplace(options.csv, task_name);
	if (!options.plot.empty())
		log.plot.emplace(options.plot, task_name);
	if (log.csv && log.plot && log.csv->is_same_file(*log.plot))
		throw BadInput(options.plot + ": --csv names this file too; name two files");
}

// Alone it prints as it goes. A task of a set writes nothing between its jobs.
void fire_shots(const Options &options, bool is_alone, StopFlag &stop, Log &log)
{
	const Schemes wanted = wanted_schemes(options, is_alone);
	std::optional<bench::Domain> domain;

	if (is_alone)
		domain = make_private_domain(options.device);
	Controller controller(domain ? domain->name() : nullptr, wanted, options.idle_timeout_ns,
			      stop);
	check_outputs(options, controller.name(), log);
	const std::vector<Shot> round =
		plan_round(options, usable_schemes(options, controller, is_alone));

	log.hardware = controller.hardware();
	log.first_round.reserve(round.size());
	if (is_alone)
		print_heading(log.hardware);
	for (; !is_alone || log.shots < round.size(); log.shots++) {
		const Shot &shot = round[log.shots % round.size()];
		std::optional<Cycles> cycles = controller.fire(shot);

		if (!cycles)
			return;
		if (log.shots < round.size())
			log.first_round.push_back({ shot, std::move(*cycles) });
		if (is_alone)
			print_row(log.first_round.back());
	}
}

void write_log(const Log &log, bool is_alone)
{
	if (!log.shots)
		return;
	if (!is_alone) {
		print_heading(log.hardware);
		std::ranges::for_each(log.first_round, print_row);
	}
	print_footing(log.shots);
	if (log.csv)
		log.csv->write([&](FILE *file) { write_csv(file, log.first_round, log.hardware); });
	if (log.plot)
		log.plot->write(
			[&](FILE *file) { write_plot(file, log.first_round, log.hardware); });
}

void run(const Options &options, StopFlag &stop)
{
	const bool is_alone = !lgpu_task_is_declared();
	std::exception_ptr failure; // the shots until then are still written
	Log log;

	try {
		fire_shots(options, is_alone, stop, log);
	} catch (const Stopped &) {
		std::fputs("plasma-control: stopped\n", stderr);
	} catch (...) {
		failure = std::current_exception();
	}
	write_log(log, is_alone);
	if (failure)
		std::rethrow_exception(failure);
}

} // namespace

int run_command(int argc, char **argv, StopFlag &stop)
{
	try {
		const Options options = parse_options({ argv + (argc > 0), argv + argc });

		if (options.wants_help)
			std::fputs(usage, stdout);
		else
			run(options, stop);
		return exit_done;
	} catch (const std::exception &error) {
		std::fprintf(stderr, "plasma-control: %s\n", error.what());
		return dynamic_cast<const BadInput *>(&error) ? exit_bad_input : exit_failed;
	}
}

} // namespace rtgpu::plasma

int rtgpu::plasma_control_main(int argc, char **argv)
{
	plasma::StopFlag never; // the run's end comes through the wait for a job

	return plasma::run_command(argc, argv, never);
}
