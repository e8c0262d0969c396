// SPDX-License-Identifier: MIT
#include "result.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <thread>

namespace bench {
namespace {

void print(const std::string &text)
{
	std::putchar('"');
	for (const unsigned char c : text) {
		if (c < ' ' || c == '"' || c == '\\')
			std::printf("\\u%04x", c);
		else
			std::putchar(c);
	}
	std::putchar('"');
}

void print(double value)
{
	std::printf("%.11g", value);
}

template <typename Items, typename Print>
void print_all(const char *brackets, const Items &items, Print print_one)
{
	const char *separator = "";

	std::putchar(brackets[0]);
	for (const auto &item : items) {
		std::fputs(separator, stdout);
		print_one(item);
		separator = ", ";
	}
	std::putchar(brackets[1]);
}

template <typename Item>
void print(const std::vector<Item> &items)
{
	print_all("[]", items, [](const Item &item) { print(item); });
}

template <typename Pairs>
void print_object(const Pairs &pairs)
{
	print_all("{}", pairs, [](const auto &pair) {
		print(pair.first);
		std::fputs(": ", stdout);
		print(pair.second);
	});
}

} // namespace

double percentile(Samples samples, double percent)
{
	if (samples.empty())
		throw std::runtime_error("a measurement gave no samples");
	const auto rank = static_cast<long>(
		std::max(1.0, std::ceil(percent * static_cast<double>(samples.size()) / 100)));

	std::nth_element(samples.begin(), samples.begin() + rank - 1, samples.end());
	return samples[rank - 1];
}

void append(Samples &to, const Samples &more)
{
	to.insert(to.end(), more.begin(), more.end());
}

std::string cpu_model()
{
	const std::string count =
		", " + std::to_string(std::thread::hardware_concurrency()) + " CPUs";
	std::ifstream cpuinfo("/proc/cpuinfo");

	for (std::string line; std::getline(cpuinfo, line);)
		if (line.starts_with("model name") && line.find(": ") != std::string::npos)
			return line.substr(line.find(": ") + 2) + count;
	return "unknown processor" + count;
}

void Result::add_distribution(const std::string &name, const std::string &unit,
			      const Samples &samples)
{
	add(name + "_p50_" + unit, percentile(samples, 50));
	add(name + "_p99_" + unit, percentile(samples, 99));
	add(name + "_max_" + unit, percentile(samples, 100));
	raw[name + "_" + unit] = samples;
}

int report(const std::function<Result()> &measure)
{
	try {
		const Result result = measure();

		std::fputs("{\"bench\": ", stdout);
		print(result.bench);
		std::fputs(", \"hardware\": ", stdout);
		print(result.hardware);
		std::fputs(", \"figures\": ", stdout);
		print_object(result.figures);
		std::fputs(", \"raw\": ", stdout);
		print_object(result.raw);
		std::fputs(", \"notes\": ", stdout);
		print(result.notes);
		std::puts("}");
		return 0;
	} catch (const std::exception &error) {
		std::fprintf(stderr, "%s\n", error.what());
		return 3;
	}
}

} // namespace bench
