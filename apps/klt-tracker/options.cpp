// SPDX-License-Identifier: MIT
#include "options.h"

#include "common/options.h"
#include "common/text.h"

namespace rtgpu::klt {

const char usage[] = R"(Usage: klt-tracker INPUT --tracks OUT.csv [OPTION]...

Follows corners through INPUT: a folder of PGM, PNG or JPEG frames, or a video file.
Alone it runs as fast as it can. As a task of `rtgpu run` it tracks one frame per job.

Output ({task} in a path stands for the task's name)
  --tracks OUT.csv      the tracks, with the columns frame,id,x,y
  --overlay OUT.png     a picture of them on the last frame

Tracking
  --features N          the most features at a time [500]
  --model MODEL         translation, or affine: six parameters of warp, gain and bias,
                        against each feature's stored template [translation]
  --levels N            levels of the pyramid, 1 to 8 [4]
  --window N            a feature's side in pixels, odd, 7 to 29 [21]
  --min-distance N      pixels from a new feature to any other [7]
  --quality SHARE       the weakest corner to take, as a share of the best [0.005]
  --refill SHARE        look for new features once fewer than this share are left [0.9]

Prediction from a gyro (x right, y down, z forwards)
  --gyro FILE.csv       the columns time,wx,wy,wz (seconds, radians per second),
                        or frame,rx,ry,rz (radians since the previous frame)
  --intrinsics FX,FY,CX,CY  the camera's focal lengths and centre, in pixels
  --fps N               frames per second, for a file of rates
  --gyro-start SECONDS  the first frame's time on the gyro's clock [the first row's]

Running
  --frames N            read only the first N frames
  --loop                as a task: play forwards and backwards until the run ends
  --device DEVICE       alone: auto, cuda or emulated [auto]
  -h, --help            show this text

Example
  klt-tracker clip.mp4 --tracks tracks.csv --model affine --overlay tracks.png

Exit status: 0 done, 2 bad input, 3 the run failed.
)";

namespace {

struct Value : OptionValue {
	int window() const
	{
		const int side = integer(min_window, max_window);
		if (side % 2 == 0)
			throw is_not("an odd number, such as " + std::to_string(side + 1));
		return side;
	}

	Model model() const
	{
		if (text != "translation" && text != "affine")
			throw is_not("translation or affine");
		return text == "affine" ? Model::affine : Model::translation;
	}

	Intrinsics intrinsics() const
	{
		constexpr double most_px = 1e6;
		std::vector<double> px;
		for (const std::string_view part : split(text, ','))
			px.push_back(parse_number(trim(part)).value_or(INFINITY));
		if (px.size() != 4 || px[0] < 1 || px[1] < 1 ||
		    std::ranges::any_of(px, [](double v) { return std::abs(v) > most_px; }))
			throw is_not("FX,FY,CX,CY in pixels, such as 600,600,319.5,239.5");
		return { px[0], px[1], px[2], px[3] };
	}
};

constexpr OptionRule<Options, Value> rules[] = {
	{ "--tracks", [](Options &o, Value v) { o.tracks = v.text; } },
	{ "--overlay", [](Options &o, Value v) { o.overlay = v.text; } },
	{ "--features",
	  [](Options &o, Value v) { o.settings.features = v.integer(1, max_features); } },
	{ "--model", [](Options &o, Value v) { o.settings.model = v.model(); } },
	{ "--levels", [](Options &o, Value v) { o.settings.levels = v.integer(1, max_levels); } },
	{ "--window", [](Options &o, Value v) { o.settings.window = v.window(); } },
	{ "--min-distance",
	  [](Options &o, Value v) { o.settings.min_distance = v.integer(1, 1000); } },
	{ "--quality", [](Options &o, Value v) { o.settings.quality = float(v.number(0, 1)); } },
	{ "--refill", [](Options &o, Value v) { o.settings.refill = float(v.number(0, 1)); } },
	{ "--gyro", [](Options &o, Value v) { o.gyro.path = v.text; } },
	{ "--intrinsics", [](Options &o, Value v) { o.gyro.intrinsics = v.intrinsics(); } },
	{ "--fps", [](Options &o, Value v) { o.gyro.frames_per_s = v.number(0.01, 1e5); } },
	{ "--gyro-start", [](Options &o, Value v) { o.gyro.start_s = v.number(-1e10, 1e10); } },
	{ "--frames", [](Options &o, Value v) { o.most_frames = v.integer(1, INT32_MAX); } },
	{ "--loop", [](Options &o, Value) { o.loops = true; }, true },
	{ "--device", [](Options &o, Value v) { o.device = v.device(); } },
};

void check_complete(const Options &options)
{
	if (options.input.empty())
		throw BadInput(
			"INPUT is missing; name a folder of frames or a video file, as in 'klt-tracker frames --tracks tracks.csv'");
	if (options.tracks.empty())
		throw BadInput(
			"--tracks is missing; name a file for the tracks, as in --tracks tracks.csv");
	const GyroOptions &gyro = options.gyro;
	if (gyro.path.empty() && (gyro.intrinsics || gyro.frames_per_s || gyro.start_s))
		throw BadInput(
			"--intrinsics, --fps and --gyro-start belong to a gyro; add --gyro FILE.csv, or leave them out");
}

} // namespace

Options parse_options(std::span<char *const> words)
{
	Options options;
	bool takes_options = true;
	while (!words.empty()) {
		const std::string_view word = words[0];
		words = words.subspan(1);
		if (!takes_options || !word.starts_with('-')) {
			if (!options.input.empty())
				throw BadInput(quote(word) +
					       " is a second INPUT; name one folder or video file");
			options.input = word;
		} else if (word == "--") {
			takes_options = false;
		} else if (word == "--help" || word == "-h") {
			return { .wants_help = true };
		} else {
			take_option(options, rules, word, words);
		}
	}
	check_complete(options);
	return options;
}

} // namespace rtgpu::klt
