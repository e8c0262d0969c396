# SPDX-License-Identifier: MIT
add_library(gpuspin-app STATIC gpuspin.cpp options.cpp)
target_include_directories(gpuspin-app PUBLIC ../common)
target_link_libraries(gpuspin-app PUBLIC litmus-gpu)

add_executable(gpuspin main.cpp)
target_link_libraries(gpuspin PRIVATE gpuspin-app)
rtgpu_install_command(gpuspin)

if(RTGPU_TESTS)
	rtgpu_add_test(gpuspin-test SOURCES tests/options_test.cpp LIBRARIES gpuspin-app)
endif()
