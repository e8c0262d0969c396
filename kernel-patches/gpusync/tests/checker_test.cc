// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Each check can fail: a state that breaks one rule is reported under that rule's label. */
#include <gmock/gmock.h>

#include "cluster.h"

using testing::StartsWith;

namespace {

// FQs [50 60] and [20 70], a donation 10>70, 80 in PQ, and 20 behind 50 at the execution lock.
class Checker : public testing::Test {
protected:
	Checker()
	{
		for (u32 id : { 50, 20, 60, 70, 10, 80 }) {
			cluster.add(id, id);
			cluster.request(id);
		}
		cluster.lock(50, 0);
		cluster.lock(20, 0);
	}

	template <typename Word>
	std::string verdict_with(Word &word, u64 value)
	{
		gpusync_violation violation;
		Word old = word;

		word = static_cast<Word>(value);
		bool sound = gpusync_check(cluster, &violation);
		word = old;
		return sound ? "sound" : violation.text;
	}

	// Judges all that has happened since the last checked event as if it were one of `id`.
	std::string verdict_as_one_event(u32 id) { return cluster.finish(id); }

	Cluster cluster{ plain_config(100, 4, 1, 2) };
	gpusync &gs = cluster.gs;
};

TEST_F(Checker, NamesTheInvariantThatAStateBreaks)
{
	EXPECT_THAT(verdict_with(gs.tasks[60].place, GPUSYNC_HOLDER), StartsWith("I1"));
	EXPECT_THAT(verdict_with(gs.tasks[80].place, GPUSYNC_WAITER), StartsWith("I1"));
	EXPECT_THAT(verdict_with(gs.tasks[60].links[2].next, gpusync_node(50, 2)),
		    StartsWith("I1"));
	EXPECT_THAT(verdict_with(gs.state->params.max_queued, 5), StartsWith("I2"));
	EXPECT_THAT(verdict_with(gs.state->params.max_queued, 2), StartsWith("I2"));
	EXPECT_THAT(verdict_with(gs.tasks[10].partner, 60), StartsWith("I3"));
	EXPECT_THAT(verdict_with(gs.tasks[70].deadline, 55), StartsWith("I3"));
	EXPECT_THAT(verdict_with(gs.tasks[90].partner, 60), StartsWith("I3"));
	EXPECT_THAT(verdict_with(gs.tasks[10].place, GPUSYNC_IN_PQ), StartsWith("I4"));
	EXPECT_THAT(verdict_with(gs.tasks[50].effective, 20), StartsWith("I5"));
	EXPECT_THAT(verdict_with(gs.tasks[10].deadline, 11), StartsWith("I5"));
}

TEST_F(Checker, NamesTheEngineRuleOrTheIndexThatAStateBreaks)
{
	EXPECT_THAT(verdict_with(gs.tasks[60].claims[0].lock, 1), StartsWith("E1"));
	EXPECT_THAT(verdict_with(gs.locks[0].nr_owners, 0), StartsWith("E2"));
	EXPECT_THAT(verdict_with(gs.state->params.engine_depth, 2), StartsWith("E2"));
	EXPECT_THAT(verdict_with(gs.tasks[20].pushes_on, 1), StartsWith("E5"));
	EXPECT_THAT(verdict_with(gs.locks[0].reserved_for, 20), StartsWith("E7"));
	EXPECT_THAT(verdict_with(gs.state->params.engine_depth, 0), StartsWith("E8"));
	EXPECT_THAT(verdict_with(gs.queues[0].load_ns, 0), StartsWith("H1"));
	EXPECT_THAT(verdict_with(gs.top[1], 10), StartsWith("index"));
	EXPECT_THAT(verdict_with(gs.push_heaps[0], 0), StartsWith("index"));
	EXPECT_THAT(verdict_with(gs.gpus[0].residents, 1), StartsWith("index"));
	EXPECT_THAT(verdict_with(gs.tasks[50].last_gpu, 9), StartsWith("range"));
}

TEST_F(Checker, NoticesAWaiterBesideAFreeToken)
{
	Cluster two(plain_config(2, 4, 2));
	gpusync_violation violation;

	for (u32 id : { 0, 1 }) {
		two.add(id, id, 0);
		two.request(id);
	}
	two.gs.tasks[1].pinned_gpu = none;
	EXPECT_FALSE(gpusync_check(two, &violation));
	EXPECT_THAT(violation.text, StartsWith("I8"));
}

TEST_F(Checker, NoticesARequestThatLostItsPlaceInTheQueues)
{
	gpusync_token_abort(cluster, 70);
	gpusync_token_request(cluster, 70);
	EXPECT_THAT(verdict_as_one_event(70), StartsWith("I6"));
}

TEST_F(Checker, NoticesADonationThatStartsLate)
{
	gpusync_task_set_deadline(cluster, 80, 5);
	EXPECT_THAT(verdict_as_one_event(90), StartsWith("I7"));
}

TEST(CheckerOfEngineOrder, NoticesAGrantOutOfTurnInEitherOrder)
{
	for (u32 order : { GPUSYNC_ORDER_FIFO, GPUSYNC_ORDER_PRIORITY }) {
		gpusync_config config = plain_config(3, 3, 1, 3);

		config.params.engine_order = order;
		Cluster cluster(config);
		for (u32 id : { 0, 1, 2 }) {
			cluster.add(id, id);
			cluster.request(id);
			cluster.lock(id, 0);
		}
		gpusync_engine_abort(cluster, 1); // steps aside unseen
		gpusync_engine_release(cluster, 0, 0);
		gpusync_engine_request(cluster, 1, 0);
		EXPECT_THAT(cluster.finish(0), StartsWith("E2: task 2 got lock 0 ahead"));
	}
}

} // namespace
