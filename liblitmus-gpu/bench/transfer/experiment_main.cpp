// SPDX-License-Identifier: MIT
// transfer-experiment NAME DEVICE normal|real-time POINT_NS LARGEST_BYTES: the measurements of
// `rtgpu experiment`. It sets up, says "ready", and makes a pass for each line of its input.
#include <charconv>

#include "lines.h"
#include "sweep.h"

using namespace bench;

namespace {

constexpr uint64_t longest_point_ns = second; // so a real-time task rests after a third of that
constexpr uint64_t longest_poll_ns = 100 * ms;

uint64_t number(const std::string &text, uint64_t most)
{
	uint64_t value = 0;
	const char *end = text.data() + text.size();

	if (std::from_chars(text.data(), end, value).ptr != end || !value || value > most)
		throw std::runtime_error("'" + text + "' is not a number from 1 to " +
					 std::to_string(most));
	return value;
}

// As in the papers, copies are whole and the task polls for their end.
lgpu_domain_params domain_for(lgpu_device device, bool is_real_time)
{
	lgpu_domain_params params = private_domain(device);

	params.chunk_bytes = LGPU_CHUNK_OFF;
	params.spin_ns = device == LGPU_DEVICE_CUDA ? longest_poll_ns : 0;
	if (is_real_time)
		params.flags = (params.flags & ~LGPU_DOMAIN_NO_CPU_PRIORITIES) | LGPU_DOMAIN_STRICT;
	return params;
}

void run(const std::vector<std::string> &words)
{
	const std::map<std::string, decltype(&run_methods)> experiments = {
		{ "methods", run_methods }, { "load", run_load },
		{ "streams", run_streams }, { "throughput", run_throughput },
		{ "matrix", run_matrix },
	};

	if (words.size() != 5 || !experiments.contains(words[0]) ||
	    (words[2] != "normal" && words[2] != "real-time"))
		throw std::runtime_error("usage: transfer-experiment NAME DEVICE normal|real-time "
					 "POINT_NS LARGEST_BYTES");
	const Settings settings = { words[2] == "real-time", number(words[3], longest_point_ns),
				    number(words[4], most_mapped_bytes) };

	// The others never rest, and two real-time streams could poll for each other on one CPU.
	if (settings.is_real_time && words[0] != "load")
		throw std::runtime_error("only the load experiment has a real-time task");
	const Domain domain(domain_for(device_named(words[1]), settings.is_real_time));

	tell("hardware", domain.info().hardware);
	experiments.at(words[0])(domain, settings);
}

} // namespace

int main(int argc, char **argv)
{
	return guarded([&] { run({ argv + 1, argv + argc }); });
}
