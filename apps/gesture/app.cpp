// SPDX-License-Identifier: MIT
// The gesture command, and its stages.
#include "app.h"

#include "app_main.h"
#include "common/file.h"
#include "common/frames.h"
#include "common/text.h"
#include "device/platform.h"
#include "io/scene.h"
#include "io/stream.h"
#include "options.h"
#include "variants/modules.h"

#include <sys/stat.h>

namespace rtgpu::gesture {
namespace {

using Stop = const std::atomic<bool>;

// Each row leaves at once, for whoever acts on it.
class EventWriter {
public:
	EventWriter(int to, const Options &options, const Calibration &calibration)
		: fd(to), wants_moves(options.wants_moves), fps(calibration.fps)
	{
		constexpr std::string_view header = "frame,time_s,event,x_mm,y_mm,z_mm\n";

		write_record(fd, header.data(), header.size());
	}

	void write(const Report &report) const
	{
		char row[128];

		if (report.event == Event::none && !(wants_moves && report.sees_hand))
			return;
		const int length = std::snprintf(row, sizeof(row), "%ju,%.3f,%s,%d,%d,%d\n",
						 uintmax_t(report.frame),
						 double(report.frame) / fps, name_of(report.event),
						 report.hand.x, report.hand.y, report.hand.z);
		write_record(fd, row, length);
	}

private:
	int fd;
	bool wants_moves;
	double fps;
};

// Says when each frame is there, and when there are no more.
class Shutter {
public:
	Shutter(const Options &options, const Cameras &cameras, Stop &stop_flag,
		lgpu_task *declared = nullptr)
		: end(options.loops ? UINT64_MAX : cameras.frames),
		  period_ns(options.is_paced ? cameras.calibration.period_ns() : 0),
		  stop(stop_flag), task(declared)
	{
	}

	// With a wait between frames, each must be finished before the next.
	bool waits() const { return task || period_ns; }
	uint64_t due_ns(uint64_t frame) const { return start_ns + frame * period_ns; }

	bool await(uint64_t frame) const
	{
		if (frame == end || stop) {
			if (task && frame)
				bench::check(lgpu_job_finish(task));
			return false;
		}
		if (task)
			return bench::check(lgpu_job_wait(task)) != LGPU_STOP;
		if (period_ns)
			bench::sleep_until(due_ns(frame));
		return true;
	}

private:
	uint64_t end, period_ns, start_ns = lgpu_now_ns();
	Stop &stop;
	lgpu_task *task;
};

struct Tally {
	uint64_t frames = 0, with_hand = 0, events = 0, latencies_ns = 0, worst_latency_ns = 0;

	void add(const Report &report, uint64_t latency_ns)
	{
		frames++;
		with_hand += report.sees_hand;
		events += report.event != Event::none;
		latencies_ns += latency_ns;
		worst_latency_ns = std::max(worst_latency_ns, latency_ns);
	}

	void print(bool is_paced, uint64_t elapsed_ns, Variant variant, const char *hardware) const
	{
		if (!frames)
			return;
		std::fprintf(stderr, "frames: %ju, with a hand: %ju, events: %ju; ",
			     uintmax_t(frames), uintmax_t(with_hand), uintmax_t(events));
		if (is_paced)
			std::fprintf(stderr, "latency %.2f ms, at worst %.2f ms",
				     double(latencies_ns) / 1e6 / double(frames),
				     double(worst_latency_ns) / 1e6);
		else
			std::fprintf(stderr, "%.0f frames a second",
				     1e9 * double(frames) / double(elapsed_ns));
		std::fprintf(stderr, " (%s, %s)\n", variant_names[int(variant)],
			     variant == Variant::host ? "CPU" : hardware);
		if (!with_hand)
			std::fputs(
				"No hand came within reach: check --depth-scale, and the calibration's poses and reach_mm.\n",
				stderr);
	}
};

// A ptask's jobs are a period apart at least. At the cameras' own, one that had once been late
// would stay late for good.
uint64_t graph_period_ns(const Options &options, const Cameras &cameras)
{
	return options.is_periodic ? cameras.calibration.period_ns() * 9 / 10 : 0;
}

Variant choose_variant(const Options &options)
{
	if (!lgpu_task_is_declared() || options.is_periodic)
		return options.variant.value_or(Variant::ptask);
	const Variant variant = options.variant.value_or(Variant::handcoded);

	if (options.is_paced)
		throw BadInput("a task's period sets its pace; leave --paced out");
	if (variant == Variant::host || variant == Variant::pipes)
		throw BadInput("as a task, give --variant handcoded, modular or ptask");
	return variant;
}

Output check_output(const std::string &path, const Input &input)
{
	struct stat output {
	}, calibration{};

	if (has_image_suffix(path))
		throw BadInput(path + ": the events are CSV, not a picture; end the name in .csv");
	if (!stat(path.c_str(), &output) && !stat(input.calibration_path().c_str(), &calibration) &&
	    output.st_dev == calibration.st_dev && output.st_ino == calibration.st_ino)
		throw BadInput(path + ": this is an input too; name another file for the events");
	return Output(path);
}

// What @fill has written is kept if a frame or the device fails, but not if the writing does.
void write_events(const Output &output, const std::function<void(int fd)> &fill)
{
	std::exception_ptr failure;

	output.write([&](FILE *file) {
		try {
			fill(fileno(file));
		} catch (const CannotWrite &) {
			throw;
		} catch (...) {
			failure = std::current_exception();
		}
	});
	if (failure)
		std::rethrow_exception(failure);
}

void run(const Options &options, Stop &stop)
{
	const Variant variant = choose_variant(options);
	std::unique_ptr<Cameras> cameras = open_folders(options.input);
	const bool is_task = lgpu_task_is_declared();

	// No job waits for a disk.
	if (is_task)
		cameras = preload(*cameras);
	Platform platform(variant == Variant::host ? LGPU_DEVICE_EMULATED : options.device,
			  options.is_periodic);
	lgpu_task *task = is_task ? static_cast<lgpu_task *>(platform.task()) : nullptr;
	const std::unique_ptr<Pipeline> pipeline =
		options.is_periodic ?
			make_graph(*cameras, platform, graph_period_ns(options, *cameras)) :
			make_pipeline(variant, *cameras, platform);
	const auto recognise = [&](int fd) {
		const EventWriter writer(fd, options, cameras->calibration);
		const Shutter shutter(options, *cameras, stop, task);
		Tally tally;

		play(
			*pipeline, shutter.waits() ? 1 : pipeline->depth(), 0,
			[&](uint64_t frame) { return shutter.await(frame); },
			[&](const Report &report) {
				writer.write(report);
				tally.add(report, lgpu_now_ns() - shutter.due_ns(report.frame));
			});
		if (!is_task)
			tally.print(options.is_paced, lgpu_now_ns() - shutter.due_ns(0), variant,
				    platform.info().hardware);
	};

	if (options.is_periodic && !is_task && !platform.info().cpu_priorities_enforced)
		std::fprintf(stderr, "CPU priorities are not enforced: %s\n",
			     platform.info().why_unenforced);
	if (options.events.empty())
		return recognise(STDOUT_FILENO);
	write_events(check_output(with_task_name(options.events, platform.name()), options.input),
		     recognise);
}

void draw(const Options &options)
{
	const std::unique_ptr<Cameras> cameras =
		options.input.folders.empty() ? std::make_unique<Scene>(options.size, 30, 1, 1) :
						open_folders(options.input);
	const std::string dot = draw_graph(*cameras, Platform(LGPU_DEVICE_EMULATED),
					   graph_period_ns(options, *cameras));

	write_record(STDOUT_FILENO, dot.data(), dot.size());
}

void generate(const Options &options, Stop &stop)
{
	const Input &wanted = options.input;
	const Scene scene(options.size, wanted.fps > 0 ? wanted.fps : 30,
			  wanted.most_frames == UINT64_MAX ? 450 : wanted.most_frames,
			  options.seed);

	scene.save(wanted.folders[0], stop);
	std::fprintf(stderr, "frames: %ju, labels: %zu, in %s/labels.csv\n",
		     uintmax_t(scene.frames), scene.labels.size(),
		     printable(wanted.folders[0]).c_str());
}

void refuse_a_terminal()
{
	if (isatty(STDOUT_FILENO))
		throw BadInput("the output is binary; pipe it into the next stage, or into a file");
}

void catusb(const Options &options, Stop &stop)
{
	refuse_a_terminal();
	const std::unique_ptr<Cameras> cameras = open_folders(options.input);
	std::vector<Depth> pair(cameras->calibration.pair_bytes() / sizeof(Depth));

	write_header(STDOUT_FILENO, { Stream::catusb, cameras->calibration });
	const Shutter shutter(options, *cameras, stop);
	for (uint64_t frame = 0; shutter.await(frame); frame++) {
		cameras->capture_pair(frame, pair.data());
		write_record(STDOUT_FILENO, pair.data(), pair.size() * sizeof(Depth));
	}
}

void relay(const Options &options, Module::Kind kind, Stream from, Stream to)
{
	refuse_a_terminal();
	const Calibration calibration = read_header(STDIN_FILENO, from, from).calibration;
	Platform platform(options.device);
	Module module(kind, calibration, platform.gpu());
	void *input = platform.gpu().pin(module.input_bytes);

	write_header(STDOUT_FILENO, { to, calibration });
	while (read_record(STDIN_FILENO, input, module.input_bytes))
		write_record(STDOUT_FILENO, module(input), module.output_bytes);
}

// It takes xform's clouds too, which shows what the filter is for.
void hidinput(const Options &options)
{
	if (options.wants_raw)
		refuse_a_terminal();
	const auto [kind, calibration] = read_header(STDIN_FILENO, Stream::xform, Stream::filter);
	std::vector<Cell> cloud(calibration.grid().area());
	std::vector<RawCell> raw(kind == Stream::xform ? cloud.size() : 0);
	std::optional<EventWriter> writer;
	Detector detector(calibration);

	if (options.wants_raw)
		write_header(STDOUT_FILENO, { Stream::hidinput, calibration });
	else
		writer.emplace(STDOUT_FILENO, options, calibration);
	while (raw.empty() ? read_record(STDIN_FILENO, cloud.data(), calibration.cloud_bytes()) :
			     read_record(STDIN_FILENO, raw.data(), calibration.raw_cloud_bytes())) {
		for (size_t i = 0; i < raw.size(); i++)
			cloud[i] = std::min<RawCell>(raw[i], empty_cell);
		const Report report = detector.step(cloud.data());

		if (writer)
			writer->write(report);
		else
			write_record(STDOUT_FILENO, &report, sizeof(report));
	}
}

void dispatch(const Options &options, Stop &stop)
{
	if (options.wants_help)
		return write_record(STDOUT_FILENO, usage, std::string_view(usage).size());
	switch (options.command) {
	case Command::run:
		return options.wants_dot ? draw(options) : run(options, stop);
	case Command::generate:
		return generate(options, stop);
	case Command::catusb:
		return catusb(options, stop);
	case Command::xform:
		return relay(options, Module::Kind::xform, Stream::catusb, Stream::xform);
	case Command::filter:
		return relay(options, Module::Kind::filter, Stream::xform, Stream::filter);
	case Command::hidinput:
		return hidinput(options);
	}
}

} // namespace

int run_command(int argc, char **argv, Stop &stop)
{
	try {
		dispatch(parse_options({ argv + (argc > 0), argv + argc }), stop);
		return exit_done;
	} catch (const ReaderHasGone &) {
		return exit_done;
	} catch (const RunIsOver &) {
		return exit_done;
	} catch (const std::exception &error) {
		const bool is_named = argc > 1 && command_of(argv[1]) != Command::run;

		std::fprintf(stderr, "gesture%s%s: %s\n", is_named ? " " : "",
			     is_named ? argv[1] : "", printable(error.what()).c_str());
		return dynamic_cast<const BadInput *>(&error) ? exit_bad_input : exit_failed;
	}
}

} // namespace rtgpu::gesture

int rtgpu::gesture_main(int argc, char **argv)
{
	const std::atomic<bool> never = false; // the run's end comes through the wait for a job

	return gesture::run_command(argc, argv, never);
}
