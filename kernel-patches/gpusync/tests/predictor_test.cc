// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <gtest/gtest.h>

#include "cluster.h"

namespace {

using Samples = std::vector<u64>;

// One task, pinned to GPU 0 of eight, whose state can be put at any distance from there.
class Predictor : public testing::Test {
protected:
	Predictor() { start(); }

	void start()
	{
		cluster = std::make_unique<Cluster>(config);
		cluster->add(0, 1, 0);
	}

	void start_averaging()
	{
		config.params.predictor = GPUSYNC_PREDICTOR_AVERAGE;
		start();
	}

	u64 estimate(u32 distance = 0) { return gpusync_estimate_ns(*cluster, 0, distance); }

	u64 hold(u64 sample_ns, u32 distance = 0, u32 times = 1)
	{
		for (u32 i = 0; i < times; i++) {
			cluster->move_state(0, (1U << distance) / 2);
			cluster->request(0);
			EXPECT_EQ(gpusync_distance_of(*cluster, 0), distance);
			EXPECT_EQ(gpusync_charged_ns(*cluster, 0), estimate(distance));
			cluster->release(0, sample_ns);
		}
		return estimate(distance);
	}

	Samples follow(const Samples &samples_ns)
	{
		Samples estimates_ns;

		for (u64 sample_ns : samples_ns)
			estimates_ns.push_back(hold(sample_ns));
		return estimates_ns;
	}

	Samples by_distance() { return { estimate(0), estimate(1), estimate(2), estimate(3) }; }

	gpusync_config config = plain_config(1, 1, 8);
	std::unique_ptr<Cluster> cluster;
};

TEST_F(Predictor, FollowsAStepWithoutOvershoot)
{
	EXPECT_EQ(follow({ 1000, 1000, 2000, 2000, 2000, 2000, 2000, 2000 }),
		  (Samples{ 1000, 1000, 1102, 1394, 1636, 1795, 1889, 1942 }));
	EXPECT_EQ(hold(2000, 0, 30), 2000U);
}

TEST_F(Predictor, OvershootsByFortyPercentWithHighGains)
{
	config.params.gain_a_permille = 1401;
	config.params.gain_b_permille = 1602;
	start();
	EXPECT_EQ(follow({ 1000, 2000 }), (Samples{ 1000, 2401 }));
}

TEST_F(Predictor, RestartsFromTheSampleRatherThanGoNegative)
{
	config.params.gain_a_permille = 1401;
	config.params.gain_b_permille = 1602;
	start();
	EXPECT_EQ(follow({ 1000, 100, 100 }), (Samples{ 1000, 100, 100 }));
}

TEST_F(Predictor, StaysBoundedWhenTheLongestSamplesMakeItResonate)
{
	config.params.gain_a_permille = 2997;
	config.params.gain_b_permille = 3996;
	config.params.outlier_ns = GPUSYNC_MAX_OUTLIER_NS;
	start();
	for (u64 i = 0; i < 2000; i++)
		ASSERT_LE(hold(GPUSYNC_MAX_OUTLIER_NS >> (i % 2)), GPUSYNC_MAX_OUTLIER_NS << 6);
}

TEST_F(Predictor, StartsWithOneNanosecondMorePerClass)
{
	EXPECT_EQ(by_distance(), (Samples{ 1, 2, 3, 4 }));
	EXPECT_EQ(estimate(none), 1U);
}

TEST_F(Predictor, NeverMakesAFartherGpuLookCheaper)
{
	hold(500, 1);
	EXPECT_EQ(by_distance(), (Samples{ 1, 500, 500, 500 }));
	hold(300, 2);
	hold(900, 3);
	hold(100, 0);
	EXPECT_EQ(by_distance(), (Samples{ 100, 500, 500, 900 }));
}

TEST_F(Predictor, TakesNoSampleFromAFirstHold)
{
	cluster->request(0);
	EXPECT_EQ(gpusync_distance_of(*cluster, 0), none);
	cluster->release(0, 700);
	EXPECT_EQ(by_distance(), (Samples{ 1, 2, 3, 4 }));
	EXPECT_EQ(gpusync_last_gpu(*cluster, 0), 0U);
}

TEST_F(Predictor, DropsSamplesAboveTwoSecondsInEitherForm)
{
	Samples samples_ns = { 2000000001, 2000000000, GPUSYNC_NO_SAMPLE };

	EXPECT_EQ(follow(samples_ns), (Samples{ 1, 2000000000, 2000000000 }));
	start_averaging();
	EXPECT_EQ(follow(samples_ns), (Samples{ 1, 2000000000, 2000000000 }));
}

TEST_F(Predictor, HonoursAnotherOutlierLimit)
{
	config.params.outlier_ns = 50;
	start();
	EXPECT_EQ(follow({ 51, 50 }), (Samples{ 1, 50 }));
}

TEST_F(Predictor, ForgetsATaskWhoseIdIsUsedAgain)
{
	start_averaging();
	hold(1000, 2, 15);
	cluster->done(0, gpusync_task_remove(*cluster, 0));
	cluster->add(0, 1, 0);
	EXPECT_EQ(gpusync_last_gpu(*cluster, 0), none);
	EXPECT_EQ(by_distance(), (Samples{ 1, 2, 3, 4 }));
	EXPECT_EQ(hold(40, 2), 40U);
}

TEST_F(Predictor, AveragesTheLastTwentySamples)
{
	start_averaging();
	for (int i = 0; i < 10; i++)
		follow({ 900, 1100 });
	EXPECT_EQ(estimate(), 1000U);
	EXPECT_EQ(follow({ 1100, 1000 }), (Samples{ 1010, 1005 })); // in place of 900 and 1100
}

TEST_F(Predictor, RejectsOutliersOnlyOnceItHasMoreThanTenSamples)
{
	start_averaging();
	hold(1000, 0, 10);
	EXPECT_EQ(follow({ 2100, 5000 }), (Samples{ 1100, 1100 }));
}

TEST_F(Predictor, AcceptsUpToTwoStandardDeviationsAtAnyScale)
{
	for (u64 unit_ns : { 1ULL, 1ULL << 29 }) {
		config.params.outlier_ns = GPUSYNC_MAX_OUTLIER_NS;
		start_averaging();
		for (int i = 0; i < 6; i++)
			follow({ 900 * unit_ns, 1100 * unit_ns });
		EXPECT_EQ(hold(1200 * unit_ns + 1), 1000 * unit_ns);
		EXPECT_EQ(hold(800 * unit_ns - 1), 1000 * unit_ns);
		EXPECT_EQ(hold(1200 * unit_ns), 13200 * unit_ns / 13);
	}
}

TEST_F(Predictor, ClearsItsWindowAfterFiveDropsInARow)
{
	start_averaging();
	hold(1000, 0, 20);
	hold(5000, 0, 4);
	hold(1000); // breaks the row
	EXPECT_EQ(hold(5000, 0, 5), 1000U);
	EXPECT_EQ(hold(5000), 5000U);
}

} // namespace
