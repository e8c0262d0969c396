// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <gtest/gtest.h>

#include "search.h"

namespace {

struct Bound {
	const char *name;
	TokenSearch search;
	u32 holds; // 2c - 1
};

const Bound bounds[] = {
	{ "m1_k1", { 1, 1, 1, 4 }, 1 },
	{ "m2_k1", { 2, 1, 1, 6 }, 3 },
	{ "m2_k2", { 2, 2, 1, 6 }, 1 },
	{ "m3_k1", { 3, 1, 1, 6 }, 5 },
	{ "m3_k2", { 3, 2, 1, 6 }, 3 },
	{ "m3_k3", { 3, 3, 1, 6 }, 1 },
	{ "m4_k1", { 4, 1, 1, 6 }, 7 },
	{ "m4_k2_on_one_gpu", { 4, 1, 2, 6 }, 3 },
	{ "m2_k3_M3", { 2, 3, 1, 5 }, 1 },
	{ "m2_k4_M2", { 2, 2, 2, 5, 2 }, 1 },
	{ "m3_k2_any_queue", { 3, 2, 1, 5, 0, true }, 3 },
	{ "m4_k3", { 4, 3, 1, 6 }, 3 },
	{ "m4_k3_any_queue_no_donors", { 4, 3, 1, 4, 0, true }, 1 }, // n <= M, so c - 1
};

class TokenBound : public testing::TestWithParam<Bound> {};

TEST_P(TokenBound, IsReachedAndNeverPassed)
{
	SearchResult result = search_tokens(GetParam().search);

	EXPECT_EQ(result.violation, "");
	EXPECT_EQ(result.blocking, GetParam().holds);
	RecordProperty("states", static_cast<int>(result.states));
}

INSTANTIATE_TEST_SUITE_P(Search, TokenBound, testing::ValuesIn(bounds),
			 [](const auto &test) { return test.param.name; });

TEST(Search, PinsRaiseTheBoundToThatOfOneGpu)
{
	// c = 1 and p = 2; then c = 2 and p = 3.
	for (auto [cpus, c, p] : { std::tuple(2U, 1U, 2U), std::tuple(3U, 2U, 3U) }) {
		SearchResult result = search_tokens({ .cpus = cpus,
						      .gpus = 2,
						      .tokens_per_gpu = 1,
						      .requests = cpus + 2,
						      .pins = true });

		EXPECT_EQ(result.violation, "");
		EXPECT_EQ(result.blocking, p + c - 1);
		EXPECT_EQ(result.pinned_blocking, 2 * p - 1);
	}
}

TEST(Search, DonorAbortsKeepTheInvariantsButPassTheBound)
{
	SearchResult result = search_tokens(
		{ .cpus = 2, .gpus = 1, .tokens_per_gpu = 1, .requests = 5, .donor_aborts = true });

	EXPECT_EQ(result.violation, "");
	EXPECT_GT(result.blocking, 3U);
}

TEST(Search, DeadlineChangesKeepTheInvariants)
{
	for (bool pins : { false, true }) {
		SearchResult result = search_tokens({ .cpus = 3,
						      .gpus = 2,
						      .tokens_per_gpu = 1,
						      .requests = pins ? 5U : 6U,
						      .pins = pins,
						      .donor_aborts = true,
						      .deadline_changes = true });

		EXPECT_EQ(result.violation, "");
		EXPECT_GT(result.states, 300U);
	}
}

class EngineLocks : public testing::TestWithParam<std::tuple<u32, u32, u32, u32>> {};

// A ring of migrations and one against it: any wrong lock order would deadlock here.
TEST_P(EngineLocks, NeverDeadlockOrBreakAnInvariant)
{
	auto [copy_engines, order, two_locks, depth] = GetParam();
	EngineSearch search = {
		copy_engines, order, two_locks, depth, { { 0, 1 }, { 1, 2 }, { 2, 0 }, { 1, 0 } }
	};

	if (copy_engines == 2) // then only a shared source or destination is a conflict
		search.migrations = { { 0, 1 }, { 0, 2 }, { 1, 2 }, { 0, 1 } };
	SearchResult result = search_engines(search);

	EXPECT_EQ(result.violation, "");
	EXPECT_GT(result.states, 500U);
	RecordProperty("states", static_cast<int>(result.states));
}

std::string name_of(const testing::TestParamInfo<EngineLocks::ParamType> &test)
{
	auto [copy_engines, order, two_locks, depth] = test.param;

	return std::string(order == GPUSYNC_ORDER_FIFO ? "fifo" : "priority") +
	       (two_locks == GPUSYNC_TWO_LOCKS_GROUP ? "_group" : "_nested") + "_engines" +
	       std::to_string(copy_engines) + "_depth" + std::to_string(depth);
}

INSTANTIATE_TEST_SUITE_P(Search, EngineLocks,
			 testing::Combine(testing::Values(1U, 2U), testing::Values(0U, 1U),
					  testing::Values(0U, 1U), testing::Values(1U, 2U)),
			 name_of);

} // namespace
