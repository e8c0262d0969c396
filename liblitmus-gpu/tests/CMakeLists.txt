# SPDX-License-Identifier: MIT

add_executable(lgpu-mapping-peer mapping_peer.c)
target_link_libraries(lgpu-mapping-peer PRIVATE litmus-gpu-objects)

# The library's own objects, with what the tests need to look inside them.
add_library(litmus-gpu-inspected STATIC inspect.c support.cpp transfer_checks.cpp
	../bench/checkup.c ../bench/trace_file.cpp)
add_dependencies(litmus-gpu-inspected lgpu-mapping-peer)
target_compile_definitions(litmus-gpu-inspected PRIVATE
	MAPPING_PEER="$<TARGET_FILE:lgpu-mapping-peer>")
target_include_directories(litmus-gpu-inspected PUBLIC . ../bench)
target_link_libraries(litmus-gpu-inspected PUBLIC litmus-gpu-objects gpusync-check GTest::gmock)
rtgpu_test_code(litmus-gpu-inspected)

rtgpu_add_test(lgpu-test LIBRARIES litmus-gpu-inspected SOURCES
	backend_test.cpp budget_test.cpp copy_test.cpp death_test.cpp domain_test.cpp
	fast_modes_test.cpp graph_trace_test.cpp job_test.cpp lease_test.cpp lock_test.cpp
	method_test.cpp misuse_test.cpp priority_test.cpp share_test.cpp shared_test.cpp
	survivor_test.cpp topology_test.cpp trace_test.cpp watch_test.cpp)

rtgpu_add_test(lgpu-access-test LIBRARIES litmus-gpu-inspected
	SOURCES access_test.cpp scale_test.cpp)

add_library(fuzz-support INTERFACE)
target_include_directories(fuzz-support INTERFACE fuzz)
rtgpu_add_test(lgpu-offer-test SOURCES offer_test.cpp LIBRARIES litmus-gpu-inspected fuzz-support)
rtgpu_add_test(lgpu-transfer-table-test SOURCES transfer_table_test.cpp
	LIBRARIES litmus-gpu-objects fuzz-support)
target_compile_definitions(lgpu-transfer-table-test PRIVATE
	FIXTURE="${CMAKE_CURRENT_SOURCE_DIR}/fixtures/transfers-format-1.csv")

add_library(standin-cuda SHARED standin/devices.cpp standin/memory.cpp standin/state.cpp
	standin/streams.cpp standin/vulkan.cpp standin/work.cpp)
target_include_directories(standin-cuda SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_include_directories(standin-cuda PUBLIC standin PRIVATE ../src)
target_link_libraries(standin-cuda PRIVATE Threads::Threads)
rtgpu_add_test(lgpu-standin-test SOURCES standin_test.cpp
	LIBRARIES litmus-gpu-inspected standin-cuda)
target_compile_definitions(lgpu-standin-test PRIVATE STANDIN="$<TARGET_FILE:standin-cuda>")

if(NOT RTGPU_SANITIZE)
	# These watch system calls, allocations and memory, all of which a sanitizer adds to.
	rtgpu_add_test(lgpu-footprint-test SOURCES footprint_test.cpp LIBRARIES litmus-gpu-inspected)
	add_test(NAME Install.TheTemplateBuildsWithCMakeAndWithPkgConfig
		COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${CMAKE_CURRENT_BINARY_DIR}/..)
	set_tests_properties(Install.TheTemplateBuildsWithCMakeAndWithPkgConfig
		PROPERTIES TIMEOUT 180 LABELS cpu)
endif()

# It sets x86's breakpoints, and a sanitizer would multiply the instructions to step through.
if(NOT RTGPU_SANITIZE AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
	rtgpu_add_test(lgpu-kill-test SOURCES kill_test.cpp puppet.cpp stepping.c
		LIBRARIES litmus-gpu-inspected)
	target_link_options(lgpu-kill-test PRIVATE
		LINKER:--wrap=calloc,--wrap=free,--wrap=clock_gettime,--wrap=futex_wait_interruptible
		LINKER:--wrap=fifo_probe,-z,now)
endif()

if(RTGPU_HAVE_NVCC)
	add_executable(lgpu-gpu-victim gpu_victim.cpp gpu_kernels.cu)
	target_include_directories(lgpu-gpu-victim PRIVATE ../bench)
	target_link_libraries(lgpu-gpu-victim PRIVATE litmus-gpu-objects)
	rtgpu_add_test(lgpu-gpu-test SOURCES gpu_test.cpp gpu_kernels.cu cuda_abi_check.cu
		LIBRARIES litmus-gpu-inspected LABELS gpu)
	add_dependencies(lgpu-gpu-test lgpu-gpu-victim)
	target_compile_definitions(lgpu-gpu-test PRIVATE
		GPU_VICTIM="$<TARGET_FILE:lgpu-gpu-victim>")
endif()
