// SPDX-License-Identifier: MIT
#include "tests/support.h"

namespace rtgpu::klt {
namespace {

using testing::IsEmpty;

// Squares of 20 pixels on black, one for each of @greys.
Image squares(const std::vector<int> &greys)
{
	Image image{ { 40 * int(greys.size()) + 20, 60 }, {} };
	for (int y = 0; y < image.size.height; y++)
		for (int x = 0; x < image.size.width; x++)
			image.pixels.push_back(y / 20 == 1 && x / 20 % 2 ? greys[x / 40] : 0);
	return image;
}

Features select_from(const Image &image, const Settings &settings)
{
	return Session(settings, image.size).step(image);
}

TEST(Selection, TakesCornersAndNoEdgesStrongestFirst)
{
	const Features features = select_from(squares({ 100, 250, 170 }), {});
	ASSERT_EQ(features.size(), 12U);
	for (const auto &[id, point] : features) {
		const float centre_x = std::array{ 69.5F, 109.5F, 29.5F }[id / 4];
		EXPECT_NEAR(std::abs(point.x - centre_x), 9, 1.5) << id;
		EXPECT_NEAR(std::abs(point.y - 29.5F), 9, 1.5) << id;
	}
}

TEST(Selection, LeavesOutCornersBelowTheQuality)
{
	// A score goes with the square of the contrast: these are 1, 0.25 and 0.01.
	const Image image = squares({ 200, 100, 20 });
	EXPECT_EQ(select_from(image, { .quality = 0.3F }).size(), 4U);
	EXPECT_EQ(select_from(image, { .quality = 0.2F }).size(), 8U);
	EXPECT_EQ(select_from(image, { .quality = 0.009F }).size(), 12U);
}

TEST(Selection, FindsNothingInAFlatFrame)
{
	EXPECT_THAT(select_from(View{ .gain = 0, .bias = 128 }.render(), { .quality = 0 }),
		    IsEmpty());
}

TEST(Selection, GivesASmallerTableTheBestOfALargerOne)
{
	const Features few = select_from(View{}.render(), { .features = 10 });
	const Features many = select_from(View{}.render(), { .features = 100 });
	ASSERT_EQ(many.size(), 100U);
	EXPECT_EQ(few, Features(many.begin(), many.find(10)));
}

TEST(Selection, KeepsEveryNewFeatureAtTheMinimumDistanceFromAllOthers)
{
	const std::vector<Image> frames = drifting_clip(3, { 120, 90 }, 4);
	for (const int least_px : { 2, 3, 5, 7, 10, 17 }) {
		Session session({ .features = 400, .window = 9, .min_distance = least_px },
				frames[0].size);
		Features previous;
		float closest_px = INFINITY;
		int late_starts = 0;
		for (const Image &frame : frames) {
			const Features features = session.step(frame, {}, Select::always);
			for (const auto &[id, point] : features) {
				if (previous.contains(id))
					continue;
				late_starts += !previous.empty();
				for (const auto &[other, place] : features)
					if (other != id)
						closest_px = std::min(closest_px,
								      distance(point, place));
			}
			previous = features;
		}
		EXPECT_GE(closest_px, float(least_px));
		EXPECT_LT(closest_px, float(least_px) + 1);
		EXPECT_GT(late_starts, 0);
	}
}

TEST(Selection, RefillsTheTableOnlyBelowTheGivenShare)
{
	const std::vector<Image> frames = drifting_clip(2, { 160, 120 }, 14);
	const auto counts = [&](float refill) {
		std::vector<size_t> live;
		for (const Features &features :
		     Session({ .features = 40, .refill = refill }, frames[0].size).play(frames))
			live.push_back(features.size());
		return live;
	};
	EXPECT_THAT(counts(1), testing::Each(40U));
	EXPECT_THAT(counts(0.8F), testing::AllOf(testing::Each(testing::Ge(32U)),
						 testing::Contains(testing::Lt(38U))));
	const std::vector<size_t> never = counts(0);
	EXPECT_TRUE(std::ranges::is_sorted(never, std::greater<>()));
	EXPECT_LT(never.back(), 32U);
}

TEST(Selection, LooksAgainEveryTenFramesWhileCornersAreScarce)
{
	Session session({}, squares({ 0, 0 }).size);
	ASSERT_EQ(session.step(squares({ 200, 0 })).size(), 4U);
	for (int frame = 1; frame < 10; frame++)
		EXPECT_EQ(session.step(squares({ 200, 60 })).size(), 4U);
	EXPECT_EQ(session.step(squares({ 200, 60 })).size(), 8U);
}

} // namespace
} // namespace rtgpu::klt
