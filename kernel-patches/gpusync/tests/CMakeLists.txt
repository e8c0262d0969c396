# SPDX-License-Identifier: GPL-2.0-only OR MIT

# Linked with no core, so that each program can bring its own.
add_library(gpusync-harness OBJECT cluster.cc scenario.cc)
target_link_libraries(gpusync-harness PUBLIC gpusync-check)

rtgpu_add_test(gpusync-test
	SOURCES scenario_test.cc
	LIBRARIES gpusync-harness gpusync)
