// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <csetjmp>
#include <csignal>
#include <cstdlib>

#include <gtest/gtest.h>

#include "random_run.h"

namespace {

// GPUSYNC_SEEDS=100000 makes a soak test of it.
u64 seed_count()
{
	const char *text = std::getenv("GPUSYNC_SEEDS");

	return text ? std::strtoull(text, nullptr, 10) : 500;
}

void expect_every_situation(Coverage &coverage)
{
	for (std::string verb : { "abort", "remove", "set_deadline" }) {
		for (const char *place : { "PQ", "donor", "waiter", "holder" })
			EXPECT_GT(coverage[verb + " by " + place], 10U) << verb << " " << place;
	}
	for (const char *what : { "abort_lock by waiting ", "remove by waiting ",
				  "set_deadline by waiting ", "unlock by ", "unlock_all by " }) {
		for (const char *kind :
		     { "group, FIFO", "group, ordered", "nest, FIFO", "nest, ordered" }) {
			for (const char *depth : { "", ", deep" }) {
				std::string situation = std::string(what) + kind + depth;

				EXPECT_GT(coverage[situation], 0U) << situation;
			}
		}
	}
}

TEST(RandomRuns, KeepEveryInvariantAndMatchTheModel)
{
	Coverage coverage;

	for (u64 seed = 0; seed < seed_count(); seed++) {
		Generator generator(seed);

		ASSERT_EQ(run_randomly(generator, generator.config(), {}, coverage), "")
			<< "seed " << seed;
	}
	expect_every_situation(coverage);
	EXPECT_LT(coverage["percent of the log used"], 100U);
	RecordProperty("log_percent", static_cast<int>(coverage["percent of the log used"]));
}

TEST(RandomRuns, KeepEveryInvariantWithTheMostTasks)
{
	struct Shape {
		u32 cpus, gpus, tokens_per_gpu, engine_order, two_locks;
	};
	u64 seed = 0;

	for (Shape shape : { Shape{ 8, 2, 1024, GPUSYNC_ORDER_PRIORITY, GPUSYNC_TWO_LOCKS_GROUP },
			     Shape{ 256, 64, 2, GPUSYNC_ORDER_FIFO, GPUSYNC_TWO_LOCKS_NESTED } }) {
		Generator generator(++seed);
		gpusync_config config;
		Coverage coverage;

		gpusync_config_init(&config, GPUSYNC_MAX_TASKS, shape.cpus, shape.gpus,
				    shape.tokens_per_gpu, 2);
		config.params.engine_order = shape.engine_order;
		config.params.two_locks = shape.two_locks;
		EXPECT_EQ(run_randomly(generator, config, { 6000, false }, coverage), "");
		EXPECT_GT(coverage["release by holder"], 100U);
	}
}

sigjmp_buf interruption;

// A full log traps before the store that would not fit, which stops an event at a chosen store.
class TrapCatcher {
public:
	TrapCatcher()
	{
		struct sigaction action = {};

		action.sa_handler = [](int) { siglongjmp(interruption, 1); };
		sigaction(SIGILL, &action, &old_illegal_);
		sigaction(SIGTRAP, &action, &old_trap_);
	}
	~TrapCatcher()
	{
		sigaction(SIGILL, &old_illegal_, nullptr);
		sigaction(SIGTRAP, &old_trap_, nullptr);
	}

private:
	struct sigaction old_illegal_ = {}, old_trap_ = {};
};

bool completes(const Cluster &cluster, const Event &event)
{
	if (sigsetjmp(interruption, 1))
		return false;
	event.send(cluster);
	return true;
}

TEST(RandomRuns, RollBackExactlyFromEveryPrefixOfEveryEvent)
{
	TrapCatcher catcher;
	RunOptions options = { .events = 250 };
	Coverage coverage;
	u64 prefixes = 0, damaged = 0;

	options.rehearse = [&](Cluster &cluster, const Event &event) {
		gpusync_undo *log = cluster.gs.log;
		u32 capacity = log->capacity;
		Image before = cluster.image();
		bool whole = false;

		for (log->capacity = 0; !whole; log->capacity++, prefixes++) {
			whole = completes(cluster, event);
			gpusync_undo_rollback(log);
			damaged += !cluster.matches(before);
		}
		log->capacity = capacity;
	};
	for (u64 seed = 0; seed < 40; seed++) {
		Generator generator(seed);

		ASSERT_EQ(run_randomly(generator, generator.config(), options, coverage), "")
			<< "seed " << seed;
	}
	EXPECT_GT(prefixes, 50000U);
	EXPECT_EQ(damaged, 0U);
}

} // namespace
