# SPDX-License-Identifier: MIT

# Only the headers: the loader is opened at run time, by the tasks that map device memory.
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS ${RTGPU_BUNDLE}/include)
if(NOT VULKAN_INCLUDE_DIR)
	message(FATAL_ERROR "liblitmus-gpu needs the Vulkan headers: apt install libvulkan-dev")
endif()

# The objects on their own, for the tests that look inside.
add_library(litmus-gpu-objects OBJECT
	src/error.c src/util.c
	src/device/cuda.c src/device/cuda_context.c src/device/cuda_driver.c src/device/cuda_kernels.c
	src/device/cuda_memory.c src/device/cuda_shared.c src/device/emulated.c
	src/device/interrupts.c src/device/transfer_table.c
	src/domain/audit.c
	src/domain/domain.c src/domain/mirror.c src/domain/platform.c src/domain/probe.c
	src/domain/roster.c src/domain/run.c src/domain/segment.c src/domain/sysfs.c
	src/domain/topology.c src/domain/watch.c
	src/litmus/jobs.c src/litmus/locks.c src/litmus/plugin.c
	src/mapping/envelope.c src/mapping/region.c src/mapping/streaming.c src/mapping/vulkan.c
	src/posix/cluster.c src/posix/effects.c src/posix/fifo.c src/posix/jobs.c src/posix/locks.c
	src/posix/ranks.c src/posix/recovery.c
	src/task/copy.c src/task/engine.c src/task/job.c src/task/lookahead.c src/task/memory.c
	src/task/method.c src/task/pieces.c src/task/pipeline.c src/task/share.c src/task/shared.c
	src/task/span.c src/task/task.c src/task/thread.c src/task/token.c
	src/task/budget.c src/task/watchdog.c
	src/task/lease.c src/trace/graphs.c src/trace/recorder.c)
target_include_directories(litmus-gpu-objects PUBLIC include src
	${PROJECT_SOURCE_DIR}/kernel-patches/files/include/uapi)
target_include_directories(litmus-gpu-objects SYSTEM PUBLIC ${VULKAN_INCLUDE_DIR})
# After the system's, since this folder has a linux/ that is not for user space.
target_compile_options(litmus-gpu-objects PUBLIC
	$<$<COMPILE_LANGUAGE:C>:-idirafter${PROJECT_SOURCE_DIR}/kernel-patches/files/include>)
target_compile_definitions(litmus-gpu-objects PUBLIC _GNU_SOURCE)
target_compile_options(litmus-gpu-objects PRIVATE -fno-semantic-interposition -fno-plt)
target_link_libraries(litmus-gpu-objects PUBLIC gpusync gpusync-check Threads::Threads ${CMAKE_DL_LIBS})

add_library(litmus-gpu SHARED)
target_link_libraries(litmus-gpu PRIVATE litmus-gpu-objects PUBLIC Threads::Threads)
target_include_directories(litmus-gpu PUBLIC include)
# Symbols are bound at load time, and not by the first job that calls them.
target_link_options(litmus-gpu PRIVATE
	LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/litmus-gpu.map LINKER:-z,now)
set_target_properties(litmus-gpu PROPERTIES SOVERSION 0
	LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/src/litmus-gpu.map)

include(CMakePackageConfigHelpers)
configure_file(cmake/litmus-gpu.pc.in litmus-gpu.pc @ONLY)
write_basic_package_version_file(litmus-gpu-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS litmus-gpu DESTINATION ${RTGPU_ROOT}/lib)
install(DIRECTORY include/ DESTINATION ${RTGPU_ROOT}/include)
install(DIRECTORY template/ DESTINATION ${RTGPU_ROOT}/share/rtgpu/template)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/litmus-gpu.pc DESTINATION ${RTGPU_ROOT}/lib/pkgconfig)
install(FILES cmake/litmus-gpu-config.cmake
	${CMAKE_CURRENT_BINARY_DIR}/litmus-gpu-config-version.cmake
	DESTINATION ${RTGPU_ROOT}/lib/cmake/litmus-gpu)

if(NOT RTGPU_SANITIZE)
	add_subdirectory(bench)
endif()
if(RTGPU_TESTS)
	add_subdirectory(tests)
endif()
