// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <functional>

#include <gtest/gtest.h>

#include "cluster.h"

namespace {

void expect_refusal(gpusync_result error, const std::function<void(gpusync_config &)> &spoil)
{
	gpusync_config config = plain_config(4, 2, 2);
	Image block(4096, 7);

	spoil(config);
	EXPECT_EQ(gpusync_init(block.data(), block.size() * sizeof(u64), &config), error);
	EXPECT_EQ(block, Image(4096, 7));
	EXPECT_EQ(gpusync_state_bytes(&config), 0U);
	EXPECT_EQ(gpusync_undo_capacity(&config), 0U);
}

TEST(Setup, RefusesCountsAndChoicesOutOfRange)
{
	using Params = gpusync_params;
	const std::pair<u32 Params::*, u32> cases[] = {
		{ &Params::max_tasks, 0 },
		{ &Params::max_tasks, 1025 },
		{ &Params::cpus, 0 },
		{ &Params::gpus, 0 },
		{ &Params::gpus, 65 },
		{ &Params::tokens_per_gpu, 0 },
		{ &Params::tokens_per_gpu, 1025 },
		{ &Params::affinity, 2 },
		{ &Params::engine_order, 2 },
		{ &Params::two_locks, 2 },
		{ &Params::engine_depth, 0 },
	};

	for (const auto &bad : cases)
		expect_refusal(GPUSYNC_ERR_LIMITS,
			       [&](auto &c) { c.params.*bad.first = bad.second; });
}

TEST(Setup, RefusesImpossibleEnginesAndDistances)
{
	expect_refusal(GPUSYNC_ERR_ENGINES, [](auto &c) { c.engines[1].inbound = 192; });
	expect_refusal(GPUSYNC_ERR_ENGINES, [](auto &c) { c.engines[1].outbound = 0; });
	expect_refusal(GPUSYNC_ERR_DISTANCES, [](auto &c) { c.distance[0][1] = 4; });
	expect_refusal(GPUSYNC_ERR_DISTANCES, [](auto &c) { c.distance[1][1] = 1; });
}

TEST(Setup, RefusesAPredictorThatCannotWork)
{
	const std::pair<u32, u32> unstable[] = {
		{ 100, 0 }, { 100, 1100 }, { 1500, 1000 }, { ~0U, ~0U }
	};

	for (const auto &gains : unstable) {
		expect_refusal(GPUSYNC_ERR_PREDICTOR, [&](auto &c) {
			std::tie(c.params.gain_a_permille, c.params.gain_b_permille) = gains;
		});
	}
	expect_refusal(GPUSYNC_ERR_PREDICTOR, [](auto &c) { c.params.predictor = 2; });
	expect_refusal(GPUSYNC_ERR_PREDICTOR, [](auto &c) { c.params.outlier_ns = 0; });
	expect_refusal(GPUSYNC_ERR_PREDICTOR, [](auto &c) { c.params.outlier_ns = ~0ULL; });
}

TEST(Setup, RefusesABlockOrALogThatWillNotDo)
{
	gpusync_config config = plain_config(4, 2, 2);
	size_t bytes = gpusync_state_bytes(&config);
	Image block(bytes / sizeof(u64) + 1);
	auto *log = reinterpret_cast<gpusync_undo *>(&block.back());
	gpusync gs;

	EXPECT_EQ(gpusync_attach(&gs, block.data(), bytes, nullptr), GPUSYNC_ERR_NOT_A_STATE);
	EXPECT_EQ(gpusync_init(block.data(), bytes - 1, &config), GPUSYNC_ERR_MEMORY);
	EXPECT_EQ(gpusync_init(reinterpret_cast<char *>(block.data()) + 4, bytes, &config),
		  GPUSYNC_ERR_MEMORY);
	EXPECT_EQ(gpusync_init(nullptr, bytes, &config), GPUSYNC_ERR_MEMORY);
	ASSERT_EQ(gpusync_init(block.data(), bytes, &config), GPUSYNC_OK);
	EXPECT_EQ(gpusync_attach(&gs, block.data(), bytes - 1, nullptr), GPUSYNC_ERR_MEMORY);
	gpusync_undo_init(log, gpusync_undo_capacity(&config) - 1);
	EXPECT_EQ(gpusync_attach(&gs, block.data(), bytes, log), GPUSYNC_ERR_LOG_TOO_SMALL);
}

TEST(Setup, ACopyAtAnotherAddressCarriesOnWithoutALog)
{
	Cluster cluster(plain_config(3, 2, 1));
	gpusync moved;

	for (u32 id : { 2, 1, 0 }) {
		cluster.add(id, id);
		cluster.request(id);
	}
	gpusync_changed_clear(cluster);
	Image copy = cluster.image();
	ASSERT_EQ(gpusync_attach(&moved, copy.data(), copy.size() * sizeof(u64), nullptr), 0);
	EXPECT_EQ(gpusync_token_release(&moved, 2, 5), GPUSYNC_OK);
	EXPECT_FALSE(cluster.matches(copy));
	cluster.release(2, 5);
	EXPECT_TRUE(cluster.matches(copy));
}

TEST(Setup, TheLargestClusterFitsInAFewMebibytesAndUsesItsLastToken)
{
	gpusync_config config;

	gpusync_config_init(&config, GPUSYNC_MAX_TASKS, 256, GPUSYNC_MAX_GPUS,
			    GPUSYNC_MAX_TOKENS_PER_GPU, 2);
	EXPECT_LT(gpusync_state_bytes(&config), 2U << 20);
	EXPECT_LT(gpusync_undo_bytes(gpusync_undo_capacity(&config)), 1U << 20);

	Cluster cluster(config);
	gpusync_violation violation;
	for (u32 id = 0; id < GPUSYNC_MAX_TASKS; id++) {
		gpusync_task_add(cluster, id, id, GPUSYNC_MAX_GPUS - 1);
		ASSERT_EQ(gpusync_token_request(cluster, id), GPUSYNC_GRANTED);
		gpusync_undo_commit(cluster.gs.log);
	}
	EXPECT_EQ(gpusync_token_of(cluster, GPUSYNC_MAX_TASKS - 1), 65535U);
	EXPECT_TRUE(gpusync_check(cluster, &violation)) << violation.text;
}

TEST(Setup, TheLargestMAndDepthAreTakenAsUnlimited)
{
	gpusync_config config = plain_config(3, 1, 1, 2);

	config.params.max_queued = config.params.engine_depth = ~0U;
	Cluster cluster(config);
	for (u32 id : { 0, 1, 2 }) {
		cluster.add(id, id);
		cluster.request(id);
	}
	EXPECT_EQ(cluster.queue(0), (Ids{ 0, 2 }));
	EXPECT_EQ(cluster.lock(0, 0), GPUSYNC_GRANTED);
	EXPECT_EQ(cluster.lock(1, 0), GPUSYNC_GRANTED);
}

} // namespace
