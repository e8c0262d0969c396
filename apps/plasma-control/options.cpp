// SPDX-License-Identifier: MIT
#include "options.h"

#include "common/options.h"

#include <algorithm>

#include <strings.h>

namespace rtgpu::plasma {

const char usage[] = R"(Usage: plasma-control [OPTION]...

Controls four rotating modes of a simulated plasma with a resident GPU kernel: 96 sensors in
and 64 coils out in each cycle. A second process plays digitizer and coils, and holds every
output to a CPU reference. There is one shot for each scheme and phase.
As a task of `rtgpu run` it fires one shot per job, round and round, until the run ends.

Shots
  --phase LIST          the feedback's phase shifts in degrees, or off [off,100,280]
  --gain G              the feedback's gain, 0 to 8 [1]
  --cycles N            cycles per shot, each 5 us of the plasma's time [2000]
  --scheme LIST         of H+D, Hpin, Dmap, DmapH and Dmap+Hpin [all that the host has]
                        As a task: Hpin, Dmap or Dmap+Hpin [Dmap+Hpin, or else Hpin]

Output ({task} in a path stands for the task's name)
  --csv OUT.csv         each cycle's time, and the amplitude of each mode
  --plot OUT.svg        a picture of the amplitude at each phase

Running
  --device DEVICE       alone: auto, cuda or emulated [auto]
  --idle-timeout-ms N   without input for so long, the kernel turns the coils off [2000]
  -h, --help            show this text

Example
  plasma-control --csv shots.csv --plot shots.svg

Exit status: 0 done, 2 bad input, 3 the run failed.
)";

namespace {

struct Value : OptionValue {
	// A message may quote one item of a list.
	explicit Value(OptionValue given) : OptionValue{ given.option, given.text, "has" } {}

	std::optional<double> phase() const
	{
		if (text == "off")
			return {};
		return number(-360, 360, "off, or degrees");
	}

	const Scheme *scheme() const
	{
		for (const Scheme &known : schemes)
			if (!strcasecmp(known.name, std::string(text).c_str()))
				return &known;
		throw is_not("H+D, Hpin, Dmap, DmapH or Dmap+Hpin");
	}

	std::string svg_path() const
	{
		for (const char *other : { ".png", ".jpg", ".jpeg", ".pdf" })
			if (text.ends_with(other))
				throw is_not("a name that ends in .svg, the picture's format");
		return std::string(text);
	}

	// Items between commas.
	template <typename Item>
	std::vector<Item> list(Item (Value::*read)() const) const
	{
		std::vector<Item> items;

		for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
			end = std::min(text.find(',', start), text.size());
			const Value part({ option, text.substr(start, end - start) });
			const Item item = (part.*read)();

			if (std::ranges::count(items, item))
				throw part.is_not("it only once");
			if (items.size() == max_settings)
				throw is_not("at most " + std::to_string(max_settings) + " values");
			items.push_back(item);
		}
		return items;
	}
};

constexpr OptionRule<Options, Value> rules[] = {
	{ "--phase", [](Options &o, Value v) { o.phases_degrees = v.list(&Value::phase); } },
	{ "--gain", [](Options &o, Value v) { o.gain = v.number(0, max_gain); } },
	{ "--cycles", [](Options &o, Value v) { o.cycles = v.integer(min_cycles, max_cycles); } },
	{ "--scheme", [](Options &o, Value v) { o.schemes = v.list(&Value::scheme); } },
	{ "--csv", [](Options &o, Value v) { o.csv = v.text; } },
	{ "--plot", [](Options &o, Value v) { o.plot = v.svg_path(); } },
	{ "--device", [](Options &o, Value v) { o.device = v.device(); } },
	{ "--idle-timeout-ms",
	  [](Options &o, Value v) { o.idle_timeout_ns = v.integer(1, 600'000) * bench::ms; } },
};

} // namespace

Options parse_options(std::span<char *const> words)
{
	Options options;

	while (!words.empty()) {
		const std::string_view word = words[0];

		words = words.subspan(1);
		if (word == "--help" || word == "-h")
			return { .wants_help = true };
		take_option(options, rules, word, words);
	}
	return options;
}

} // namespace rtgpu::plasma
