// SPDX-License-Identifier: MIT
#include "options.h"

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <string>
#include <string_view>

namespace rtgpu::gpuspin {

const char *const usage = R"(Usage: gpuspin [OPTION...]
A synthetic real-time task. Each job computes on the CPU, takes a token, copies its input in, runs
its kernels and copies its output out. `rtgpu run` starts it for every task without a command.
A job that is signalled for exceeding its budget ends at once.

  --cpu-ns N          CPU time per job, outside the token
  --input-bytes N     bytes copied in
  --kernels-ns N,N    how long each kernel keeps the GPU busy
  --output-bytes N    bytes copied out
  --state-bytes N     bytes that follow the task between GPUs
  --repeats N         copy and run the kernels N more times, under the same token
  --variation F       jobs' CPU and kernel times are shorter by a random share up to F (0 to 1)
  --seed N            of that variation
  --jobs N            stop after N jobs
  --period-ns N       outside a task set: the period; without one the task is best-effort

Example: gpuspin --period-ns 10000000 --kernels-ns 2000000 --jobs 100
)";

namespace {

template <typename Number>
Number parse_number(std::string_view option, std::string_view text)
{
	Number value{};
	const auto [end, error] = std::from_chars(text.begin(), text.end(), value);

	if (error != std::errc{} || end != text.end())
		throw std::invalid_argument(std::string(option) + " needs a plain number, not '" +
					    std::string(text) + "'");
	return value;
}

std::vector<uint64_t> parse_list(std::string_view option, std::string_view text)
{
	std::vector<uint64_t> values;

	for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
		end = std::min(text.find(',', start), text.size());
		values.push_back(parse_number<uint64_t>(option, text.substr(start, end - start)));
	}
	return values;
}

void set_option(Options &options, std::string_view option, std::string_view value)
{
	const std::pair<std::string_view, uint64_t *> counts[] = {
		{ "--cpu-ns", &options.cpu_ns },
		{ "--input-bytes", &options.input_bytes },
		{ "--output-bytes", &options.output_bytes },
		{ "--state-bytes", &options.state_bytes },
		{ "--repeats", &options.repeats },
		{ "--seed", &options.seed },
		{ "--period-ns", &options.period_ns },
		{ "--jobs", &options.jobs },
	};

	for (const auto &[name, count] : counts) {
		if (option == name) {
			*count = parse_number<uint64_t>(option, value);
			return;
		}
	}
	if (option == "--kernels-ns")
		options.kernels_ns = parse_list(option, value);
	else if (option == "--variation")
		options.variation = parse_number<double>(option, value);
	else
		throw std::invalid_argument("unknown option '" + std::string(option) +
					    "'; see gpuspin --help");
}

} // namespace

Options parse_options(std::span<char *const> arguments)
{
	Options options;

	for (size_t i = 0; i < arguments.size(); i++) {
		const std::string_view option = arguments[i];

		if (option == "--help" || option == "-h")
			options.help = true;
		else
			set_option(options, option, ++i < arguments.size() ? arguments[i] : "");
	}
	if (!(options.variation >= 0 && options.variation <= 1))
		throw std::invalid_argument("--variation is a share from 0 to 1");
	return options;
}

} // namespace rtgpu::gpuspin
