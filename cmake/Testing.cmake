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

# Optimising GoogleTest's macros takes far longer than running them, and so does reading its headers.
set(test_options "$<$<COMPILE_LANGUAGE:CXX>:-O0;-fPIC>")
# To check each use of a pointer in those macros takes a third of the build. The product keeps that.
if(RTGPU_SANITIZE STREQUAL "address")
	list(APPEND test_options "$<$<COMPILE_LANGUAGE:CXX>:-fno-sanitize=null,alignment,vptr>")
endif()
file(CONFIGURE OUTPUT gtest-headers.cxx CONTENT "")
add_library(gtest-headers OBJECT ${PROJECT_BINARY_DIR}/gtest-headers.cxx)
target_link_libraries(gtest-headers PRIVATE GTest::gmock)
target_compile_options(gtest-headers PRIVATE ${test_options})
target_precompile_headers(gtest-headers PRIVATE
	<gmock/gmock.h> <filesystem> <fstream> <future> <random> <thread>)

# For a target whose sources are tests, or their support. Its C++ files are compiled and linted
# together, in half the time, so two of them cannot each have a helper of the same name.
function(rtgpu_test_code name)
	get_target_property(others ${name} SOURCES)
	set(cxx ${others})
	list(FILTER cxx INCLUDE REGEX "\\.(cc|cpp)$")
	list(FILTER others INCLUDE REGEX "\\.(c|cu)$")
	if(others)
		set_source_files_properties(${others} PROPERTIES SKIP_PRECOMPILE_HEADERS ON
			SKIP_UNITY_BUILD_INCLUSION ON)
	endif()
	if(cxx MATCHES ";")
		set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10
			UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
	endif()
	target_compile_options(${name} PRIVATE ${test_options})
	target_precompile_headers(${name} REUSE_FROM gtest-headers)
endfunction()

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
	# A stand-in libcuda.so.1 must win over the one that a GPU host has in LD_LIBRARY_PATH.
	target_link_options(${name} PRIVATE LINKER:--disable-new-dtags)
	rtgpu_test_code(${name})
	gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
		TEST_PREFIX "${arg_PREFIX}"
		PROPERTIES TIMEOUT ${arg_TIMEOUT} LABELS "${arg_LABELS}"
		ENVIRONMENT XDG_DATA_HOME=${PROJECT_BINARY_DIR}/data) # not the user's transfer table
	# Opening a card takes over a second, so "ctest -C whole -L whole" runs all in one process.
	if(arg_LABELS STREQUAL gpu)
		add_test(NAME ${name} COMMAND ${name} CONFIGURATIONS whole)
		set_tests_properties(${name} PROPERTIES TIMEOUT 300 LABELS whole
			ENVIRONMENT XDG_DATA_HOME=${PROJECT_BINARY_DIR}/data)
	endif()
endfunction()
