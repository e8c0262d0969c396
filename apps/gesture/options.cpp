// SPDX-License-Identifier: MIT
#include "options.h"

#include "common/options.h"
#include "common/text.h"

namespace rtgpu::gesture {

const char usage[] = R"(Usage: gesture FOLDER [FOLDER] [OPTION]...
       gesture generate FOLDER [--frames N] [--size WxH] [--fps N] [--seed N]
       gesture catusb FOLDER [FOLDER] | gesture xform | gesture filter | gesture hidinput

Finds a hand's swipes, pushes and hovers in the frames of two depth cameras, and prints them as
CSV. Name each camera's folder of 16-bit PGM or PNG files, or one that has them as camera0 and
camera1. One camera will do. As a task of `rtgpu run` it takes one frame per job.

Input (also for catusb)
  --calibration FILE    intrinsics and poses [FOLDER/calibration.toml, or else a Kinect's lens]
  --depth-scale N       a pixel's value at one metre [1000]
  --fps N               the cameras' frames per second [30]
  --frames N            read only the first N frames
  --paced               take the frames at the cameras' rate, not as fast as can be
  --loop                begin again after the last frame, until stopped

Output
  --events OUT.csv      in place of standard output; {task} stands for the task's name
  --moves               a row for the hand's place in every frame (also for hidinput)
  --raw                 for hidinput: a binary report for every frame, in place of CSV
  --dot                 print the PTask graph for Graphviz, and do nothing else

Running
  --variant VARIANT     ptask, handcoded, modular, pipes or host [ptask; as a task, handcoded]
  --periodic            paced, and each ptask is a real-time task with a deadline
  --device DEVICE       auto, cuda or emulated (also for xform and filter) [auto]
  -h, --help            show this text

generate writes synthetic frames of two cameras, with their calibration.toml and labels.csv.
Its defaults are 450 frames of 320x240, which take 132 MiB, at 30 a second, and seed 1.

Example
  gesture generate demo && gesture demo

Exit status: 0 done, 2 bad input, 3 the run failed.
)";

namespace {

struct Syntax {
	const char *name;
	std::string_view options; // each with a space after it
	size_t most_folders;
};

// By Command.
constexpr Syntax commands[] = {
	{ "gesture FOLDER",
	  "--calibration --depth-scale --fps --frames --paced --loop --events --moves --dot --variant --periodic --device ",
	  2 },
	{ "generate", "--frames --size --fps --seed ", 1 },
	{ "catusb", "--calibration --depth-scale --fps --frames --paced --loop ", 2 },
	{ "xform", "--device ", 0 },
	{ "filter", "--device ", 0 },
	{ "hidinput", "--moves --raw ", 0 },
};

struct Value : OptionValue {
	Variant variant() const
	{
		for (size_t i = 0; i < std::size(variant_names); i++)
			if (text == variant_names[i])
				return Variant(i);
		throw is_not("ptask, handcoded, modular, pipes or host");
	}

	Size size() const
	{
		const std::vector<std::string_view> sides = split(text, 'x');

		if (sides.size() != 2)
			throw is_not("a width and a height, such as 640x480");
		return { OptionValue{ option, sides[0], "has" }.integer(96, most_frame_side),
			 OptionValue{ option, sides[1], "has" }.integer(72, most_frame_side) };
	}
};

constexpr OptionRule<Options, Value> rules[] = {
	{ "--calibration", [](Options &o, Value v) { o.input.calibration = v.text; } },
	{ "--depth-scale",
	  [](Options &o, Value v) {
		  o.input.depth_scale = v.number(least_depth_scale, most_depth_scale);
	  } },
	{ "--fps", [](Options &o, Value v) { o.input.fps = v.number(1, most_fps); } },
	{ "--frames", [](Options &o, Value v) { o.input.most_frames = v.integer(1, 1'000'000); } },
	{ "--events", [](Options &o, Value v) { o.events = v.text; } },
	{ "--variant", [](Options &o, Value v) { o.variant = v.variant(); } },
	{ "--device", [](Options &o, Value v) { o.device = v.device(); } },
	{ "--size", [](Options &o, Value v) { o.size = v.size(); } },
	{ "--seed", [](Options &o, Value v) { o.seed = v.integer(0, INT32_MAX); } },
	{ "--paced", [](Options &o, Value) { o.is_paced = true; }, true },
	{ "--periodic", [](Options &o, Value) { o.is_paced = o.is_periodic = true; }, true },
	{ "--loop", [](Options &o, Value) { o.loops = true; }, true },
	{ "--moves", [](Options &o, Value) { o.wants_moves = true; }, true },
	{ "--raw", [](Options &o, Value) { o.wants_raw = true; }, true },
	{ "--dot", [](Options &o, Value) { o.wants_dot = true; }, true },
};

void check_complete(const Options &options, const Syntax &syntax)
{
	const std::vector<std::string> &folders = options.input.folders;

	if (folders.size() > syntax.most_folders)
		throw BadInput(quote(folders[syntax.most_folders]) +
			       " is one argument too many; --help shows the forms");
	if (folders.empty() && syntax.most_folders && !options.wants_dot)
		throw BadInput(
			"FOLDER is missing; to try it out, run 'gesture generate demo && gesture demo'");
	if ((options.is_periodic || options.wants_dot) &&
	    options.variant.value_or(Variant::ptask) != Variant::ptask)
		throw BadInput(
			"--periodic and --dot belong to the ptask variant; leave --variant out");
}

} // namespace

Command command_of(std::string_view word)
{
	for (size_t i = 1; i < std::size(commands); i++)
		if (word == commands[i].name)
			return Command(i);
	return Command::run;
}

Options parse_options(std::span<char *const> words)
{
	Options options = { command_of(words.empty() ? "" : words[0]) };
	const Syntax &syntax = commands[int(options.command)];
	bool takes_options = true;

	words = words.subspan(options.command != Command::run);
	while (!words.empty()) {
		const std::string_view word = words[0];

		words = words.subspan(1);
		if (word.empty()) {
			throw BadInput("an argument is empty; name a folder");
		} else if (!takes_options || !word.starts_with('-')) {
			options.input.folders.emplace_back(word);
		} else if (word == "--") {
			takes_options = false;
		} else if (word == "--help" || word == "-h") {
			return { .wants_help = true };
		} else {
			const std::string option(word.substr(0, word.find('=')));

			take_option(options, rules, word, words);
			if (syntax.options.find(option + ' ') == syntax.options.npos)
				throw BadInput(option + " is not for '" + syntax.name +
					       "'; --help says what is");
		}
	}
	check_complete(options, syntax);
	return options;
}

} // namespace rtgpu::gesture
