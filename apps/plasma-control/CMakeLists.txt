# SPDX-License-Identifier: MIT

# What both processes need. There is no CUDA in it.
add_library(plasma-core STATIC
	core/bus.cpp core/tokamak.cpp plant/plasma.cpp plant/protocol.cpp plant/shot.cpp)
target_include_directories(plasma-core PUBLIC . ../common)
target_link_libraries(plasma-core PUBLIC litmus-gpu)

add_executable(plasma-plant plant/main.cpp)
target_link_libraries(plasma-plant PRIVATE plasma-core)
rtgpu_install_helper(plasma-plant)

add_library(plasma-control-app STATIC
	app.cpp buffers.cpp controller.cpp copier.cpp options.cpp plant_process.cpp
	device/emulated.cpp report/output.cpp report/plot.cpp report/table.cpp)
target_include_directories(plasma-control-app PUBLIC ../../liblitmus-gpu/bench) # for handles.h
target_link_libraries(plasma-control-app PUBLIC plasma-core app-common)
add_dependencies(plasma-control-app plasma-plant)
if(RTGPU_HAVE_NVCC)
	target_sources(plasma-control-app PRIVATE device/resident.cu)
	target_link_libraries(plasma-control-app PRIVATE cuda-runtime)
else()
	target_sources(plasma-control-app PRIVATE device/no_cuda.cpp)
endif()

add_executable(plasma-control main.cpp)
target_link_libraries(plasma-control PRIVATE plasma-control-app)
rtgpu_install_command(plasma-control)

if(TARGET bench-support)
	add_executable(bench-control bench/control.cpp)
	target_link_libraries(bench-control PRIVATE plasma-control-app bench-support)
	rtgpu_install_helper(bench-control)
endif()

if(RTGPU_TESTS)
	# These run twice: on the emulated device, and on a card.
	add_library(plasma-device-tests OBJECT
		tests/controller_test.cpp tests/process_test.cpp tests/support.cpp)
	target_link_libraries(plasma-device-tests PUBLIC plasma-control-app GTest::gmock)
	rtgpu_test_code(plasma-device-tests)
	add_dependencies(plasma-device-tests plasma-control)

	rtgpu_add_test(plasma-test LIBRARIES plasma-device-tests SOURCES
		tests/command_test.cpp tests/law_test.cpp TIMEOUT 300)
	if(NOT RTGPU_SANITIZE)
		rtgpu_add_test(plasma-gpu-test LIBRARIES plasma-device-tests SOURCES tests/gpu_test.cpp
			LABELS gpu)
	endif()
endif()
