// SPDX-License-Identifier: MIT
#include "tests/support.h"

namespace rtgpu::klt {
namespace {

using testing::IsEmpty;

// Of the features that should have stayed well inside the frame. A lost one's is infinite.
class Errors {
public:
	Errors(const Features &start, const Features &end, const View &view)
	{
		const Plane frame{ nullptr, view.size.width, view.size.height };
		for (const auto &[id, point] : start)
			if (is_inside(frame, view.move(point), 18))
				px.push_back(end.contains(id) ?
						     distance(end.at(id), view.move(point)) :
						     INFINITY);
		EXPECT_GE(px.size(), 15U);
		std::ranges::sort(px);
	}

	float median_px() const { return px.at(px.size() / 2); }
	float p90_px() const { return px.at(px.size() * 9 / 10); }

private:
	std::vector<float> px;
};

Errors track_to(const View &view, const Settings &settings, bool is_predicted = false)
{
	Session session(settings, view.size);
	const Features start = session.step(View{ .size = view.size }.render());
	const auto prediction = is_predicted ? std::optional(view.homography()) : std::nullopt;
	return { start, session.step(view.render(), prediction, Select::never), view };
}

class EitherModel : public testing::TestWithParam<Model> {
protected:
	Settings settings{ .model = GetParam(), .features = 60 };
};

INSTANTIATE_TEST_SUITE_P(Tracking, EitherModel, testing::Values(Model::translation, Model::affine),
			 [](const auto &each) {
				 return each.param == Model::affine ? "affine" : "translation";
			 });

TEST_P(EitherModel, FindsAShiftToAFractionOfAPixel)
{
	EXPECT_LT(track_to({ .shift = { 2.3F, -1.6F } }, settings).p90_px(), 0.04F);
}

TEST_P(EitherModel, LeavesFeaturesWhereTheyAreInAStillScene)
{
	EXPECT_LT(track_to({}, settings).p90_px(), 0.001F);
}

TEST_P(EitherModel, NeedsThePyramidForALargeShift)
{
	const View view{ .shift = { -15.4F, 9.7F } };
	EXPECT_LT(track_to(view, settings).p90_px(), 0.04F);
	settings.levels = 1;
	EXPECT_GT(track_to(view, settings).median_px(), 5);
}

TEST_P(EitherModel, IsNotMisledByGainAndBias)
{
	for (const auto &[gain, bias] : { std::pair(0.6F, 40.0F), std::pair(1.3F, -35.0F) })
		EXPECT_LT(
			track_to({ .shift = { 4.4F, 3.2F }, .gain = gain, .bias = bias }, settings)
				.p90_px(),
			0.05F)
			<< gain;
}

TEST_P(EitherModel, WorksWithEveryWindowOnAFrameOfOddSize)
{
	settings.levels = max_levels;
	settings.features = 40;
	for (settings.window = min_window; settings.window <= max_window; settings.window += 2)
		EXPECT_LT(track_to({ .size = { 131, 101 }, .shift = { 1.3F, 0.6F } }, settings)
				  .median_px(),
			  0.08F)
			<< settings.window;
}

TEST_P(EitherModel, SurvivesALargeRotationOnlyWithAPrediction)
{
	const View view{ .shift = { 25, -6 }, .degrees = 50 };
	EXPECT_GT(track_to(view, settings).median_px(), 5);
	EXPECT_LT(track_to(view, settings, true).p90_px(), 0.05F);
}

TEST_P(EitherModel, CorrectsAPredictionThatIsSlightlyWrong)
{
	const View truth{ .shift = { 4, -3 }, .degrees = 31 };
	Session session(settings, truth.size);
	const Features start = session.step(View{}.render());
	const Features end = session.step(truth.render(), View{ .degrees = 30 }.homography());
	EXPECT_LT(Errors(start, end, truth).p90_px(), 0.15F);
}

TEST_P(EitherModel, LosesWhatIsPredictedOutOfSight)
{
	const Homography behind{ { { -1, 0, 0 }, { 0, -1, 0 }, { 0, 0, -1 } } };
	for (const Homography &prediction :
	     { behind, View{ .shift = { 1e30F, 0 } }.homography() }) {
		Session session(settings, View{}.size);
		ASSERT_EQ(session.step(View{}.render()).size(), 60U);
		EXPECT_THAT(session.step(View{}.render(), prediction, Select::never), IsEmpty());
	}
}

TEST_P(EitherModel, LosesCoveredFeaturesAndKeepsTheOthers)
{
	const Image clear = View{}.render();
	const Image other = View{ .seed = 2 }.render();
	Image covered = clear;
	constexpr int edge = 60;
	for (size_t i = 0; i < covered.pixels.size(); i++)
		if (i % clear.size.width < edge)
			covered.pixels[i] = other.pixels[i];

	Session session(settings, clear.size);
	const Features before = session.step(clear);
	const Features after = session.step(covered, {}, Select::never);
	int hidden = 0, still_followed = 0;
	for (const auto &[id, point] : before) {
		hidden += point.x < edge - 10;
		still_followed += point.x < edge - 10 && after.contains(id);
		EXPECT_TRUE(point.x < edge + 45 || after.contains(id)) << point;
	}
	EXPECT_GE(hidden, 8);
	EXPECT_LE(still_followed, 1);
}

TEST_P(EitherModel, LosesAFeatureWhenItsWindowLeavesTheFrame)
{
	Session session(settings, View{}.size);
	const Features start = session.step(View{}.render());
	const Features end = session.step(View{ .shift = { -12, 0 } }.render(), {}, Select::never);
	int gone = 0;
	for (const auto &[id, point] : start) {
		gone += point.x - 12 < 10;
		EXPECT_TRUE(point.x - 12 >= 10 || !end.contains(id)) << point;
	}
	EXPECT_GT(gone, 0);
}

TEST_P(EitherModel, StartsAgainWithNewIdsAfterABlankFrame)
{
	Session session(settings, View{}.size);
	const Features before = session.step(View{}.render());
	EXPECT_THAT(session.step(View{ .gain = 0, .bias = 90 }.render()), IsEmpty());
	const Features after = session.step(View{}.render());
	ASSERT_EQ(after.size(), 60U);
	EXPECT_EQ(after.begin()->first, 60U);
	EXPECT_EQ(after.begin()->second, before.begin()->second);
}

TEST_P(EitherModel, ComesBackToWhereItBeganOnRealFootage)
{
	std::vector<Image> frames = footage("mire-2", 8);
	if (frames.empty())
		GTEST_SKIP() << "install visp-images-data, or set RTGPU_FOOTAGE";
	const std::vector<Image> back(frames.rbegin() + 1, frames.rend());
	frames.insert(frames.end(), back.begin(), back.end());
	const Tracks tracks = Session(settings, frames[0].size).play(frames);
	EXPECT_LT(Errors(tracks.front(), tracks.back(), { .size = frames[0].size }).median_px(),
		  0.05F);
	EXPECT_NE(tracks.front(), tracks[7]);
}

TEST(AffineModel, FindsARotationZoomAndShearThatTranslationCannot)
{
	const View view{ .shift = { 2.5F, 1.2F },
			 .degrees = 7,
			 .zoom = 1.06F,
			 .shear = 0.05F,
			 .gain = 0.75F,
			 .bias = 20 };
	EXPECT_LT(track_to(view, { .model = Model::affine, .features = 60 }).p90_px(), 0.05F);
	EXPECT_GT(track_to(view, { .model = Model::translation, .features = 60 }).median_px(),
		  0.15F);
}

Errors follow(Model model, int frames, const std::function<View(float)> &view_at)
{
	Session session({ .model = model, .features = 120 }, View{}.size);
	const Features start = session.step(View{}.render());
	Features end;
	for (int i = 1; i <= frames; i++)
		end = session.step(view_at(float(i)).render(), {}, Select::never);
	std::erase_if(end, [&](const auto &feature) { return !start.contains(feature.first); });
	Features central = start;
	std::erase_if(central,
		      [](const auto &f) { return distance(f.second, View{}.centre()) > 52; });
	return { central, end, view_at(float(frames)) };
}

TEST(AffineModel, DoesNotDriftThroughAQuarterTurn)
{
	const auto turning = [](float t) { return View{ .degrees = 5 * t }; };
	EXPECT_LT(follow(Model::affine, 18, turning).p90_px(), 0.04F);
	EXPECT_GT(follow(Model::translation, 18, turning).median_px(), 0.5F);
}

// One template could not be shrunk by more than half.
TEST(AffineModel, RenewsItsTemplatesAsTheSceneRecedes)
{
	const auto receding = [](float t) { return View{ .zoom = std::pow(0.95F, t) }; };
	EXPECT_LT(follow(Model::affine, 16, receding).p90_px(), 0.15F);
}

} // namespace
} // namespace rtgpu::klt
