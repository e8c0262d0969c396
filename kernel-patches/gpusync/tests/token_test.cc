// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The token rules that the worked scenarios leave out. Tasks are named by their deadlines. */
#include <gtest/gtest.h>

#include "cluster.h"

namespace {

gpusync_config with_affinity(u32 cpus, u32 gpus, u32 tokens_per_gpu = 1)
{
	gpusync_config config = plain_config(100, cpus, gpus, tokens_per_gpu);

	config.params.affinity = 1;
	return config;
}

int arrive(Cluster &cluster, u32 id, u32 pinned_gpu = none, u32 last_gpu = none)
{
	cluster.add(id, id, pinned_gpu);
	cluster.move_state(id, last_gpu);
	return cluster.request(id);
}

void set_deadline(Cluster &cluster, u32 id, u64 deadline)
{
	gpusync_changed_clear(cluster);
	cluster.done(id, gpusync_task_set_deadline(cluster, id, deadline));
}

TEST(Tokens, EqualDeadlinesGoToTheLowerId)
{
	Cluster cluster(plain_config(3, 1, 1));

	for (u32 id : { 1, 2, 0 }) {
		cluster.add(id, 7);
		cluster.request(id);
	}
	EXPECT_EQ(gpusync_place_of(cluster, 2), GPUSYNC_IN_PQ);
	EXPECT_EQ(gpusync_effective(cluster, 1), 0U);
}

TEST(Tokens, AnImmediateGrantLeavesNothingToDo)
{
	Cluster cluster(plain_config(100, 2, 1));

	EXPECT_EQ(arrive(cluster, 50), GPUSYNC_GRANTED);
	EXPECT_FALSE(gpusync_any_changed(cluster));
	EXPECT_EQ(arrive(cluster, 60), GPUSYNC_WAITING);
	EXPECT_FALSE(gpusync_any_changed(cluster));
	cluster.release(50);
	EXPECT_EQ(cluster.changed(), Ids{ 60 });
}

TEST(Tokens, ShortestQueuesSpreadHoldersOverGpus)
{
	Cluster cluster(plain_config(100, 4, 2, 2));

	for (u32 id : { 10, 20, 30 })
		arrive(cluster, id);
	cluster.release(10);
	cluster.release(20);
	arrive(cluster, 40); // tokens 0 and 1 are free, but GPU 0 still has a holder
	EXPECT_EQ(gpusync_token_of(cluster, 40), 1U);
}

TEST(Tokens, AffinityTakesTheNearestFreeGpu)
{
	Cluster cluster(with_affinity(4, 4));

	arrive(cluster, 10, none, 3);
	arrive(cluster, 20, none, 3);
	EXPECT_EQ(gpusync_gpu_of(cluster, 10), 3U);
	EXPECT_EQ(gpusync_gpu_of(cluster, 20), 2U);
	EXPECT_EQ(gpusync_distance_of(cluster, 20), 1U);
	EXPECT_EQ(gpusync_last_gpu(cluster, 20), 3U);
}

TEST(Tokens, AffinitySpreadsNewTasksAwayFromOthersState)
{
	Cluster cluster(with_affinity(3, 3));

	for (u32 id : { 10, 11, 12 }) {
		arrive(cluster, id);
		EXPECT_EQ(gpusync_gpu_of(cluster, id), id - 10);
		cluster.release(id);
	}
}

TEST(Tokens, AffinityStealsTheWaiterThatComesNearestToItsState)
{
	Cluster cluster(with_affinity(8, 4));

	for (u32 gpu = 0; gpu < 4; gpu++)
		arrive(cluster, 50 + gpu, gpu);
	arrive(cluster, 60, 3); // fills FQ 3
	arrive(cluster, 10, none, 0);
	arrive(cluster, 20, none, 3);
	ASSERT_EQ(cluster.queue(2), (Ids{ 52, 20 }));
	cluster.release(53);
	cluster.release(60);
	EXPECT_EQ(cluster.queue(3), Ids{ 20 });
	EXPECT_EQ(gpusync_distance_of(cluster, 20), 0U);
	cluster.release(20); // only 10 is left, and is taken although it moves away
	EXPECT_EQ(cluster.queue(3), Ids{ 10 });
}

TEST(Tokens, APinnedRequestQueuesBeyondCAndIsNotStolenAway)
{
	Cluster cluster(plain_config(100, 3, 3));

	for (u32 id : { 10, 20 })
		arrive(cluster, id, 1);
	arrive(cluster, 30);
	cluster.release(30);
	EXPECT_EQ(cluster.queue(0), Ids{});
	EXPECT_EQ(cluster.queue(1), (Ids{ 10, 20 }));
}

TEST(Tokens, ATokenThatAPinnedRefillCannotUseIsStolen)
{
	Cluster cluster(with_affinity(3, 2));

	arrive(cluster, 10, 0);
	arrive(cluster, 20, 1);
	arrive(cluster, 30, none, 1);
	arrive(cluster, 40, 1);
	cluster.release(10);
	EXPECT_EQ(cluster.queue(0), Ids{ 30 });
	EXPECT_EQ(cluster.queue(1), (Ids{ 20, 40 }));
}

TEST(Tokens, AWaiterWithANewDeadlineGoesToTheBack)
{
	Cluster cluster(plain_config(100, 3, 1));

	for (u32 id : { 50, 60, 70 })
		arrive(cluster, id);
	set_deadline(cluster, 60, 5);
	EXPECT_EQ(cluster.queue(0), (Ids{ 50, 70, 60 }));
	EXPECT_EQ(gpusync_effective(cluster, 50), 60U);
}

TEST(Tokens, AHolderGainsAndLosesADonorAsItsDeadlineMoves)
{
	Cluster cluster(plain_config(100, 1, 1));

	for (u32 id : { 10, 20 })
		arrive(cluster, id);
	set_deadline(cluster, 10, 30);
	EXPECT_EQ(gpusync_donor_of(cluster, 10), 20U);
	set_deadline(cluster, 10, 15);
	EXPECT_EQ(gpusync_place_of(cluster, 20), GPUSYNC_IN_PQ);
	EXPECT_EQ(gpusync_effective(cluster, 10), 10U);
}

TEST(Tokens, ADeadHolderGivesUpItsEngineAndThenItsToken)
{
	Cluster cluster(plain_config(100, 2, 1, 2));

	for (u32 id : { 50, 60, 70 })
		arrive(cluster, id);
	cluster.lock(50, 0);
	cluster.lock(60, 0);
	cluster.done(50, gpusync_task_remove(cluster, 50));
	EXPECT_TRUE(gpusync_owns(cluster, 60, 0));
	EXPECT_EQ(gpusync_token_of(cluster, 70), 0U);
	EXPECT_EQ(cluster.changed(), (Ids{ 60, 70 }));
}

} // namespace
