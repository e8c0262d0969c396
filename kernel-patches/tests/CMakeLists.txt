# SPDX-License-Identifier: GPL-2.0-only
# The programs that run inside the virtual machine. They are static, since loading libraries over
# 9p is slow, and a project of their own, since they are of no use on the host.
cmake_minimum_required(VERSION 3.22)
project(rtgpu-kernel-tests LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-O1 -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
add_compile_definitions(_GNU_SOURCE)
add_link_options(-static)

add_library(support STATIC support/calls.c support/recorder.c support/system.c)
target_include_directories(support PUBLIC support)
# After the system's folders, where <linux/...> must be found.
target_compile_options(support PUBLIC
	"SHELL:-idirafter ${PROJECT_SOURCE_DIR}/../files/include"
	"SHELL:-idirafter ${PROJECT_SOURCE_DIR}/../files/include/uapi/linux")

add_executable(abi-tests
	abi/main.c abi/runtests.c abi/admission.c abi/control_page.c abi/feather_trace.c
	abi/headers.c abi/jobs.c abi/liblitmus_tools.c abi/locks.c abi/migration.c abi/proc.c
	abi/rt_mutex.c abi/safety.c abi/trace_devices.c abi/tracing.c)
target_link_libraries(abi-tests PRIVATE support)

foreach(program bench fuzz record workload)
	add_executable(${program} load/${program}.c)
	target_link_libraries(${program} PRIVATE support)
endforeach()

add_subdirectory(gpusync)
