// SPDX-License-Identifier: MIT
#include "report/table.h"

#include <algorithm>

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
	std::vector<uint32_t> times_ns(fired.cycles.size());
	// By nearest rank.
	const auto percentile_us = [&](size_t percent) {
		return times_ns[(times_ns.size() * percent + 99) / 100 - 1] / 1e3;
	};
	char phase[16] = "off";

	std::ranges::transform(fired.cycles, times_ns.begin(), &Cycle::time_ns);
	std::ranges::sort(times_ns);
	if (shot.setting.gain > 0)
		std::snprintf(phase, sizeof(phase), "%g", shot.setting.phase_degrees);
	std::printf("%-10s %6s %10.0f %14.2f %10.2f %10.2f\n", shot.scheme->name, phase,
		    settled_amplitude(fired.cycles), percentile_us(50), percentile_us(99),
		    percentile_us(100));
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
