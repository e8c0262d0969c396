# SPDX-License-Identifier: MIT
# The programs behind `rtgpu bench ptask`, `dispatch` and `fairness`.

add_library(micro STATIC micro/baselines.cpp micro/dataflow.cpp micro/emulated.cpp
	micro/references.cpp micro/workload.cpp)
target_include_directories(micro PUBLIC .)
target_link_libraries(micro PUBLIC ptask bench-support Threads::Threads)
if(RTGPU_HAVE_NVCC)
	target_sources(micro PRIVATE micro/cuda.cu)
	target_link_libraries(micro PRIVATE cuda-runtime)
else()
	target_sources(micro PRIVATE micro/no_cuda.cpp)
endif()

add_executable(bench-ptask ptask_main.cpp scaling.cpp speedups.cpp)
add_executable(bench-priorities priorities.cpp)
foreach(program bench-ptask bench-priorities)
	target_link_libraries(${program} PRIVATE micro)
	rtgpu_install_helper(${program})
endforeach()

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
	pkg_check_modules(STARPU QUIET IMPORTED_TARGET starpu-1.3)
endif()
if(STARPU_FOUND)
	add_bench(dispatch dispatch.cpp)
	target_link_libraries(bench-dispatch PRIVATE ptask PkgConfig::STARPU)
endif()

if(RTGPU_TESTS)
	rtgpu_add_test(micro-test LIBRARIES micro SOURCES tests/micro_test.cpp)
	rtgpu_add_test(micro-gpu-test LIBRARIES micro SOURCES tests/gpu_test.cpp LABELS gpu)
endif()
