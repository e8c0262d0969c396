// SPDX-License-Identifier: MIT
// Damaged command lines, for each program that can share a process with others.
#include "common/error.h"
#include "fuzz.h"
#include "gesture/options.h"
#include "gpuspin/options.h"
#include "graphspin/options.h"
#include "klt-tracker/options.h"
#include "plasma-control/options.h"

#include <cmath>
#include <cstring>

namespace rtgpu {
namespace {

template <typename Refusal = BadInput, typename Options, typename Check>
void fuzz_options(Options (*parse)(std::span<char *const>), const fuzz::Texts &lines,
		  Check is_sound)
{
	fuzz::run(lines, 2000, [&](std::string line) {
		std::vector<char *> words;

		for (char *rest = line.data(); rest;)
			words.push_back(strsep(&rest, " "));
		try {
			EXPECT_TRUE(is_sound(parse(words)));
			return true;
		} catch (const Refusal &) {
			return false;
		}
	});
}

bool is_within(double value, double least, double most)
{
	return value >= least && value <= most;
}

TEST(Fuzz, TheTrackersOptionsAreInRangeOrRefused)
{
	fuzz_options(klt::parse_options,
		     { "in --tracks t --features 500 --levels=4 --window 21 --quality 0.5 --loop",
		       "--gyro g --intrinsics 600,600,319.5,239.5 --fps 30 --tracks t -- -in" },
		     [](const klt::Options &o) {
			     return is_within(o.settings.features, 1, klt::max_features) &&
				    is_within(o.settings.levels, 1, klt::max_levels) &&
				    is_within(o.settings.quality, 0, 1) &&
				    o.settings.window % 2 == 1 &&
				    o.gyro.frames_per_s.value_or(1) > 0;
		     });
}

TEST(Fuzz, GesturesOptionsAreInRangeOrRefused)
{
	fuzz_options(gesture::parse_options,
		     { "generate out --frames 9 --size 640x480 --fps=30 --seed 2",
		       "a b --depth-scale 5000 --variant host --paced" },
		     [](const gesture::Options &o) {
			     return is_within(o.input.fps, 0, gesture::most_fps) &&
				    o.input.most_frames > 0 &&
				    is_within(o.size.width, 1, gesture::most_frame_side);
		     });
}

TEST(Fuzz, GpuspinsOptionsAreInRangeOrRefused)
{
	fuzz_options<std::invalid_argument>(
		gpuspin::parse_options,
		{ "--cpu-ns 5 --kernels-ns 10,20 --variation 0.5 --input-bytes 9 --period-ns 100" },
		[](const gpuspin::Options &o) { return is_within(o.variation, 0, 1); });
}

TEST(Fuzz, GraphspinsOptionsAreInRangeOrRefused)
{
	fuzz_options(
		graphspin::parse_options,
		{ "--period-ns 20 --capacity 2 --ptask a --kernel-ns 9 --gpu 1 --ptask b --after a --variation 0.5" },
		[](const graphspin::Options &o) {
			return o.capacity > 0 &&
			       std::ranges::all_of(o.ptasks, [](const auto &ptask) {
				       return is_within(ptask.variation, 0, 1) && ptask.gpu >= 0;
			       });
		});
}

TEST(Fuzz, ThePlasmaControllersOptionsAreInRangeOrRefused)
{
	fuzz_options(plasma::parse_options,
		     { "--phase 10,-85.5 --gain 1.5 --cycles 200 --idle-timeout-ms 50" },
		     [](const plasma::Options &o) {
			     return std::isfinite(o.gain) && o.cycles > 0 &&
				    o.phases_degrees.size() <= plasma::max_settings;
		     });
}

} // namespace
} // namespace rtgpu
