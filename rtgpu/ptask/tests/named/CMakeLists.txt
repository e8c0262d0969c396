# SPDX-License-Identifier: MIT

rtgpu_add_test(ptask-named-test SOURCES named_test.cpp LIBRARIES ptask-test-support standin-kernels)
target_compile_definitions(ptask-named-test PRIVATE STANDIN="$<TARGET_FILE:standin-kernels>")

rtgpu_add_test(ptask-named-fuzz-test SOURCES fuzz_test.cpp ../../src/named/wire.cpp
	LIBRARIES ptask-test-support)

# A process that has loaded CUDA cannot fork another that does, so each test is a run of its own.
foreach(test OneProgramFeedsAGraphAndAnotherDrainsIt DataOnTheGpuStaysThere
	TheOwnersDeathLeavesDeliveredBlocksReadable)
	add_test(NAME StandIn.Named.${test} COMMAND ptask-named-test --gtest_filter=Named.${test})
	set_tests_properties(StandIn.Named.${test} PROPERTIES TIMEOUT 120 LABELS cpu
		ENVIRONMENT PTASK_TEST_STAND_IN=1)
	add_test(NAME Ptask.Named.${test} COMMAND ptask-named-test --gtest_filter=Named.${test})
	set_tests_properties(Ptask.Named.${test} PROPERTIES TIMEOUT 120 LABELS "gpu;whole"
		ENVIRONMENT PTASK_TEST_CARD=1 SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
endforeach()
