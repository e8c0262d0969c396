# SPDX-License-Identifier: GPL-2.0-only OR MIT

# It names no core, so that each program can bring its own.
add_library(gpusync-harness OBJECT
	cluster.cc event.cc random_run.cc scenario.cc search_engines.cc search_tokens.cc
	token_model.cc)
target_link_libraries(gpusync-harness PUBLIC gpusync-check)

rtgpu_add_test(gpusync-test
	SOURCES checker_test.cc engine_test.cc misuse_test.cc predictor_test.cc random_test.cc
		scenario_test.cc search_test.cc setup_test.cc share_test.cc token_test.cc undo_test.cc
	LIBRARIES gpusync-harness gpusync
	TIMEOUT 300)

# The program defines gpusync_choose_refill(), so the linker leaves refill.c in the archive.
rtgpu_add_test(gpusync-wrong-refill-test
	SOURCES wrong_refill_test.cc
	LIBRARIES gpusync-harness gpusync)

# Not a test: it prints what events cost. Build it by name.
add_executable(gpusync-costs EXCLUDE_FROM_ALL costs.cc)
target_link_libraries(gpusync-costs PRIVATE gpusync-harness gpusync)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|aarch64" AND NOT RTGPU_SANITIZE)
	add_test(NAME Core.NeedsNoLibraryAndNoFloatingPoint
		COMMAND ${CMAKE_COMMAND} -DCC=${CMAKE_C_COMPILER} -DNM=${CMAKE_NM}
			"-DSOURCES=${gpusync_sources}"
			-DOUT=${CMAKE_CURRENT_BINARY_DIR}/freestanding.o
			-P ${CMAKE_CURRENT_SOURCE_DIR}/freestanding.cmake)
	set_tests_properties(Core.NeedsNoLibraryAndNoFloatingPoint
		PROPERTIES TIMEOUT 120 LABELS cpu)
endif()
