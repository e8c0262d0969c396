// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <set>

#include <gtest/gtest.h>

#include "event.h"

namespace {

enum Task : u32 { idle, holder, owner, sleeper, migrant, waiter, unused, beyond };

// Two copy engines on each of three GPUs.
enum Lock : u32 { exec0, in0, out0, exec1, in1, out1, exec2, in2, out2, no_lock };

// All four holders are on GPU 0, and the migrant's state is on GPU 1.
class Misuse : public testing::Test {
protected:
	Misuse() { start(GPUSYNC_TWO_LOCKS_GROUP); }

	void start(gpusync_two_locks two_locks)
	{
		gpusync_config config;

		gpusync_config_init(&config, beyond, 4, 3, 4, 2);
		config.params.two_locks = two_locks;
		cluster = std::make_unique<Cluster>(config);
		for (u32 id = idle; id < unused; id++)
			cluster->add(id, 10 + id, 0);
		cluster->move_state(migrant, 1);
		for (u32 id = holder; id < unused; id++)
			cluster->request(id);
		cluster->lock(owner, exec0);
		cluster->lock(sleeper, exec0);
	}

	void expect(const Event &event, gpusync_result result)
	{
		Image before = cluster->image();

		EXPECT_EQ(event.send(*cluster), result) << event.text();
		EXPECT_TRUE(cluster->matches(before)) << event.text();
		EXPECT_EQ(cluster->gs.log->count, 0U) << event.text();
	}

	std::unique_ptr<Cluster> cluster;
};

TEST_F(Misuse, EveryEventRefusesATaskThatIsNotThere)
{
	for (int verb = 0; verb < static_cast<int>(Verb::count); verb++) {
		for (u32 id : { u32{ unused }, u32{ beyond }, none, ~0U }) {
			if (static_cast<Verb>(verb) != Verb::add || id != unused)
				expect({ static_cast<Verb>(verb), id, 1, 0, 1 },
				       GPUSYNC_ERR_NO_TASK);
		}
	}
}

TEST_F(Misuse, TasksNeedAFreeIdAndARealGpu)
{
	expect({ Verb::add, idle }, GPUSYNC_ERR_TASK_EXISTS);
	expect({ Verb::add, unused, 1, 3 }, GPUSYNC_ERR_NO_GPU);
	expect({ Verb::set_last_gpu, idle, 0, 3 }, GPUSYNC_ERR_NO_GPU);
}

TEST_F(Misuse, ATaskWithARequestGetsNoSecondAndKeepsItsLastGpu)
{
	for (u32 id : { holder, waiter }) {
		expect({ Verb::request, id }, GPUSYNC_ERR_HAS_REQUEST);
		expect({ Verb::set_last_gpu, id, 0, 1 }, GPUSYNC_ERR_HAS_REQUEST);
	}
}

TEST_F(Misuse, EnginesAndReleasesNeedAToken)
{
	for (u32 id : { idle, waiter }) {
		for (Verb verb : { Verb::release, Verb::lock, Verb::lock_group, Verb::unlock,
				   Verb::unlock_all })
			expect({ verb, id, 0, in0, out1 }, GPUSYNC_ERR_NO_TOKEN);
	}
}

TEST_F(Misuse, AnOwnerCanNeitherReleaseItsTokenNorAddAGroup)
{
	expect({ Verb::release, owner, 5 }, GPUSYNC_ERR_HOLDS_ENGINE);
	expect({ Verb::lock_group, owner, 0, in0, out1 }, GPUSYNC_ERR_HOLDS_ENGINE);
}

TEST_F(Misuse, ATaskThatWaitsForAnEngineCanOnlyAbort)
{
	for (Verb verb :
	     { Verb::release, Verb::lock, Verb::lock_group, Verb::unlock, Verb::unlock_all })
		expect({ verb, sleeper, 0, exec0, in0 }, GPUSYNC_ERR_WAITS_FOR_ENGINE);
}

TEST_F(Misuse, ATokenCoversItsOwnGpuAndTheWayOutOfTheOthers)
{
	for (u32 lock : Ids{ exec1, in1, in2, no_lock, none, 0x10000 + exec0 })
		expect({ Verb::lock, migrant, 0, lock }, GPUSYNC_ERR_FOREIGN_ENGINE);
	expect({ Verb::lock_group, migrant, 0, in1, out2 }, GPUSYNC_ERR_FOREIGN_ENGINE);
	EXPECT_EQ(cluster->lock(migrant, out1), GPUSYNC_GRANTED);
	EXPECT_EQ(cluster->lock(holder, out2), GPUSYNC_GRANTED);
}

TEST_F(Misuse, TwoLocksMustBeTheTwoEndsOfAMigration)
{
	expect({ Verb::lock_group, migrant, 0, in0, in0 }, GPUSYNC_ERR_SAME_LOCK);
	expect({ Verb::lock, owner, 0, exec0 }, GPUSYNC_ERR_SAME_LOCK);
	expect({ Verb::lock_group, migrant, 0, in0, out0 }, GPUSYNC_ERR_NOT_A_MIGRATION);
	expect({ Verb::lock_group, migrant, 0, exec0, out1 }, GPUSYNC_ERR_NOT_A_MIGRATION);
	expect({ Verb::lock, owner, 0, in0 }, GPUSYNC_ERR_NOT_A_MIGRATION);
}

TEST_F(Misuse, GroupsAndNestingDoNotMix)
{
	cluster->lock(migrant, out1);
	expect({ Verb::lock, migrant, 0, in0 }, GPUSYNC_ERR_TWO_LOCKS);
	start(GPUSYNC_TWO_LOCKS_NESTED);
	expect({ Verb::lock_group, migrant, 0, out1, in0 }, GPUSYNC_ERR_TWO_LOCKS);
}

TEST_F(Misuse, NestingGoesInOrderAndTwoDeep)
{
	start(GPUSYNC_TWO_LOCKS_NESTED);
	cluster->lock(migrant, in0);
	expect({ Verb::lock, migrant, 0, out1 }, GPUSYNC_ERR_LOCK_ORDER);
	cluster->unlock(migrant);
	cluster->lock(migrant, out1);
	cluster->lock(migrant, in0);
	expect({ Verb::lock, migrant, 0, out0 }, GPUSYNC_ERR_HOLDS_ENGINE);
}

TEST_F(Misuse, OnlyAnOwnerUnlocks)
{
	expect({ Verb::unlock, holder, 0, exec0 }, GPUSYNC_ERR_NOT_OWNER);
	expect({ Verb::unlock, owner, 0, in0 }, GPUSYNC_ERR_NOT_OWNER);
	expect({ Verb::unlock, owner, 0, none }, GPUSYNC_ERR_NOT_OWNER);
	expect({ Verb::unlock_all, holder }, GPUSYNC_ERR_NOT_OWNER);
}

TEST_F(Misuse, AnAbortNeedsARequestAndLosesToAGrant)
{
	expect({ Verb::abort, idle }, GPUSYNC_ERR_NO_REQUEST);
	expect({ Verb::abort_lock, holder }, GPUSYNC_ERR_NO_REQUEST);
	expect({ Verb::abort, holder }, GPUSYNC_GRANTED);
	expect({ Verb::abort_lock, owner }, GPUSYNC_GRANTED);
}

TEST(Errors, EachHasAMessageOfItsOwn)
{
	std::set<std::string> messages;

	for (int result = GPUSYNC_OK; result >= GPUSYNC_ERR_NOT_OWNER - 1; result--)
		EXPECT_TRUE(messages.insert(gpusync_strerror(result)).second) << result;
	EXPECT_STREQ(gpusync_strerror(INT32_MIN), "unknown error");
}

} // namespace
