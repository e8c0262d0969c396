// SPDX-License-Identifier: MIT
// bench-gesture: the five variants on a recording in memory, as fast as each can go.
#include "app_main.h"
#include "device/platform.h"
#include "io/scene.h"
#include "variants/pipeline.h"

#include <result.h>

#include <algorithm>
#include <csignal>

namespace rtgpu::gesture {
namespace {

// 1.79 MB a pair, which at 30 frames a second is the paper's 53.8 MB/s.
constexpr Size frame_size = { 800, 560 };

struct Effort {
	uint64_t frames, warm_up_frames, lone_frames;
	int rounds;
	double fps; // of the script
};

constexpr Effort on_a_card = { 1000, 20, 20, 5, 30 }, when_emulated = { 20, 1, 1, 2, 5 };

struct Contender {
	std::string name;
	std::unique_ptr<Pipeline> pipeline;
	uint64_t frames_per_round;
	std::vector<Report> reports;
	bench::Samples fps, cpu_us_per_frame, latencies_us;

	double play_for_ns(uint64_t frames)
	{
		const uint64_t first = reports.size();

		reports.reserve(first + frames);
		return bench::time_ns([&] {
			play(
				*pipeline, pipeline->depth(), first,
				[&](uint64_t frame) { return frame < first + frames; },
				[&](const Report &report) { reports.push_back(report); });
		});
	}

	uint64_t cpu_ns() const
	{
		timespec used{};

		clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
		return used.tv_sec * bench::second + used.tv_nsec + pipeline->child_cpu_ns();
	}

	void take_turn(const Effort &effort)
	{
		// The threads of the variant before have gone to sleep by then.
		bench::sleep_for(5 * bench::ms);
		const uint64_t before_ns = cpu_ns();
		const auto frames = double(frames_per_round);

		fps.push_back(frames * 1e9 / play_for_ns(frames_per_round));
		cpu_us_per_frame.push_back(double(cpu_ns() - before_ns) / 1e3 / frames);
		for (uint64_t i = 0; i < effort.lone_frames; i++)
			latencies_us.push_back(play_for_ns(1) / 1e3);
	}
};

// All have played the same frames in the same order, some more of them than others.
void check_agreement(const std::vector<Contender> &contenders)
{
	const std::vector<Report> &all = contenders[int(Variant::handcoded)].reports;

	if (std::ranges::none_of(all, [](const Report &r) { return r.event != Event::none; }))
		throw std::runtime_error("no event was found");
	for (const Contender &contender : contenders)
		if (!std::equal(contender.reports.begin(), contender.reports.end(), all.begin()))
			throw std::runtime_error(contender.name + " and handcoded disagree");
}

void add_figures(const std::vector<Contender> &contenders, bench::Result &result)
{
	const auto median = [](const bench::Samples &of) { return bench::percentile(of, 50); };

	for (const Variant other :
	     { Variant::handcoded, Variant::modular, Variant::pipes, Variant::host })
		result.add("vs_" + contenders[int(other)].name,
			   median(contenders[int(Variant::ptask)].fps) /
				   median(contenders[int(other)].fps));
	for (const Contender &contender : contenders) {
		for (const auto &[key, samples] :
		     { std::pair{ "_fps", &contender.fps },
		       { "_latency_us", &contender.latencies_us },
		       { "_cpu_us_per_frame", &contender.cpu_us_per_frame } }) {
			result.add(contender.name + key, median(*samples));
			result.raw[contender.name + key] = *samples;
		}
	}
}

bench::Result measure()
{
	Platform platform(LGPU_DEVICE_AUTO);
	const Effort effort = platform.is_emulated() ? when_emulated : on_a_card;
	const std::unique_ptr<Cameras> recording =
		preload(Scene(frame_size, effort.fps, effort.frames, 1));
	std::vector<Contender> contenders;

	for (int i = 0; i <= int(Variant::ptask); i++) {
		const auto variant = Variant(i);
		const bool is_slow = platform.is_emulated() || variant == Variant::host ||
				     variant == Variant::pipes;

		contenders.push_back({ variant_names[i],
				       make_pipeline(variant, *recording, platform),
				       effort.frames / (is_slow ? effort.rounds : 1) });
	}
	for (Contender &contender : contenders)
		contender.play_for_ns(effort.warm_up_frames);
	for (int round = 0; round < effort.rounds; round++)
		for (Contender &contender : contenders)
			contender.take_turn(effort);
	check_agreement(contenders);

	bench::Result result{ "gesture", platform.info().hardware };
	add_figures(contenders, result);
	result.notes = {
		"The recording has " + std::to_string(effort.frames) +
			" synthetic pairs of 800x560 frames, 1.79 MB each, in ordinary memory. Every variant fetches each from there, and all gave the same report for every frame.",
		"Figures are medians of " + std::to_string(effort.rounds) +
			" rounds, in which the variants take turns. A latency is that of one frame with no other under way. CPU time is that of all threads and processes, busy waits included. Host: " +
			bench::cpu_model() + ".",
		platform.is_emulated() ?
			"The device is emulated and the recording is shortened: these are CPU times, not a GPU's." :
			"The baselines are plain CUDA. handcoded is one thread that keeps three frames under way, on a stream each. In a round host and pipes play a fifth of the recording, and the others all of it.",
	};
	return result;
}

} // namespace
} // namespace rtgpu::gesture

// With arguments it is a stage of the pipes variant.
int main(int argc, char **argv)
{
	std::signal(SIGPIPE, SIG_IGN);
	return argc > 1 ? rtgpu::gesture_main(argc, argv) : bench::report(rtgpu::gesture::measure);
}
