// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The engine rules that the worked scenarios leave out. Tasks are named by their deadlines. */
#include <gtest/gtest.h>

#include "cluster.h"

namespace {

// With one copy engine each, GPU i has locks 2i and 2i + 1.
constexpr u32 execution0 = 0, copy0 = 1, copy1 = 3;

gpusync_config two_gpus(gpusync_engine_order order, gpusync_two_locks two_locks, u32 depth = 1)
{
	gpusync_config config = plain_config(100, 8, 2, 8);

	config.params.engine_order = order;
	config.params.two_locks = two_locks;
	config.params.engine_depth = depth;
	return config;
}

// Holders on GPU 0 whose state is on GPU 1, so that each may take either copy lock or both.
void migrate(Cluster &cluster, const Ids &ids)
{
	for (u32 id : ids) {
		cluster.add(id, id, 0);
		cluster.move_state(id, 1);
		cluster.request(id);
	}
}

void lock_in_turn(Cluster &cluster, const Ids &ids, u32 lock)
{
	migrate(cluster, ids);
	for (u32 id : ids)
		cluster.lock(id, lock);
}

Ids drain(Cluster &cluster, u32 lock)
{
	Ids order;

	while (!cluster.owners(lock).empty()) {
		order.push_back(cluster.owners(lock)[0]);
		cluster.unlock(order.back());
	}
	return order;
}

TEST(Engines, AnUncontendedLockAndUnlockTakeFourStoresEachAndChangeNobody)
{
	Cluster cluster(two_gpus(GPUSYNC_ORDER_FIFO, GPUSYNC_TWO_LOCKS_GROUP));

	migrate(cluster, { 10 });
	cluster.most_stores = 0;
	EXPECT_EQ(cluster.lock(10, execution0), GPUSYNC_GRANTED);
	EXPECT_FALSE(gpusync_any_changed(cluster));
	cluster.unlock(10);
	EXPECT_FALSE(gpusync_any_changed(cluster));
	EXPECT_EQ(cluster.most_stores, 4U);
}

TEST(Engines, InFifoOrderAnOwnerMayKeepItsLockOnlyWhileNobodyWaits)
{
	Cluster cluster(two_gpus(GPUSYNC_ORDER_FIFO, GPUSYNC_TWO_LOCKS_GROUP));

	lock_in_turn(cluster, { 5 }, copy0);
	EXPECT_EQ(gpusync_engine_successor(cluster, copy0), GPUSYNC_NONE);
	EXPECT_TRUE(gpusync_engine_may_keep(cluster, 5, copy0));
	lock_in_turn(cluster, { 40, 10 }, copy0);
	EXPECT_EQ(gpusync_engine_successor(cluster, copy0), 40U);
	EXPECT_FALSE(gpusync_engine_may_keep(cluster, 5, copy0));
}

TEST(Engines, InPriorityOrderAnOwnerMayKeepItsLockUntilSomebodyMoreUrgentWaits)
{
	Cluster cluster(two_gpus(GPUSYNC_ORDER_PRIORITY, GPUSYNC_TWO_LOCKS_GROUP));

	lock_in_turn(cluster, { 20, 40, 30 }, copy0);
	EXPECT_EQ(gpusync_engine_successor(cluster, copy0), 30U);
	EXPECT_TRUE(gpusync_engine_may_keep(cluster, 20, copy0));
	lock_in_turn(cluster, { 10 }, copy0);
	EXPECT_EQ(gpusync_engine_successor(cluster, copy0), 10U);
	EXPECT_FALSE(gpusync_engine_may_keep(cluster, 20, copy0));
}

TEST(Engines, FifoOrderIgnoresPriorityAndAllowsNoBarging)
{
	Cluster cluster(two_gpus(GPUSYNC_ORDER_FIFO, GPUSYNC_TWO_LOCKS_GROUP));

	lock_in_turn(cluster, { 5, 40, 10, 30 }, execution0);
	cluster.unlock(5);
	EXPECT_EQ(cluster.lock(5, execution0), GPUSYNC_WAITING);
	EXPECT_EQ(drain(cluster, execution0), (Ids{ 40, 10, 30, 5 }));
}

TEST(Engines, PriorityOrderFollowsEffectivePrioritiesAsTheyChange)
{
	gpusync_config config = two_gpus(GPUSYNC_ORDER_PRIORITY, GPUSYNC_TWO_LOCKS_GROUP);

	config.params.max_queued = 4;
	Cluster cluster(config);
	lock_in_turn(cluster, { 20, 30, 40, 10 }, execution0);
	migrate(cluster, { 5 }); // donates to 40
	EXPECT_EQ(drain(cluster, execution0), (Ids{ 20, 40, 10, 30 }));
}

TEST(Engines, AnOrderedGroupGetsAllOrNothingAndAFreeLockIdlesForIt)
{
	Cluster cluster(two_gpus(GPUSYNC_ORDER_PRIORITY, GPUSYNC_TWO_LOCKS_GROUP));

	lock_in_turn(cluster, { 50 }, copy0);
	migrate(cluster, { 20, 30, 10 });
	EXPECT_EQ(cluster.lock_group(20, copy0, copy1), GPUSYNC_WAITING);
	EXPECT_EQ(cluster.lock(30, copy1), GPUSYNC_WAITING);
	EXPECT_EQ(cluster.owners(copy1), Ids{});
	EXPECT_EQ(gpusync_effective(cluster, 50), 20U);

	EXPECT_EQ(cluster.lock(10, copy1), GPUSYNC_GRANTED); // it heads the queue
	cluster.unlock(50);
	EXPECT_EQ(cluster.owners(copy0), Ids{});
	cluster.unlock(10);
	EXPECT_TRUE(gpusync_owns(cluster, 20, copy0) && gpusync_owns(cluster, 20, copy1));
}

TEST(Engines, AReorderingCanGrantAnIdleLock)
{
	Cluster cluster(two_gpus(GPUSYNC_ORDER_PRIORITY, GPUSYNC_TWO_LOCKS_GROUP));

	lock_in_turn(cluster, { 50 }, copy0);
	migrate(cluster, { 20, 30 });
	cluster.lock_group(20, copy0, copy1);
	cluster.lock(30, copy1);
	cluster.done(20, gpusync_task_set_deadline(cluster, 20, 35));
	EXPECT_EQ(cluster.owners(copy1), Ids{ 30 });
}

TEST(Engines, AnAbortedGroupHandsOnTheLockThatItOwned)
{
	Cluster cluster(two_gpus(GPUSYNC_ORDER_FIFO, GPUSYNC_TWO_LOCKS_GROUP));

	lock_in_turn(cluster, { 50 }, copy0);
	migrate(cluster, { 20, 10 });
	cluster.lock_group(20, copy0, copy1);
	cluster.lock(10, copy1);
	EXPECT_EQ(gpusync_effective(cluster, 50), 10U);
	EXPECT_EQ(cluster.done(20, gpusync_engine_abort(cluster, 20)), GPUSYNC_OK);
	EXPECT_EQ(cluster.owners(copy1), Ids{ 10 });
	EXPECT_EQ(gpusync_effective(cluster, 50), 50U);
}

TEST(Engines, AnAbortedNestedRequestKeepsTheOuterLock)
{
	Cluster cluster(two_gpus(GPUSYNC_ORDER_FIFO, GPUSYNC_TWO_LOCKS_NESTED));

	lock_in_turn(cluster, { 50 }, copy1);
	lock_in_turn(cluster, { 20, 10 }, copy0);
	cluster.lock(20, copy1);
	EXPECT_EQ(gpusync_effective(cluster, 50), 10U);
	cluster.done(20, gpusync_engine_abort(cluster, 20));
	EXPECT_EQ(cluster.owners(copy0), Ids{ 20 });
	EXPECT_EQ(gpusync_effective(cluster, 20), 10U);
	EXPECT_EQ(gpusync_effective(cluster, 50), 50U);
}

TEST(Engines, AnUnlockRecomputesThePriorityFromWhatIsStillOwned)
{
	Cluster cluster(two_gpus(GPUSYNC_ORDER_FIFO, GPUSYNC_TWO_LOCKS_NESTED));

	lock_in_turn(cluster, { 50 }, copy0);
	cluster.lock(50, copy1);
	lock_in_turn(cluster, { 10 }, copy1);
	lock_in_turn(cluster, { 20 }, copy0);
	cluster.done(50, gpusync_engine_release(cluster, 50, copy1));
	EXPECT_EQ(gpusync_effective(cluster, 50), 20U);
}

TEST(Engines, NestingGoesByGpuWithOneCopyEngineAndOutboundFirstWithTwo)
{
	gpusync_config config = plain_config(1, 1, 2);

	std::swap(config.engines[0], config.engines[1]);
	EXPECT_TRUE(gpusync_lock_precedes(Cluster(config), copy1, copy0));

	gpusync_config_init(&config, 1, 1, 2, 1, 2);
	Cluster cluster(config);
	for (const gpusync_engines &from : { config.engines[0], config.engines[1] }) {
		for (const gpusync_engines &to : { config.engines[0], config.engines[1] }) {
			EXPECT_TRUE(gpusync_lock_precedes(cluster, from.outbound, to.inbound));
			EXPECT_FALSE(gpusync_lock_precedes(cluster, to.inbound, from.outbound));
		}
	}
}

TEST(Engines, OnlyTheOldestOwnerOfADeepLockInherits)
{
	Cluster cluster(two_gpus(GPUSYNC_ORDER_FIFO, GPUSYNC_TWO_LOCKS_GROUP, 2));

	lock_in_turn(cluster, { 50, 60, 70, 10 }, execution0);
	EXPECT_EQ(cluster.owners(execution0), (Ids{ 50, 60 }));
	EXPECT_EQ(gpusync_effective(cluster, 50), 10U);
	EXPECT_EQ(gpusync_effective(cluster, 60), 60U);
	cluster.unlock(50);
	EXPECT_EQ(cluster.owners(execution0), (Ids{ 60, 70 }));
	EXPECT_EQ(gpusync_effective(cluster, 60), 10U);
	EXPECT_EQ(cluster.changed(), (Ids{ 50, 60, 70 }));
}

TEST(Engines, OneAbortCanGrantAWholeCascadeOfDeepGroups)
{
	constexpr u32 groups = 200;
	gpusync_config config = plain_config(2 * groups + 1, 1, 3, 2 * groups);

	config.params.engine_order = GPUSYNC_ORDER_PRIORITY;
	config.params.engine_depth = groups;
	Cluster cluster(config);
	auto start = [&](u32 id, u32 from, u32 to) {
		cluster.add(id, id, to);
		cluster.move_state(id, from);
		cluster.request(id);
	};

	// GPU 0's lock is full, so task 0 waits, and GPU 1's idles for it with all others behind.
	for (u32 id = groups + 1; id <= 2 * groups; id++) {
		start(id, 0, 0);
		cluster.lock(id, copy0);
	}
	for (u32 id = 0; id <= groups; id++) {
		start(id, id ? 2 : 0, 1);
		ASSERT_EQ(cluster.lock_group(id, id ? 5 : copy0, copy1), GPUSYNC_WAITING);
	}
	cluster.done(0, gpusync_engine_abort(cluster, 0));
	EXPECT_EQ(cluster.owners(copy1).size(), groups);
	EXPECT_LT(cluster.most_stores, cluster.gs.log->capacity);
}

// Task i owns the copy lock of GPU i and waits for that of GPU i + 1, with a crowd at each lock.
TEST(Engines, RaisesAndDropsTravelTheLongestChainWithinTheLog)
{
	constexpr u32 gpus = GPUSYNC_MAX_GPUS, crowd = 7, urgent = gpus * crowd;
	gpusync_config config = plain_config(urgent + 1, 1, gpus, crowd + 1);

	config.params.engine_order = GPUSYNC_ORDER_PRIORITY;
	config.params.two_locks = GPUSYNC_TWO_LOCKS_NESTED;
	Cluster cluster(config);
	for (u32 id = 0; id <= urgent; id++) {
		u32 gpu = id % gpus;

		cluster.add(id, id == urgent ? 0 : id < gpus ? 9000 : 5000 + gpus - gpu, gpu);
		cluster.move_state(id, std::min(gpu + 1, gpus - 1));
		cluster.request(id);
		if (id != urgent)
			cluster.lock(id, config.engines[gpu].inbound);
	}
	for (u32 id = 0; id + 1 < gpus; id++)
		cluster.lock(id, config.engines[id + 1].outbound);

	u32 before = gpusync_effective(cluster, gpus - 1);
	cluster.lock(urgent, copy0);
	EXPECT_EQ(gpusync_effective(cluster, gpus - 1), urgent);
	EXPECT_EQ(cluster.changed().size(), gpus);
	cluster.done(urgent, gpusync_task_remove(cluster, urgent));
	EXPECT_EQ(gpusync_effective(cluster, gpus - 1), before);
	EXPECT_GT(cluster.most_stores, 10 * gpus);
	EXPECT_LT(cluster.most_stores, cluster.gs.log->capacity);
}

} // namespace
