# SPDX-License-Identifier: MIT
# The programs behind `rtgpu bench` and `rtgpu calibrate`.

add_library(bench-support STATIC result.cpp handoff.cpp trace_file.cpp)
target_include_directories(bench-support PUBLIC .)
target_link_libraries(bench-support PUBLIC litmus-gpu)

function(add_bench name source)
	add_executable(bench-${name} ${source})
	target_link_libraries(bench-${name} PRIVATE bench-support)
	rtgpu_install_helper(bench-${name})
endfunction()

add_bench(costs costs.cpp)
add_bench(locks locks.cpp)
target_sources(bench-locks PRIVATE growth.cpp)
add_bench(predictor predictor.cpp)
# It checks the shared state from the inside, and so has the library's objects of its own.
add_executable(bench-faults faults.cpp checkup.c result.cpp)
target_link_libraries(bench-faults PRIVATE litmus-gpu-objects gpusync-check)
rtgpu_install_helper(bench-faults)
if(RTGPU_HAVE_NVCC)
	add_library(interference-jobs STATIC interference_jobs.cu)
	target_link_libraries(interference-jobs PRIVATE bench-support)
	foreach(name interference overhead)
		add_bench(${name} ${name}.cpp)
		target_link_libraries(bench-${name} PRIVATE interference-jobs)
	endforeach()
endif()
add_subdirectory(transfer)
