// SPDX-License-Identifier: MIT
#include "sweep.h"

#include <cmath>
#include <iostream>

#include "lines.h"

namespace bench {

std::vector<size_t> Settings::sizes(size_t least, size_t most, size_t factor) const
{
	std::vector<size_t> all = { least };

	while (all.back() * factor <= std::min(most, largest_bytes))
		all.push_back(all.back() * factor);
	return all;
}

void Tally::add(double one_ns)
{
	count++;
	sum_ns += one_ns;
	max_ns = std::max(max_ns, one_ns);
}

void Tally::print(const std::string &labels, size_t bytes) const
{
	tell("row", labels + "," + std::to_string(bytes) + "," + std::to_string(count) + "," +
			    std::to_string(std::llround(sum_ns / static_cast<double>(count))) +
			    "," + std::to_string(std::llround(max_ns)));
}

void sweep(const Settings &settings, const std::vector<Point> &points)
{
	constexpr size_t rounds = 3;
	constexpr int least_samples = 3; // in each round
	// A thread that has slept is slow for about a millisecond.
	const uint64_t warm_up_ns = std::min(ms, settings.point_ns / rounds);
	const size_t turns = rounds * points.size();
	std::vector<Tally> tallies(points.size());

	for (size_t turn = 0; turn < turns; turn++) {
		const size_t i = turn % points.size();
		const uint64_t start_ns = lgpu_now_ns();

		warm_up(warm_up_ns, points[i].step);
		repeat(settings.point_ns / rounds, least_samples, points[i].step,
		       [&](double one_ns) { tallies[i].add(one_ns); });
		tell("progress", std::to_string(100 * (turn + 1) / turns));
		// Leaves the CPU to others, and stays clear of the kernel's real-time throttling.
		if (settings.is_real_time)
			sleep_for((lgpu_now_ns() - start_ns) / 8);
	}
	for (size_t i = 0; i < points.size(); i++)
		tallies[i].print(points[i].labels, points[i].bytes);
}

void serve(const std::function<void()> &pass)
{
	tell("ready");
	for (std::string line; std::getline(std::cin, line); tell("ready"))
		pass();
}

std::vector<Scheme> make_schemes(const Task &task, size_t bytes, int count)
{
	constexpr std::pair<const char *, unsigned int> all[] = { { "H+D", 0 },
								  { "Hpin", LGPU_BUFFER_HPIN },
								  { "Dmap", LGPU_BUFFER_DMAP },
								  { "DmapH", LGPU_BUFFER_DMAPH } };
	std::vector<Scheme> schemes;
	std::string why_not;

	for (const auto &[name, flags] : all) {
		Scheme scheme = { name };

		for (int i = 0; i < count && why_not.empty(); i++)
			scheme.buffers.push_back(mapped_buffer(task, bytes, flags, why_not));
		if (why_not.empty())
			schemes.push_back(scheme);
	}
	if (!why_not.empty())
		tell("note", "Dmap and DmapH are left out: " + why_not);
	return schemes;
}

} // namespace bench
