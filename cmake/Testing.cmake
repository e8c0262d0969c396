# SPDX-License-Identifier: MIT

if(NOT RTGPU_TESTS)
	return()
endif()

enable_testing()
include(GoogleTest)
if(RTGPU_BUNDLE)
	set(INSTALL_GTEST OFF CACHE BOOL "" FORCE)
	add_subdirectory(${RTGPU_BUNDLE}/googletest ${PROJECT_BINARY_DIR}/googletest EXCLUDE_FROM_ALL)
else()
	find_package(GTest REQUIRED)
endif()

# A GoogleTest program, each of whose tests is a CTest test with a time limit. Tests with the label
# "gpu" need a card, and skip themselves without one. A PREFIX tells apart tests that several
# programs have.
function(rtgpu_add_test name)
	cmake_parse_arguments(PARSE_ARGV 1 arg "" "TIMEOUT;PREFIX" "SOURCES;LIBRARIES;LABELS")
	if(NOT arg_TIMEOUT)
		set(arg_TIMEOUT 120)
	endif()
	if(NOT arg_LABELS)
		set(arg_LABELS cpu)
	endif()
	add_executable(${name} ${arg_SOURCES})
	target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
	# Optimising GoogleTest's macros takes far longer than running them.
	target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
	gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
		TEST_PREFIX "${arg_PREFIX}"
		PROPERTIES TIMEOUT ${arg_TIMEOUT} LABELS "${arg_LABELS}"
		ENVIRONMENT XDG_DATA_HOME=${PROJECT_BINARY_DIR}/data) # not the user's transfer table
endfunction()
