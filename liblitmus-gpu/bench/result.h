// SPDX-License-Identifier: MIT
// A benchmark's result, as the JSON object that `rtgpu bench` reads.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace bench {

using Samples = std::vector<double>;

// By nearest rank. Throws if there are no samples.
double percentile(Samples samples, double percent);
void append(Samples &to, const Samples &more);
std::string cpu_model();

struct Result {
	std::string bench;
	std::string hardware;
	std::vector<std::pair<std::string, double>> figures;
	std::map<std::string, Samples> raw;
	std::vector<std::string> notes;

	void add(const std::string &key, double value) { figures.emplace_back(key, value); }
	// NAME_p50_UNIT, NAME_p99_UNIT and NAME_max_UNIT, and the samples as NAME_UNIT.
	void add_distribution(const std::string &name, const std::string &unit,
			      const Samples &samples);
};

// A whole main(): prints the result, or else the failure with status 3.
int report(const std::function<Result()> &measure);

} // namespace bench
