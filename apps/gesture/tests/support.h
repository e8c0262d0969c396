// SPDX-License-Identifier: MIT
#pragma once

#include "device/platform.h"
#include "io/scene.h"
#include "variants/pipeline.h"

#include <gtest/gtest.h>

namespace rtgpu::gesture {

inline void play_all(Pipeline &pipeline, uint64_t frames, std::vector<Report> &reports)
{
	play(
		pipeline, pipeline.depth(), 0, [&](uint64_t frame) { return frame < frames; },
		[&](const Report &report) { reports.push_back(report); });
}

inline std::vector<Report> recognise(const Cameras &cameras, Variant variant,
				     lgpu_device device = LGPU_DEVICE_EMULATED)
{
	Platform platform(device);
	std::vector<Report> reports;

	play_all(*make_pipeline(variant, cameras, platform, GESTURE_PROGRAM), cameras.frames,
		 reports);
	return reports;
}

// The labels' events in their order, each within its label's frames, and no others.
inline testing::AssertionResult match(const std::vector<Report> &reports,
				      const std::vector<Label> &labels)
{
	auto label = labels.begin();

	for (const Report &report : reports) {
		if (report.event == Event::none)
			continue;
		if (label == labels.end() || report.event != label->event ||
		    report.frame < label->first_frame || report.frame > label->last_frame)
			return testing::AssertionFailure()
			       << name_of(report.event) << " in frame " << report.frame;
		++label;
	}
	if (label != labels.end())
		return testing::AssertionFailure() << "no " << name_of(label->event);
	return testing::AssertionSuccess();
}

// The hand's place in every frame, and not only the events.
inline void expect_variants_to_agree(const Scene &scene, lgpu_device device)
{
	const std::unique_ptr<Cameras> recording = preload(scene);
	const std::vector<Report> expected = recognise(*recording, Variant::host);

	ASSERT_GE(scene.labels.size(), 3U);
	EXPECT_TRUE(match(expected, scene.labels));
	for (const Variant variant :
	     { Variant::handcoded, Variant::modular, Variant::pipes, Variant::ptask })
		EXPECT_TRUE(recognise(*recording, variant, device) == expected)
			<< variant_names[int(variant)];

	Platform platform(device);
	std::vector<Report> periodic;

	play_all(*make_graph(*recording, platform, 2'000'000), scene.frames, periodic);
	EXPECT_TRUE(periodic == expected);
}

} // namespace rtgpu::gesture
