// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Tests of the tests. This program is the core with this file in place of refill.c, and shows that
 * each kind of test notices two refill rules that look right and are not.
 */
#include <gmock/gmock.h>

#include "random_run.h"
#include "scenario.h"
#include "search.h"

using testing::AnyOf;
using testing::HasSubstr;
using testing::StartsWith;

namespace {

enum class Rule {
	highest_donor, // and PQ only if there is no donor
	pq_head_in_top_else_highest_donor,
};

Rule rule;

u32 highest_in(const gpusync *gs, gpusync_place place)
{
	u32 best = none;

	for (u32 id = 0; id < gs->state->params.max_tasks; id++) {
		if (gpusync_place_of(gs, id) == place &&
		    (best == none || gpusync_outranks(gs, id, best)))
			best = id;
	}
	return best;
}

} // namespace

extern "C" u32 gpusync_choose_refill(const gpusync *gs, u32 /* entering */)
{
	u32 donor = highest_in(gs, GPUSYNC_DONOR);
	u32 pq_head = highest_in(gs, GPUSYNC_IN_PQ);

	if (rule == Rule::pq_head_in_top_else_highest_donor && pq_head != none &&
	    gs->tasks[pq_head].in_top)
		return pq_head;
	return donor != none ? donor : pq_head;
}

namespace {

auto breaks_donation()
{
	return AnyOf(StartsWith("I3"), StartsWith("I4"));
}

// The scenarios with a row that differs. The checker must object to each of them as well.
std::vector<std::string> failing_scenarios()
{
	std::vector<std::string> names;

	for (const Scenario &scenario : scenarios()) {
		Outcome outcome = play(scenario);

		if (outcome.states.back() == scenario.rows[outcome.states.size() - 1].state) {
			EXPECT_EQ(outcome.violation, "") << scenario.name;
			continue;
		}
		EXPECT_THAT(outcome.violation, breaks_donation()) << scenario.name;
		names.emplace_back(scenario.name, 2);
	}
	return names;
}

std::string first_random_fault()
{
	Coverage coverage;
	std::string fault;

	for (u64 seed = 0; seed < 100 && fault.empty(); seed++) {
		Generator generator(seed);

		fault = run_randomly(generator, generator.config(), { .with_model = false },
				     coverage);
	}
	return fault;
}

TEST(AdmittingTheHighestDonor, FailsScenariosS3AndS5)
{
	rule = Rule::highest_donor;
	EXPECT_THAT(failing_scenarios(), testing::ElementsAre("S3", "S5"));
}

TEST(AdmittingTheHighestDonor, IsCaughtByTheCheckerInRandomRuns)
{
	rule = Rule::highest_donor;
	EXPECT_THAT(first_random_fault(), breaks_donation());
}

TEST(AdmittingTheHighestDonor, IsFoundByTheSearchWithTwoCpus)
{
	rule = Rule::highest_donor;
	EXPECT_THAT(search_tokens({ 2, 2, 1, 6 }).violation,
		    AllOf(breaks_donation(), HasSubstr("request(")));
}

TEST(ServingPqFirstIfInTop, FailsScenarioS5)
{
	rule = Rule::pq_head_in_top_else_highest_donor;
	EXPECT_THAT(failing_scenarios(), testing::ElementsAre("S5"));
}

TEST(ServingPqFirstIfInTop, IsCaughtByTheCheckerInRandomRuns)
{
	rule = Rule::pq_head_in_top_else_highest_donor;
	EXPECT_THAT(first_random_fault(), breaks_donation());
}

TEST(ServingPqFirstIfInTop, IsRightWithTwoCpusAndFoundByTheSearchWithThree)
{
	rule = Rule::pq_head_in_top_else_highest_donor;
	EXPECT_EQ(search_tokens({ 2, 2, 1, 6 }).violation, "");
	EXPECT_THAT(search_tokens({ 3, 3, 1, 6 }).violation, breaks_donation());
}

} // namespace
