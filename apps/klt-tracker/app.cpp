// SPDX-License-Identifier: MIT
// The klt-tracker command: read everything, track a frame per job, write everything.
#include "app_main.h"
#include "common/error.h"
#include "common/file.h"
#include "common/text.h"
#include "io/clip.h"
#include "io/overlay.h"
#include "options.h"
#include "tracker.h"

#include <filesystem>

namespace rtgpu::klt {
namespace {

namespace fs = std::filesystem;

// Neither needs to exist. Empty if it cannot be told.
fs::path resolve(const std::string &path)
{
	std::error_code error;
	return fs::weakly_canonical(fs::absolute(path, error), error);
}

void refuse_to_overwrite(const Options &options, const std::string &output)
{
	const fs::path target = resolve(output);
	if (target.empty())
		return;
	if (target == resolve(options.input) ||
	    (!options.gyro.path.empty() && target == resolve(options.gyro.path)))
		throw BadInput(output + ": this is an input too; name another file for the output");
	if (has_image_suffix(target) && target.parent_path() == resolve(options.input))
		throw BadInput(
			output +
			": a picture in the folder of frames would be read as one; put it somewhere else");
}

struct Outputs {
	Output tracks;
	std::optional<Output> overlay;
};

Outputs check_outputs(const Options &options, const std::string &task_name)
{
	const std::string tracks = with_task_name(options.tracks, task_name);
	refuse_to_overwrite(options, tracks);
	Outputs outputs{ Output(tracks), {} };
	if (options.overlay.empty())
		return outputs;

	const std::string overlay = with_task_name(options.overlay, task_name);
	refuse_to_overwrite(options, overlay);
	if (resolve(overlay) == resolve(tracks))
		throw BadInput(overlay + ": --tracks names this file too; name two files");
	if (has_image_suffix(overlay) && !to_lower(overlay).ends_with(".png"))
		throw BadInput(overlay + ": the overlay is a PNG file; end its name in .png");
	outputs.overlay.emplace(overlay);
	return outputs;
}

void check_fits(const Options &options, const Clip &clip)
{
	const int least_side = 2 * selection_margin(options.settings.window) + 1;
	if (std::min(clip.size.width, clip.size.height) < least_side)
		throw BadInput(options.input + ": frames of " + std::to_string(clip.size.width) +
			       "x" + std::to_string(clip.size.height) +
			       " have no room for a window; give frames of " +
			       std::to_string(least_side) +
			       " pixels a side or more, or a smaller --window");

	const size_t most_features =
		default_clip_limit_bytes() / 2 / sizeof(TrackLog::Sighting) / clip.frames.size();
	if (size_t(options.settings.features) > most_features)
		throw BadInput(options.input + ": the tracks of " +
			       std::to_string(clip.frames.size()) +
			       " frames would not fit in memory; give --frames, or --features " +
			       std::to_string(most_features) + " or less");
}

void play(const Task &task, Tracker &tracker, const Clip &clip, const std::optional<Gyro> &gyro,
	  bool loops, TrackLog &log)
{
	size_t previous = 0;
	for (uint64_t job = 0; loops || job < clip.frames.size(); job++) {
		if (!task.next_job())
			return;
		const size_t frame = frame_of_job(job, clip.frames.size());
		std::optional<Homography> prediction;
		if (gyro && frame != previous)
			prediction = gyro->predict(previous, frame);
		tracker.step(clip.frames[frame], prediction);
		log.record(tracker.points(), tracker.ids());
		previous = frame;
	}
	check(lgpu_job_finish(task.get()), "finish the last job");
}

void summarise(const TrackLog &log, uint64_t elapsed_ns, const std::string &hardware)
{
	const auto frames = double(std::max<size_t>(log.frames(), 1));
	std::fprintf(stderr, "frames: %zu, tracks: %ju; per frame: %.0f features, %.2f ms (%s)\n",
		     log.frames(), uintmax_t(log.tracks()), double(log.sightings()) / frames,
		     double(elapsed_ns) / 1e6 / frames, hardware.c_str());
}

void run(const Options &options)
{
	const bool is_alone = !lgpu_task_is_declared();
	std::unique_ptr<Source> source = open_source(options.input, options.most_frames);
	std::optional<Task> task(options.device);
	const std::string hardware = task->info().hardware;
	const Outputs outputs = check_outputs(options, task->info().name);
	const Clip clip = preload(*source, *task);
	source.reset();
	check_fits(options, clip);
	std::optional<Gyro> gyro;
	if (!options.gyro.path.empty())
		gyro.emplace(options.gyro, clip.frames.size());

	Tracker tracker(*task, options.settings, clip.size);
	TrackLog log(clip.frames.size(), options.settings.features);
	const uint64_t start_ns = lgpu_now_ns();
	std::exception_ptr failure; // what was tracked until then is still written
	try {
		play(*task, tracker, clip, gyro, options.loops && !is_alone, log);
	} catch (const Failure &) {
		failure = std::current_exception();
	}
	const uint64_t elapsed_ns = lgpu_now_ns() - start_ns;

	// The task ends before the writing, which thus neither has its priority nor misses its
	// jobs.
	const uint8_t *last = clip.frames[std::max<size_t>(log.frames(), 1) - 1];
	const std::vector<uint8_t> background(last, last + clip.size.area());
	task.reset();

	log.sort();
	outputs.tracks.write([&](FILE *file) { log.write_csv(file); });
	if (outputs.overlay) {
		const std::vector<uint8_t> png = draw_overlay(log, background.data(), clip.size);
		outputs.overlay->write(
			[&](FILE *file) { std::fwrite(png.data(), png.size(), 1, file); });
	}
	if (failure)
		std::rethrow_exception(failure);
	if (is_alone)
		summarise(log, elapsed_ns, hardware);
}

int complain(const char *message, ExitStatus status)
{
	std::fprintf(stderr, "klt-tracker: %s\n", printable(message).c_str());
	return status;
}

} // namespace
} // namespace rtgpu::klt

int rtgpu::klt_tracker_main(int argc, char **argv)
{
	try {
		const klt::Options options = klt::parse_options({ argv + (argc > 0), argv + argc });
		if (options.wants_help)
			std::fputs(klt::usage, stdout);
		else
			klt::run(options);
		return exit_done;
	} catch (const BadInput &error) {
		return klt::complain(error.what(), exit_bad_input);
	} catch (const std::bad_alloc &) {
		return klt::complain("memory ran out; give --frames, or fewer --features",
				     exit_failed);
	} catch (const std::exception &error) {
		return klt::complain(error.what(), exit_failed);
	}
}
