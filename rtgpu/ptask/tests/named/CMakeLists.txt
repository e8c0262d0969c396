# SPDX-License-Identifier: MIT

rtgpu_add_test(ptask-named-test SOURCES named_test.cpp LIBRARIES ptask-test-support)

# A process that has loaded CUDA cannot fork another that does, so each test is a run of its own.
foreach(test OneProgramFeedsAGraphAndAnotherDrainsIt DataOnTheGpuStaysThere
	TheOwnersDeathLeavesDeliveredBlocksReadable)
	add_test(NAME NamedOnCard.${test} COMMAND ptask-named-test --gtest_filter=Named.${test})
	set_tests_properties(NamedOnCard.${test} PROPERTIES TIMEOUT 120 LABELS gpu
		ENVIRONMENT PTASK_TEST_ON_CARD=1 SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
endforeach()
