# SPDX-License-Identifier: GPL-2.0-only OR MIT

set(gpusync_sources
	config.c engine.c inherit.c placement.c predictor.c queue.c refill.c share.c state.c
	strerror.c task.c token.c undo_capacity.c)
list(TRANSFORM gpusync_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

add_library(gpusync STATIC ${gpusync_sources})
target_include_directories(gpusync PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
set_target_properties(gpusync PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

# The invariant checker, for tests and fault benchmarks. It only reads a state.
add_library(gpusync-check STATIC
	check/check.c check/engines.c check/history.c check/indexes.c check/tokens.c)
target_include_directories(gpusync-check PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} check)
set_target_properties(gpusync-check PROPERTIES
	POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

# The core and its tests have no threads. The tests of its hosts bring it under ThreadSanitizer.
if(RTGPU_TESTS AND NOT RTGPU_SANITIZE STREQUAL "thread")
	add_subdirectory(tests)
endif()
