# SPDX-License-Identifier: MIT

add_library(ptask-test-support STATIC support.cpp
	${PROJECT_SOURCE_DIR}/liblitmus-gpu/bench/trace_file.cpp)
target_include_directories(ptask-test-support PUBLIC . ../src
	${PROJECT_SOURCE_DIR}/liblitmus-gpu/bench)
target_link_libraries(ptask-test-support PUBLIC ptask GTest::gmock)
rtgpu_test_code(ptask-test-support)

# These run on the emulated device, against the stand-in driver, and on a card.
add_library(ptask-flow-tests OBJECT flow_test.cpp)
target_link_libraries(ptask-flow-tests PUBLIC ptask-test-support)
rtgpu_test_code(ptask-flow-tests)

rtgpu_add_test(ptask-test LIBRARIES ptask-flow-tests
	SOURCES estimates_test.cpp model_test.cpp scheduling_test.cpp ../src/estimates.cpp)

add_library(standin-kernels SHARED standin_kernels.cpp)
target_include_directories(standin-kernels PRIVATE ../include ../src)
target_compile_options(standin-kernels PRIVATE -O0)
target_link_libraries(standin-kernels PUBLIC standin-cuda)
rtgpu_add_test(ptask-standin-test PREFIX StandIn. SOURCES standin_test.cpp
	LIBRARIES ptask-flow-tests standin-kernels)
target_compile_definitions(ptask-standin-test PRIVATE STANDIN="$<TARGET_FILE:standin-kernels>")

if(RTGPU_HAVE_NVCC)
	rtgpu_add_test(ptask-gpu-test PREFIX Ptask. SOURCES gpu_test.cpp gpu_kernels.cu
		LIBRARIES ptask-flow-tests LABELS gpu)
endif()

if(NOT RTGPU_SANITIZE)
	rtgpu_add_test(ptask-footprint-test SOURCES footprint_test.cpp LIBRARIES ptask-test-support)
	add_test(NAME Install.PtaskProgramsBuildWithCMakeAndWithPkgConfig
		COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${PROJECT_BINARY_DIR})
	set_tests_properties(Install.PtaskProgramsBuildWithCMakeAndWithPkgConfig
		PROPERTIES TIMEOUT 180 LABELS cpu)
endif()

add_executable(ptask-c-test c_api_test.c)
target_link_libraries(ptask-c-test PRIVATE ptask)
add_test(NAME CApi.TheElevenCallsBuildAndRunAGraph COMMAND ptask-c-test)
set_tests_properties(CApi.TheElevenCallsBuildAndRunAGraph
	PROPERTIES TIMEOUT 120 LABELS cpu ENVIRONMENT LGPU_DEVICE=emulated)

add_subdirectory(named)
