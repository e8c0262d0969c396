# SPDX-License-Identifier: MIT

add_library(gesture-app STATIC
	app.cpp options.cpp core/calibration.cpp core/detector.cpp device/cpu.cpp device/platform.cpp
	io/cameras.cpp io/scene.cpp io/stream.cpp
	variants/graph.cpp variants/pipeline.cpp variants/pipes.cpp)
target_include_directories(gesture-app PUBLIC ../../liblitmus-gpu/bench PRIVATE .) # handles.h
target_link_libraries(gesture-app PUBLIC app-frames PRIVATE ptask)
if(RTGPU_HAVE_NVCC)
	target_sources(gesture-app PRIVATE device/kernels.cu device/plain_cuda.cpp)
	set_source_files_properties(device/plain_cuda.cpp PROPERTIES
		COMPILE_OPTIONS "-isystem;$<JOIN:${CUDAToolkit_INCLUDE_DIRS},;-isystem;>")
	target_link_libraries(gesture-app PRIVATE cuda-runtime)
else()
	target_sources(gesture-app PRIVATE device/no_cuda.cpp)
endif()

add_executable(gesture main.cpp)
target_include_directories(gesture PRIVATE .)
target_link_libraries(gesture PRIVATE gesture-app)
rtgpu_install_command(gesture)

if(TARGET bench-support AND NOT RTGPU_SANITIZE)
	add_executable(bench-gesture bench/gesture.cpp)
	target_include_directories(bench-gesture PRIVATE .)
	target_link_libraries(bench-gesture PRIVATE gesture-app bench-support)
	rtgpu_install_helper(bench-gesture)
endif()

function(add_gesture_test name source)
	rtgpu_add_test(${name} SOURCES ${source} LIBRARIES gesture-app ${ARGN})
	target_include_directories(${name} PRIVATE .)
	target_compile_definitions(${name} PRIVATE GESTURE_PROGRAM="$<TARGET_FILE:gesture>")
	add_dependencies(${name} gesture)
endfunction()

if(RTGPU_TESTS)
	add_gesture_test(gesture-test tests/gesture_test.cpp)
	target_sources(gesture-test PRIVATE tests/input_test.cpp)
	target_link_libraries(gesture-test PRIVATE fuzz-support)
	if(NOT RTGPU_SANITIZE)
		add_gesture_test(gesture-gpu-test tests/gpu_test.cpp LABELS gpu)
	endif()
endif()
