# SPDX-License-Identifier: MIT

add_library(klt-tracker-app STATIC
	app.cpp gyro.cpp options.cpp task.cpp tracker.cpp core/plan.cpp device/emulated.cpp
	io/clip.cpp io/image.cpp io/overlay.cpp io/source.cpp io/table.cpp io/track_log.cpp
	io/video.cpp)
target_include_directories(klt-tracker-app PRIVATE .)
target_link_libraries(klt-tracker-app PUBLIC app-frames)

# The devices give the same bits only if neither compiler fuses a multiplication with an addition.
# No vector crosses a call between files, so the warning about their calling convention is void.
set_source_files_properties(device/emulated.cpp PROPERTIES
	COMPILE_OPTIONS "-ffp-contract=off;-fno-math-errno;-Wno-psabi")

if(RTGPU_HAVE_NVCC)
	target_sources(klt-tracker-app PRIVATE device/select.cu device/track.cu)
	target_compile_options(klt-tracker-app PRIVATE
		"$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false;--expt-relaxed-constexpr>")
	target_link_libraries(klt-tracker-app PRIVATE cuda-runtime)
else()
	target_sources(klt-tracker-app PRIVATE device/no_cuda.cpp)
endif()

add_executable(klt-tracker main.cpp)
target_link_libraries(klt-tracker PRIVATE klt-tracker-app)
rtgpu_install_command(klt-tracker)

add_executable(klt-bench bench/klt_bench.cpp)
target_include_directories(klt-bench PRIVATE .)
target_link_libraries(klt-bench PRIVATE klt-tracker-app)
rtgpu_install_helper(klt-bench)

if(RTGPU_TESTS)
	add_library(klt-test-support STATIC tests/support.cpp)
	target_include_directories(klt-test-support PUBLIC .)
	target_link_libraries(klt-test-support PUBLIC klt-tracker-app GTest::gmock)
	target_compile_options(klt-test-support PRIVATE -O1)

	rtgpu_add_test(klt-test LIBRARIES klt-test-support SOURCES
		tests/command_test.cpp tests/frames_test.cpp tests/fuzz_test.cpp tests/gyro_test.cpp
		tests/selection_test.cpp tests/sharing_test.cpp tests/tracking_test.cpp)
	target_link_libraries(klt-test PRIVATE fuzz-support)
	if(NOT RTGPU_SANITIZE)
		rtgpu_add_test(klt-gpu-test LIBRARIES klt-test-support SOURCES tests/gpu_test.cpp
			LABELS gpu)
	endif()
endif()
