// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <gtest/gtest.h>

#include "scenario.h"

namespace {

class Scenarios : public testing::TestWithParam<size_t> {};

TEST_P(Scenarios, Play)
{
	const Scenario &scenario = scenarios()[GetParam()];
	Outcome outcome = play(scenario);

	EXPECT_EQ(outcome.violation, "");
	ASSERT_EQ(outcome.states.size(), scenario.rows.size());
	for (size_t i = 0; i < scenario.rows.size(); i++)
		EXPECT_EQ(outcome.states[i], scenario.rows[i].state) << scenario.rows[i].events;
}

INSTANTIATE_TEST_SUITE_P(Worked, Scenarios, testing::Range<size_t>(0, scenarios().size()),
			 [](const auto &test) { return scenarios()[test.param].name; });

} // namespace
