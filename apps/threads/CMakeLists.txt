# SPDX-License-Identifier: MIT
add_executable(rtgpu-threads main.cpp)
target_link_libraries(rtgpu-threads PRIVATE
	gesture-app gpuspin-app graphspin-app klt-tracker-app plasma-control-app)
rtgpu_install_helper(rtgpu-threads)

if(RTGPU_TESTS)
	rtgpu_add_test(options-test SOURCES tests/options_test.cpp LIBRARIES fuzz-support
		gesture-app gpuspin-app graphspin-app klt-tracker-app plasma-control-app)
	target_include_directories(options-test PRIVATE ../gesture ../klt-tracker)
endif()
