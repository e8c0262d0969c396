// SPDX-License-Identifier: MIT
// The kernels, the detector and the variants. test_gesture.py has the command.
#include "common/error.h"
#include "device/kernels.h"
#include "tests/support.h"

#include <cmath>
#include <set>

namespace rtgpu::gesture {
namespace {

constexpr Size small = { 112, 84 };

// Of a camera's frame, on the calling thread.
std::vector<RawCell> cloud_of(const Cameras &cameras, int camera, uint64_t frame)
{
	const Calibration &c = cameras.calibration;
	std::vector<Depth> pixels(c.frame.area());
	std::vector<RawCell> cloud(c.grid().area());

	cameras.read(camera, frame, pixels.data());
	transform(nullptr, c.projection(camera), pixels.data(), cloud.data(), true);
	return cloud;
}

std::vector<Cell> filtered(Size grid, const std::vector<RawCell> &cloud)
{
	std::vector<Cell> smooth(cloud.size());

	filter(nullptr, grid, cloud.data(), cloud.data(), smooth.data());
	return smooth;
}

TEST(GestureXform, PutsAPointWhereTheCalibrationSays)
{
	Calibration c({ 640, 480 });

	// Rolled by a quarter turn, so that the camera's x is the rig's y.
	c.read("depth_scale = 5000\n[camera1]\nintrinsics = [600, 800, 300, 200]\n"
	       "position_mm = [-101, 51, 20]\nrotation = [0, -1, 0, 1, 0, 0, 0, 0, 1]",
	       "test");
	ASSERT_EQ(c.cell_mm(), 3);
	// (150, 100, 1000) mm from the camera is (-201, 201, 1020) in the rig: right of and below
	// the middle, by 67 cells.
	const Hit hit = project(c.projection(1), 390, 280, 5000);

	EXPECT_EQ(hit.z_mm, 1020U);
	EXPECT_NEAR(hit.cell % 400, 200 + 67, 1);
	EXPECT_NEAR(int(hit.cell / 400), 150 + 67, 1);
	EXPECT_LT(project(c.projection(1), 300, 200, 0).cell, 0);
	EXPECT_LT(project(c.projection(1), 300, 200, UINT16_MAX).cell, 0);
	EXPECT_LT(project(c.projection(1), 639, 479, 20000).cell, 0);
}

TEST(GestureXform, EitherCameraAloneFindsTheHandWhereTheScriptHasIt)
{
	const Scene scene({ 160, 120 }, 10, 60, 3);

	for (int camera = 0; camera < camera_count; camera++) {
		for (const uint64_t frame : { 10, 20, 30 }) {
			const std::vector<Cell> cloud =
				filtered(scene.calibration.grid(), cloud_of(scene, camera, frame));
			const Report report = Detector(scene.calibration).step(cloud.data());

			// The fingers are above the palm, and all that is seen is before it.
			ASSERT_TRUE(report.sees_hand);
			EXPECT_NEAR(report.hand.x, scene.palm[frame].x, 20);
			EXPECT_NEAR(report.hand.y, scene.palm[frame].y + 20, 40);
			EXPECT_NEAR(report.hand.z, scene.palm[frame].z - 10, 20);
		}
	}
}

TEST(GestureFilter, SmoothsSurfacesKeepsEdgesAndDropsSpeckles)
{
	constexpr Size grid = { 70, 20 };
	constexpr int speckle = 10 * grid.width + 20, hole = 10 * grid.width + 50;
	const auto surface = [](int cell) { return cell % grid.width < 35 ? 700 : 800; };
	std::vector<RawCell> cloud(grid.area());

	for (int i = 0; i < int(grid.area()); i++)
		cloud[i] = surface(i) + ((i + i / grid.width) % 2 ? 6 : -6);
	cloud[speckle] = 500;
	cloud[hole] = UINT32_MAX;
	const std::vector<Cell> smooth = filtered(grid, cloud);

	for (int i = 0; i < int(grid.area()); i++) {
		if (i == speckle || i == hole)
			EXPECT_EQ(smooth[i], empty_cell);
		else
			ASSERT_NEAR(smooth[i], surface(i), 1) << i;
	}
}

TEST(GestureEvents, AreThoseOfTheLabelsButNotWithoutTheFilter)
{
	const Scene scene(small, 10, 150, 1);
	Detector unfiltered(scene.calibration);
	std::set<Event> kinds;
	size_t found = 0;

	for (const Label &label : scene.labels)
		kinds.insert(label.event);
	ASSERT_EQ(kinds.size(), 8U);
	EXPECT_TRUE(match(recognise(scene, Variant::handcoded), scene.labels));

	for (uint64_t frame = 0; frame < scene.frames; frame++) {
		const std::vector<RawCell> a = cloud_of(scene, 0, frame),
					   b = cloud_of(scene, 1, frame);
		std::vector<Cell> cloud(a.size());

		for (size_t i = 0; i < a.size(); i++)
			cloud[i] = std::min({ a[i], b[i], RawCell(empty_cell) });
		found += unfiltered.step(cloud.data()).event > Event::leave;
	}
	EXPECT_LE(found, 2U);
}

TEST(GestureVariants, AllGiveTheSameReports)
{
	expect_variants_to_agree(Scene(small, 10, 40, 4), LGPU_DEVICE_EMULATED);
}

TEST(GestureVariants, AllDeliverTheFramesBeforeABadOneAndThenItsError)
{
	struct Faulty : Cameras {
		using Cameras::Cameras;

		void read(int camera, uint64_t frame, Depth *to) const override
		{
			if (frame + camera >= 6)
				throw BadInput("frame " + std::to_string(frame));
			std::fill_n(to, calibration.frame.area(), 0);
		}
	} cameras(Calibration(small), 20);

	for (int variant = 0; variant <= int(Variant::ptask); variant++) {
		SCOPED_TRACE(variant_names[variant]);
		Platform platform(LGPU_DEVICE_EMULATED);
		std::vector<Report> reports;

		try {
			play_all(*make_pipeline(Variant(variant), cameras, platform,
						GESTURE_PROGRAM),
				 cameras.frames, reports);
			ADD_FAILURE();
		} catch (const BadInput &error) {
			EXPECT_STREQ(error.what(), "frame 5");
		}
		EXPECT_EQ(reports.size(), 5U);
	}
}

// Shows the detector a flat square, at 30 frames a second.
class GestureDetector : public testing::Test {
protected:
	// From where it is to @to, at an even speed.
	void move(Vector to, int frames, int side_mm = 100)
	{
		const Size grid = calibration.grid();
		const int cell = calibration.cell_mm(), side = side_mm / cell;

		for (int left = frames; left > 0; left--) {
			std::vector<Cell> cloud(grid.area(), empty_cell);

			at = { at.x + (to.x - at.x) / left, at.y + (to.y - at.y) / left,
			       at.z + (to.z - at.z) / left };
			const int column = (grid.width - side) / 2 + int(at.x) / cell;
			const int row = (grid.height - side) / 2 - int(at.y) / cell;
			for (int i = 0; i < side; i++)
				std::fill_n(&cloud[(row + i) * grid.width + column], side,
					    Cell(at.z));
			if (const Event event = detector.step(cloud.data()).event;
			    event != Event::none)
				events += std::string(name_of(event)) + " ";
		}
	}

	Calibration calibration{ small };
	Detector detector{ calibration };
	Vector at = { 0, 0, 800 };
	std::string events;
};

TEST_F(GestureDetector, ALongSweepIsOneSwipeAndALongRestOneHover)
{
	move(at = { -400, 0, 800 }, 10);
	move({ 400, 0, 800 }, 20);
	move(at, 300);
	EXPECT_EQ(events, "enter swipe-right hover ");
}

TEST_F(GestureDetector, DiagonalsPullsAndJumpsToAnotherHandAreNoGestures)
{
	move(at, 10);
	move({ 220, 220, 800 }, 10);
	move(at, 20);
	move({ 220, 220, 1000 }, 8);
	move(at, 10);
	move(at = { -220, 220, 1000 }, 10);
	EXPECT_EQ(events, "enter ");
}

TEST_F(GestureDetector, ADropoutIsNoLeaving)
{
	move(at, 10);
	move(at, 3, 0);
	move(at, 5);
	EXPECT_EQ(events, "enter ");
	move(at, 10, 0);
	EXPECT_EQ(events, "enter leave ");
}

TEST_F(GestureDetector, WhatIsTooLargeSmallNearOrFarIsNoHand)
{
	move(at, 10, 600);
	move(at, 10, 25);
	move(at = { 0, 0, 290 }, 10);
	move(at = { 0, 0, 1110 }, 10);
	EXPECT_EQ(events, "");
}

} // namespace
} // namespace rtgpu::gesture
