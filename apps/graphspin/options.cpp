// SPDX-License-Identifier: MIT
#include "options.h"

#include "common/options.h"

namespace rtgpu::graphspin {

const char *const usage = R"(Usage: graphspin [OPTION...] --ptask NAME [OPTION...] ...
A synthetic PTask graph, whose kernels keep the GPU busy and whose datablocks are really copied.
`rtgpu run` starts it for every graph without a command.

  --name NAME         of the graph
  --period-ns N       between frames; without one the graph is best-effort
  --deadline-ns N     from end to end; default: the period
  --capacity N        of each channel between ptasks; default: 1
  --frames N          stop after N frames
  --seed N            of the variation

Each --ptask takes the options that follow it:
  --after NAME        a ptask that feeds it; repeatable
  --kernel-ns N       how long its kernel runs; without one it is a CPU ptask
  --gpu N             that of its kernel; default: 0
  --cpu-ns N          of a CPU ptask: its time
  --variation F       that time is shorter by a random share up to F (0 to 1)
  --input-bytes N     pushed to it for each frame
  --output-bytes N    of its datablock, which is pulled if it feeds no ptask; default: 8

Example: graphspin --period-ns 20000000 --frames 100 \
           --ptask filter --input-bytes 1000000 --kernel-ns 2000000 --output-bytes 4096 \
           --ptask decide --after filter --cpu-ns 500000
)";

namespace {

struct Value : OptionValue {
	uint64_t whole(double most = 0x1p58) const
	{
		return static_cast<uint64_t>(number(0, most));
	}

	uint32_t bytes() const { return static_cast<uint32_t>(whole(UINT32_MAX)); }

	PtaskOptions &ptask(Options &options) const
	{
		if (options.ptasks.empty())
			throw BadInput(std::string(option) + " belongs after a --ptask NAME");
		return options.ptasks.back();
	}
};

constexpr OptionRule<Options, Value> rules[] = {
	{ "--help", [](Options &o, Value) { o.help = true; }, true },
	{ "-h", [](Options &o, Value) { o.help = true; }, true },
	{ "--name", [](Options &o, Value v) { o.name = v.text; } },
	{ "--period-ns", [](Options &o, Value v) { o.period_ns = v.whole(); } },
	{ "--deadline-ns", [](Options &o, Value v) { o.deadline_ns = v.whole(); } },
	{ "--capacity", [](Options &o, Value v) { o.capacity = v.integer(1, 1024); } },
	{ "--frames", [](Options &o, Value v) { o.frames = v.whole(); } },
	{ "--seed", [](Options &o, Value v) { o.seed = v.whole(); } },
	{ "--ptask", [](Options &o, Value v) { o.ptasks.emplace_back().name = v.text; } },
	{ "--after", [](Options &o, Value v) { v.ptask(o).after.emplace_back(v.text); } },
	{ "--kernel-ns", [](Options &o, Value v) { v.ptask(o).kernel_ns = v.whole(); } },
	{ "--gpu", [](Options &o, Value v) { v.ptask(o).gpu = v.integer(0, LGPU_MAX_GPUS - 1); } },
	{ "--cpu-ns", [](Options &o, Value v) { v.ptask(o).cpu_ns = v.whole(); } },
	{ "--variation", [](Options &o, Value v) { v.ptask(o).variation = v.number(0, 1); } },
	{ "--input-bytes", [](Options &o, Value v) { v.ptask(o).input_bytes = v.bytes(); } },
	{ "--output-bytes", [](Options &o, Value v) { v.ptask(o).output_bytes = v.bytes(); } },
};

} // namespace

Options parse_options(std::span<char *const> arguments)
{
	Options options;

	options.help = arguments.empty();
	while (!arguments.empty()) {
		const std::string_view word = arguments.front();

		arguments = arguments.subspan(1);
		take_option(options, rules, word, arguments);
	}
	if (options.ptasks.empty() && !options.help)
		throw BadInput("the graph is empty; add --ptask NAME");
	return options;
}

} // namespace rtgpu::graphspin
