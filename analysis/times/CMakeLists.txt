# SPDX-License-Identifier: MIT

add_library(rtgpu-times SHARED times.c)
target_include_directories(rtgpu-times PUBLIC .)
install(TARGETS rtgpu-times DESTINATION ${RTGPU_ROOT}/lib)

if(RTGPU_TESTS)
	rtgpu_add_test(times-test SOURCES tests/times_test.cpp LIBRARIES rtgpu-times fuzz-support)
endif()
