// SPDX-License-Identifier: MIT
#include "report/table.h"

#include <result.h>

namespace rtgpu::plasma {

double settled_amplitude(const Cycles &cycles)
{
	const std::span settled = std::span(cycles).subspan(cycles.size() / 2);
	double sum = 0;

	for (const Cycle &cycle : settled)
		sum += cycle.total_amplitude();
	return sum / double(settled.size());
}

void print_heading(const std::string &hardware)
{
	std::printf("Device: %s%s\n\n", hardware.c_str(),
		    hardware == "emulated" ? " (its times are between CPU threads, not a GPU's)" :
					     "");
	std::printf("%-10s %6s %10s %14s %10s %10s\n", "scheme", "phase", "amplitude",
		    "cycle p50 us", "p99 us", "max us");
	std::fflush(stdout);
}

void print_row(const FiredShot &fired)
{
	const Shot &shot = fired.shot;
	bench::Samples times_us;
	char phase[16] = "off";

	for (const Cycle &cycle : fired.cycles)
		times_us.push_back(cycle.time_ns / 1e3);
	if (shot.setting.gain > 0)
		std::snprintf(phase, sizeof(phase), "%g", shot.setting.phase_degrees);
	std::printf("%-10s %6s %10.0f %14.2f %10.2f %10.2f\n", shot.scheme->name, phase,
		    settled_amplitude(fired.cycles), bench::percentile(times_us, 50),
		    bench::percentile(times_us, 99), bench::percentile(times_us, 100));
	std::fflush(stdout);
}

void print_footing(uint64_t shots)
{
	std::printf("\nEvery output of %ju shot%s equalled the CPU reference.\n", uintmax_t(shots),
		    shots == 1 ? "" : "s");
	std::fflush(stdout);
}

void write_csv(FILE *file, std::span<const FiredShot> shots, const std::string &hardware)
{
	std::fputs("hardware,scheme,gain,phase_degrees,cycle,cycle_ns,amplitude", file);
	for (const Mode &mode : modes)
		std::fprintf(file, ",mode_%d_%d", mode.m, mode.n);
	std::fputc('\n', file);

	for (const auto &[shot, cycles] : shots) {
		for (size_t i = 0; i < cycles.size(); i++) {
			std::fprintf(file, "%s,%s,%g,%g,%zu,%u,%.1f", hardware.c_str(),
				     shot.scheme->name, shot.setting.gain,
				     shot.setting.phase_degrees, i, cycles[i].time_ns,
				     cycles[i].total_amplitude());
			for (const double amplitude : cycles[i].amplitudes)
				std::fprintf(file, ",%.1f", amplitude);
			std::fputc('\n', file);
		}
	}
}

} // namespace rtgpu::plasma
