// SPDX-License-Identifier: MIT
#include <climits>
#include <map>
#include <optional>
#include <sstream>

#include <gmock/gmock.h>

#include "fuzz.h"
#include "settings_probe.h"

namespace {

using Variables = std::map<std::string, std::string>;

struct Number {
	const char *variable;
	long long probed_settings::*field;
	long long least, most, otherwise;
};

constexpr long long hour_ns = 3'600'000'000'000;
constexpr const char *jobs = "RTGPU_SHIM_JOBS";
constexpr Number numbers[] = {
	{ "RTGPU_SHIM_PERIOD_NS", &probed_settings::period_ns, 0, LLONG_MAX, 0 },
	{ "RTGPU_SHIM_DEADLINE_NS", &probed_settings::deadline_ns, 0, LLONG_MAX, 0 },
	{ "RTGPU_SHIM_NICE", &probed_settings::nice, -20, 19, 0 },
	{ "RTGPU_SHIM_GPU", &probed_settings::gpu, 0, 63, 0 },
	{ "RTGPU_SHIM_BURST_NS", &probed_settings::burst_ns, 1, hour_ns, 500'000 },
	{ "RTGPU_SHIM_AHEAD_NS", &probed_settings::ahead_ns, 1, hour_ns, 4'000'000 },
	{ "RTGPU_SHIM_GUARD_NS", &probed_settings::guard_ns, 0, hour_ns, 100'000 },
	{ "RTGPU_SHIM_GRACE_NS", &probed_settings::grace_ns, 0, hour_ns, 1'000'000 },
	{ "RTGPU_SHIM_HOLD_LIMIT_NS", &probed_settings::hold_limit_ns, 1, hour_ns, 250'000'000 },
	{ "RTGPU_SHIM_QUIET", &probed_settings::quiet, 0, 1, 0 },
};

// Makes the lines of @text the whole environment.
Variables set_environment(const std::string &text)
{
	std::istringstream lines(text);
	Variables given;

	clearenv();
	for (std::string name, value; std::getline(lines, name, '=') && std::getline(lines, value);)
		if (!setenv(name.c_str(), value.c_str(), 1))
			given[name.c_str()] = value.c_str();
	return given;
}

// None if it must be refused.
std::optional<long long> meaning(const Number &number, const std::string &text)
{
	std::istringstream digits(text);
	long long value = number.otherwise;

	if (!text.empty() && !(digits >> value))
		return std::nullopt;
	if ((!text.empty() && !digits.eof()) || value < number.least || value > number.most)
		return std::nullopt;
	return value;
}

bool is_read_as_written(const std::string &text)
{
	Variables given = set_environment(text);
	const std::string rule = given[jobs].empty() ? "auto" : given[jobs];
	std::vector<std::string> wrong;
	probed_settings found{}, meant{};

	if (rule != "auto" && rule != "sync" && rule != "marker")
		wrong.emplace_back(jobs);
	for (const Number &number : numbers) {
		if (const auto value = meaning(number, given[number.variable]))
			meant.*number.field = *value;
		else
			wrong.emplace_back(number.variable);
	}
	if (const char *refusal = probe_settings(&found)) {
		const std::string message = refusal;

		EXPECT_THAT(wrong, testing::Contains(message.substr(0, message.find(" must be "))));
		return false;
	}
	meant.ahead_ns = std::max(meant.ahead_ns, meant.burst_ns);
	EXPECT_THAT(wrong, testing::IsEmpty());
	for (const Number &number : numbers)
		EXPECT_EQ(found.*number.field, meant.*number.field) << number.variable;
	EXPECT_EQ(found.jobs, rule);
	EXPECT_EQ(found.is_periodic, meant.period_ns > 0);
	return true;
}

TEST(Fuzz, TheShimsSettingsAreReadAsWrittenOrTheWrongOneIsNamed)
{
	const rtgpu::fuzz::Texts samples = {
		"RTGPU_SHIM_PERIOD_NS=50000000\nRTGPU_SHIM_DEADLINE_NS=40000000\n"
		"RTGPU_SHIM_JOBS=marker\nRTGPU_SHIM_GPU=63\n",
		"RTGPU_SHIM_NICE=-20\nRTGPU_SHIM_JOBS=sync\nRTGPU_SHIM_QUIET=1\n",
		"RTGPU_SHIM_BURST_NS=250000\nRTGPU_SHIM_AHEAD_NS=2000000\nRTGPU_SHIM_GUARD_NS=0\n"
		"RTGPU_SHIM_GRACE_NS=7\nRTGPU_SHIM_HOLD_LIMIT_NS=3600000000000\n",
	};

	rtgpu::fuzz::run(samples, 10'000, is_read_as_written);
}

} // namespace
