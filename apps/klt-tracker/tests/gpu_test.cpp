// SPDX-License-Identifier: MIT
// The card is held to the emulated device, bit for bit, and so to all of that device's tests.
#include "device/kernels.h"
#include "tests/support.h"

namespace rtgpu::klt {
namespace {

class OnACard : public testing::Test {
protected:
	void SetUp() override
	{
		if (!cuda::is_built())
			GTEST_SKIP() << "built without nvcc";
		lgpu_probe_host(&host);
		if (host.cards == 0)
			GTEST_SKIP() << host.why_no_cuda;
		card = make_private_domain({ .device = LGPU_DEVICE_CUDA });
	}

	void expect_emulated_tracks(const Settings &settings, const std::vector<Image> &frames,
				    const std::optional<Homography> &prediction = {}) const
	{
		const Size size = frames[0].size;
		const Tracks expected = Session(settings, size).play(frames, prediction);
		const Tracks actual =
			Session(settings, size, card.get(), "card").play(frames, prediction);
		ASSERT_FALSE(expected.back().empty());
		for (size_t i = 0; i < frames.size(); i++)
			ASSERT_THAT(actual[i], testing::ContainerEq(expected[i]))
				<< "frame " << i << " of " << size.width << "x" << size.height
				<< ", model " << int(settings.model) << ", window "
				<< settings.window;
	}

	lgpu_host_info host{};
	Domain card;
};

constexpr Model models[] = { Model::translation, Model::affine };

TEST_F(OnACard, RealFootageGivesTheEmulatedTracks)
{
	for (const char *sequence : { "mbt/cube", "mire-2" }) {
		const std::vector<Image> frames = footage(sequence, 60);
		if (frames.empty())
			GTEST_SKIP() << "install visp-images-data, or set RTGPU_FOOTAGE";
		for (const Model model : models)
			expect_emulated_tracks({ .model = model,
						 .features = 1024,
						 .min_distance = 4,
						 .quality = 0.0002F,
						 .refill = 1 },
					       frames);
	}
}

TEST_F(OnACard, EveryWindowAndDepthOfPyramidGivesTheEmulatedTracks)
{
	for (int i = 0; min_window + 2 * i <= max_window; i++) {
		const Size size = i == 0 ? Size{ 1283, 1025 } : Size{ 401 + 13 * i, 257 + 31 * i };
		const std::vector<Image> frames = drifting_clip(i, size, 3);
		for (const Model model : models)
			expect_emulated_tracks({ .model = model,
						 .features = 2500,
						 .levels = max_levels - i % max_levels,
						 .window = min_window + 2 * i,
						 .min_distance = 1 + 2 * i,
						 .refill = 1 },
					       frames);
	}
}

TEST_F(OnACard, APredictedRotationGivesTheEmulatedTracks)
{
	const std::vector<Image> frames{ View{}.render(), View{ .degrees = 30 }.render(),
					 View{ .degrees = 61, .gain = 0.7F }.render() };
	for (const Model model : models)
		expect_emulated_tracks({ .model = model }, frames,
				       View{ .degrees = 30 }.homography());
}

// Equal scores are ranked by position, so each verdict here waits for the one before it.
TEST_F(OnACard, LongChainsOfRivalCornersGiveTheEmulatedSelection)
{
	Image dots{ { 640, 480 }, {} };
	for (int y = 0; y < dots.size.height; y++)
		for (int x = 0; x < dots.size.width; x++)
			dots.pixels.push_back(x % 8 < 3 && y % 8 < 3 ? 220 : 30);
	expect_emulated_tracks({ .features = 5000, .min_distance = 10 }, { dots });
}

TEST_F(OnACard, TwentyTrackersOnFourPartitionsGiveTheTracksThatEachGivesAlone)
{
	if (host.card[0].max_partitions < 4)
		GTEST_SKIP() << "this card cannot be split in four";
	for (const lgpu_migration migration : { LGPU_MIGRATE_PEER, LGPU_MIGRATE_HOST })
		expect_twenty_trackers_to_agree({ .flags = LGPU_DOMAIN_NO_AFFINITY,
						  .device = LGPU_DEVICE_CUDA,
						  .partitions = 4,
						  .migration = migration },
						{ 320, 240 }, 300, 20);
}

} // namespace
} // namespace rtgpu::klt
