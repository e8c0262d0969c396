// SPDX-License-Identifier: MIT
// The tracker's side of `rtgpu bench klt`. It stays alive between requests, so that its runs and
// OpenCV's can take turns. It prints the hardware, and then answers each line of standard input
//
//     time|pairs translation|affine never|always FEATURES MIN_DISTANCE QUALITY FOLDER
//
// with a line for each step that it measured, and then an empty one:
//
//     NANOSECONDS X Y X' Y' X Y X' Y' ...
//
// These are the features that were live before the step, and their slots after it: 0 0 if lost.
#include "common/error.h"
#include "io/clip.h"
#include "tracker.h"

#include <iostream>
#include <sstream>

namespace rtgpu::klt {
namespace {

struct Step {
	uint64_t elapsed_ns;
	std::vector<Point> before;
	std::vector<Point> after;
};

// A whole job but for its release: the token, the copies, the kernels and the bookkeeping.
Step measure(const Task &task, Tracker &tracker, const uint8_t *frame, Select select)
{
	Step step{ 0, { tracker.points().begin(), tracker.points().end() }, {} };
	task.next_job();
	const uint64_t start_ns = lgpu_now_ns();
	tracker.step(frame, {}, select);
	step.elapsed_ns = lgpu_now_ns() - start_ns;
	step.after.assign(tracker.points().begin(), tracker.points().end());
	return step;
}

std::vector<Step> answer(const lgpu_domain *domain, const std::string &request)
{
	std::istringstream words(request);
	std::string mode, model, select, folder;
	Settings settings;
	words >> mode >> model >> select >> settings.features >> settings.min_distance >>
		settings.quality >> std::ws;
	if (!std::getline(words, folder))
		throw BadInput("the request is incomplete; use `rtgpu bench klt`");
	settings.model = model == "affine" ? Model::affine : Model::translation;

	const Task task(domain, "klt-bench");
	const Clip clip = preload(*open_source(folder), task);
	Tracker tracker(task, settings, clip.size);
	const std::vector<uint8_t> black(clip.size.area());
	const bool is_pairs = mode == "pairs";

	std::vector<Step> steps;
	for (size_t i = 1; i < clip.frames.size(); i += is_pairs ? 2 : 1) {
		// A pair begins without features. Otherwise, showing the previous frame again only
		// fills the slots that it freed, so that every measured step has a full table.
		if (is_pairs)
			measure(task, tracker, black.data(), Select::never);
		measure(task, tracker, clip.frames[i - 1], Select::always);
		steps.push_back(measure(task, tracker, clip.frames[i],
					select == "always" ? Select::always : Select::never));
	}
	return steps;
}

void print(const Step &step)
{
	std::printf("%ju", uintmax_t(step.elapsed_ns));
	for (size_t slot = 0; slot < step.before.size(); slot++)
		if (is_live(step.before[slot]))
			std::printf(" %.9g %.9g %.9g %.9g", step.before[slot].x,
				    step.before[slot].y, step.after[slot].x, step.after[slot].y);
	std::putchar('\n');
}

void serve()
{
	const Domain domain = make_private_domain({});
	std::puts(lgpu_domain_get_info(domain.get())->hardware);
	std::fflush(stdout);
	for (std::string request; std::getline(std::cin, request);) {
		for (const Step &step : answer(domain.get(), request))
			print(step);
		std::putchar('\n');
		std::fflush(stdout);
	}
}

} // namespace
} // namespace rtgpu::klt

int main()
{
	try {
		rtgpu::klt::serve();
		return 0;
	} catch (const std::exception &error) {
		std::fprintf(stderr, "%s\n", error.what());
		return 1;
	}
}
