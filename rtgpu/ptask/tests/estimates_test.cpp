// SPDX-License-Identifier: MIT
// The estimates, fed with the lengths that a model of a card gives its holds.
#include <random>

#include <gmock/gmock.h>

#include "estimates.hpp"

using namespace ptask::detail;

namespace {

constexpr double setup_ns = 14'000, limit_ns = 250'000;

struct TimedTask : Estimate {
	double kernel_ns;
};

class Estimates : public testing::Test {
protected:
	void hold(const std::vector<TimedTask *> &members, double late_ns = 0)
	{
		const std::vector<Estimate *> all(members.begin(), members.end());
		double held_ns = setup_ns + late_ns;

		for (const TimedTask *member : members)
			held_ns += member->kernel_ns;
		estimator.learn(all, held_ns, false);
	}

	// Each first launch is slow.
	std::vector<TimedTask> tried(size_t count, double kernel_ns)
	{
		std::vector<TimedTask> all(count, { {}, kernel_ns });

		for (TimedTask &each : all) {
			for (uint64_t trial = 0; trial < trial_invocations; trial++) {
				EXPECT_EQ(each.cost_ns, 0);
				hold({ &each }, trial ? 0 : 80'000);
			}
		}
		return all;
	}

	// One of @rare with seven of @frequent, until each of @rare has had a turn.
	void mix(std::vector<TimedTask> &rare, std::vector<TimedTask> &frequent)
	{
		for (TimedTask &one : rare) {
			std::vector<TimedTask *> members = { &one };

			for (size_t first = random(); members.size() < 8; first++)
				members.push_back(&frequent[first % frequent.size()]);
			hold(members);
		}
	}

	Estimator estimator{ limit_ns };
	std::minstd_rand random{ 1 }; // NOLINT(cert-msc51-cpp)
};

TEST_F(Estimates, ARarelyRunPtaskIsChargedForItsKernelAsSoonAsAFrequentOne)
{
	auto rare = tried(36, 5'000), frequent = tried(36, 22'000);

	mix(rare, frequent);
	for (const auto *kind : { &rare, &frequent })
		for (const TimedTask &each : *kind)
			EXPECT_NEAR(each.charge_ns, each.kernel_ns + setup_ns / 8, 200);
}

TEST_F(Estimates, APtaskThatAlwaysRunsAlonePaysForTheWholeSetUp)
{
	auto some = tried(8, 22'000), others = tried(8, 22'000), lone = tried(1, 3'000);

	mix(some, others);
	hold({ lone.data() });
	EXPECT_NEAR(lone[0].charge_ns, 3'000 + setup_ns, 200);
}

TEST_F(Estimates, OneLateHoldShortensTheNextButHardlyMovesACharge)
{
	auto lone = tried(1, 22'000);

	hold({ lone.data() }, 10 * limit_ns);
	EXPECT_GT(lone[0].cost_ns, limit_ns);
	EXPECT_LT(lone[0].charge_ns, 1.1 * (22'000 + setup_ns));
}

TEST_F(Estimates, AKernelThatHasBecomeLongerIsChargedMore)
{
	auto all = tried(12, 22'000);

	for (int round = 0; round < 3000; round++) {
		std::vector<TimedTask *> members;

		all[0].kernel_ns = round < 100 ? 22'000 : 66'000;
		for (TimedTask &each : all)
			if (random() % 2 || &each == &all[round % all.size()])
				members.push_back(&each);
		hold(members);
	}
	EXPECT_NEAR(all[0].alone_ns - all[1].alone_ns, 44'000, 1000);
}

} // namespace
