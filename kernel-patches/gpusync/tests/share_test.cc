// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <algorithm>
#include <cstring>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "gpusync_share.h"

namespace {

constexpr u64 us = 1000, ms = 1000 * us, second = 1000 * ms;

struct Board {
	gpusync_share share = {};
	gpusync_undo log = { 0, GPUSYNC_SHARE_STORES };
	gpusync_undo_entry entries[GPUSYNC_SHARE_STORES] = {};
};

// A loop of one kernel and a gap, each of up to half more or less than given.
struct Loop {
	int nice;
	u64 kernel_ns;
	u64 gap_ns = 0;
	u32 threads = 1; // a random one of these tasks runs each kernel
	bool is_real_time = false;

	u32 thread = 0;
	u64 next_ns = 0, asked_ns = 0, running_ns = 0;
	u64 had_ns = 0, kernels = 0, throttles = 0;
};

// One engine that serves kernels in the order in which the buckets let them through.
class Gpu {
public:
	explicit Gpu(std::vector<Loop> given, u32 seed = 1, u64 floor = 0)
		: loops(std::move(given)), random_(seed), buckets_(loops.size() * max_threads)
	{
		board_.share.floor = floor;
		for (u32 id = 0; id < buckets_.size(); id++)
			buckets_[id].id = id;
	}

	Gpu &run(u64 duration_ns)
	{
		for (const u64 end_ns = now_ns_ + duration_ns; now_ns_ < end_ns;) {
			Loop &loop = *std::ranges::min_element(loops, {}, &Loop::next_ns);

			now_ns_ = loop.next_ns;
			loop.running_ns ? finish(loop) : ask(loop);
		}
		return *this;
	}

	double share_of(size_t i) const
	{
		return static_cast<double>(loops[i].had_ns) / static_cast<double>(now_ns_);
	}

	std::vector<Loop> loops;
	bool checks_rollback = false;

private:
	static constexpr u32 max_threads = 16;

	u64 vary(u64 time_ns) { return time_ns / 2 + random_() % (time_ns + 1); }

	gpusync_bucket *bucket_of(const Loop &loop)
	{
		return &buckets_[(&loop - loops.data()) * max_threads + loop.thread];
	}

	// Each store that is taken back leaves what a death just before it would have.
	template <typename Call>
	void step(Call call)
	{
		const gpusync_share before = checks_rollback ? board_.share : gpusync_share{};

		call(&board_.share, &board_.log);
		for (Board dying = board_; checks_rollback && dying.log.count;
		     gpusync_undo_step(&dying.log)) {
			Board survivor = dying;

			gpusync_undo_rollback(&survivor.log);
			ASSERT_EQ(std::memcmp(&survivor.share, &before, sizeof(before)), 0);
		}
		gpusync_undo_commit(&board_.log);
	}

	void ask(Loop &loop)
	{
		u64 wait_ns = 0;

		if (!loop.is_real_time)
			step([&](auto... board) {
				wait_ns = gpusync_share_request(board..., bucket_of(loop),
								loop.nice, now_ns_);
			});
		ASSERT_LE(wait_ns, GPUSYNC_GAP_NS);
		if (wait_ns) {
			loop.throttles++;
			loop.next_ns = now_ns_ + wait_ns + vary(50 * us);
			return;
		}
		loop.asked_ns = now_ns_;
		loop.running_ns = vary(loop.kernel_ns);
		loop.next_ns = free_ns_ = std::max(free_ns_, now_ns_) + loop.running_ns;
	}

	void finish(Loop &loop)
	{
		const gpusync_usage usage = { loop.running_ns, loop.running_ns,
					      now_ns_ - loop.asked_ns - loop.running_ns };

		if (!loop.is_real_time) {
			step([&](auto... board) {
				gpusync_share_charge(board..., bucket_of(loop), &usage, now_ns_);
			});
			step([&](auto... board) {
				gpusync_share_leave(board..., bucket_of(loop), now_ns_);
			});
		}
		loop.had_ns += std::exchange(loop.running_ns, 0);
		loop.kernels++;
		loop.thread = random_() % loop.threads;
		loop.next_ns = now_ns_ + vary(loop.gap_ns);
	}

	Board board_;
	std::mt19937 random_;
	std::vector<gpusync_bucket> buckets_;
	u64 now_ns_ = 0, free_ns_ = 0;
};

void expect_shares_by_weight(const Gpu &gpu, double all, double tolerance)
{
	double weights = 0;

	for (const Loop &loop : gpu.loops)
		weights += loop.is_real_time ? 0 : 20 - loop.nice;
	for (size_t i = 0; i < gpu.loops.size(); i++) {
		const double due = all * (20 - gpu.loops[i].nice) / weights;

		if (!gpu.loops[i].is_real_time) {
			EXPECT_NEAR(gpu.share_of(i) / due, 1, tolerance) << "loop " << i;
		}
	}
}

TEST(Shares, FollowTheWeightsWhateverTheKernelsLengths)
{
	for (u32 seed = 0; seed < 20; seed++) {
		std::mt19937 random(seed);
		std::vector<Loop> loops(2 + seed % 4);

		SCOPED_TRACE(seed);
		for (size_t i = 0; i < loops.size(); i++)
			loops[i] = { static_cast<int>(8 * i + random() % 8) - 20,
				     500 * us << random() % 5 };
		// The clocks wrap, or change sign, within the first second.
		expect_shares_by_weight(
			Gpu(loops, seed, (u64{ seed } << 63) - second).run(60 * second), 1, 0.02);
	}
}

TEST(Shares, AreEachTasksOwnAndNotItsNiceValues)
{
	expect_shares_by_weight(
		Gpu({ { 0, 400 * us }, { 0, 400 * us }, { 10, 3 * ms } }).run(20 * second), 1,
		0.02);
}

TEST(Shares, HoldThoughAWaitIsLongerThanATaskCountsFor)
{
	expect_shares_by_weight(
		Gpu({ { 0, 2 * ms }, { 10, 2 * GPUSYNC_HOLD_NS } }).run(100 * second), 1, 0.02);
}

TEST(Shares, DivideWhatRealTimeTasksLeave)
{
	Gpu gpu({ { .kernel_ns = 6 * ms, .gap_ns = 3 * ms, .is_real_time = true },
		  { 0, 1 * ms },
		  { 15, 1 * ms } });

	EXPECT_GT(gpu.run(20 * second).share_of(0), 0.55);
	expect_shares_by_weight(gpu, 1 - gpu.share_of(0), 0.02);
}

TEST(Shares, OfEqualNiceAreEqualThoughOneTaskHasLongKernels)
{
	expect_shares_by_weight(Gpu({ { 0, 200 * us }, { 0, 19 * ms } }).run(20 * second), 1, 0.02);
}

TEST(Shares, KeepTheGpuThroughAHeavyServersGapsAndLetTheHogsAdvance)
{
	for (const u32 threads : { 1, 4, 16 }) {
		const Loop server = { -20, 100 * us, 400 * us, threads }, hog = { 19, 19 * ms };
		Gpu gpu({ server, hog, hog }, threads);

		SCOPED_TRACE(threads);
		EXPECT_NEAR(gpu.run(30 * second).share_of(0) /
				    Gpu({ server }).run(5 * second).share_of(0),
			    40.0 / 42, 0.015);
		EXPECT_NEAR(gpu.share_of(1), 1.0 / 42, 0.003);
		EXPECT_NEAR(gpu.share_of(2), 1.0 / 42, 0.003);
	}
}

TEST(Shares, NeverThrottleEqualsThatAreAlikeNorATaskWithinItsShare)
{
	Gpu equals({ { 5, 300 * us }, { 5, 100 * us, 1 * ms }, { 5, 50 * us, 0, 4 } });
	Gpu modest({ { -20, 200 * us }, { 19, 10 * us, 1 * ms } });

	for (Gpu *gpu : { &equals, &modest })
		for (const Loop &loop : gpu->run(2 * second).loops)
			EXPECT_EQ(loop.throttles, 0U);
}

TEST(Shares, RollBackAtEveryStore)
{
	Gpu gpu({ { -20, 100 * us, 8 * ms, 3 },
		  { 0, 200 * us },
		  { 0, 5 * ms },
		  { 19, 90 * ms, 20 * ms } });

	gpu.checks_rollback = true;
	EXPECT_GT(gpu.run(2 * second).loops[2].throttles, 0U);
}

// A heavy task and a hog, call by call.
class Buckets : public testing::Test {
protected:
	u64 request(gpusync_bucket &bucket, int nice)
	{
		return gpusync_share_request(&share, nullptr, &bucket, nice, now_ns);
	}

	void finish(gpusync_bucket &bucket, const gpusync_usage &usage)
	{
		gpusync_share_charge(&share, nullptr, &bucket, &usage, now_ns);
		gpusync_share_leave(&share, nullptr, &bucket, now_ns);
	}

	// The hog runs a kernel while the heavy task waits, and both leave.
	void delay_heavy(u64 kernel_ns)
	{
		ASSERT_EQ(request(hog, 19), 0U);
		ASSERT_EQ(request(heavy, -20), 0U);
		now_ns += kernel_ns;
		finish(heavy, { .waited_ns = kernel_ns });
		finish(hog, { kernel_ns, kernel_ns });
	}

	// For how long the hog is throttled, while the heavy task works or does nothing.
	u64 hogs_wait_ns(bool heavy_works)
	{
		const u64 since_ns = now_ns;

		while (const u64 wait_ns = request(hog, 19)) {
			if (heavy_works)
				request(heavy, -20);
			now_ns += wait_ns;
			if (heavy_works)
				finish(heavy, { wait_ns, wait_ns });
		}
		return now_ns - since_ns;
	}

	gpusync_share share = {};
	gpusync_bucket heavy = { .id = 0 }, hog = { .id = 1 };
	u64 now_ns = second;
};

TEST_F(Buckets, AHogPaysFortyTimesItsKernel)
{
	delay_heavy(19 * ms);
	EXPECT_EQ(hogs_wait_ns(true), 40 * (19 * ms - GPUSYNC_BURST_NS));
}

TEST_F(Buckets, ADebtIsBounded)
{
	delay_heavy(3600 * second);
	EXPECT_EQ(hogs_wait_ns(true), GPUSYNC_MAX_DEBT_NS - 40 * GPUSYNC_BURST_NS);
}

TEST_F(Buckets, AnIdleTaskKeepsTheGpuForOneGap)
{
	delay_heavy(19 * ms);
	EXPECT_EQ(hogs_wait_ns(false), GPUSYNC_GAP_NS);
}

TEST_F(Buckets, ATaskThatDiesInAHoldCountsForABoundedTimeAndThenNoMore)
{
	delay_heavy(19 * ms);
	request(heavy, -20);
	EXPECT_EQ(hogs_wait_ns(false), GPUSYNC_HOLD_NS + 2 * (19 * ms));
	finish(hog, {});
	heavy = { .id = 2 };
	delay_heavy(19 * ms);
	EXPECT_EQ(hogs_wait_ns(false), GPUSYNC_GAP_NS);
}

TEST_F(Buckets, SleepingBanksNoCredit)
{
	delay_heavy(19 * ms);
	for (int i = 0; i < 100; i++) {
		hogs_wait_ns(false);
		now_ns += 19 * ms;
		finish(hog, { 19 * ms, 19 * ms });
	}
	EXPECT_EQ(request(heavy, -20), 0U);
	EXPECT_EQ(request(hog, 19), 0U);
}

TEST_F(Buckets, ADebtFollowsItsTaskToAnotherGpu)
{
	delay_heavy(19 * ms);
	share = { .floor = 12345 * second };
	heavy.is_placed = hog.is_placed = false;
	request(heavy, -20);
	EXPECT_EQ(hogs_wait_ns(true), 40 * (19 * ms - GPUSYNC_BURST_NS));
}

TEST_F(Buckets, ALoneTaskIsNeverThrottledHoweverItsNiceValueChanges)
{
	std::mt19937 random(1);

	for (int i = 0; i < 10000; i++) {
		const u64 kernel_ns = random() % (5 * ms), waited_ns = random() % (5 * ms);

		ASSERT_EQ(request(hog, static_cast<int>(random() % 4) * 13 - 20), 0U);
		now_ns += kernel_ns + waited_ns;
		finish(hog, { kernel_ns, kernel_ns, waited_ns });
	}
}

} // namespace
