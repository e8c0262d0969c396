# SPDX-License-Identifier: MIT

# Its dlsym() is a few lines of assembly.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
	message(WARNING "The preload shim needs x86-64 or AArch64: leaving it out")
	return()
endif()

add_library(rtgpu-shim SHARED src/agent.c src/arbiter.c src/calls.c src/costs.c src/driver.c
	src/hold.c src/jobs.c src/lane.c src/lookup.c src/queue.c src/report.c src/settings.c)
target_include_directories(rtgpu-shim PRIVATE ${PROJECT_SOURCE_DIR}/liblitmus-gpu/src)
target_compile_definitions(rtgpu-shim PRIVATE _GNU_SOURCE)
target_compile_options(rtgpu-shim PRIVATE -fvisibility=hidden -fno-plt -ftls-model=initial-exec)
target_link_libraries(rtgpu-shim PRIVATE litmus-gpu ${CMAKE_DL_LIBS})
target_link_options(rtgpu-shim PRIVATE LINKER:-Bsymbolic LINKER:-z,now)
set_target_properties(rtgpu-shim PROPERTIES INSTALL_RPATH $ORIGIN)

install(TARGETS rtgpu-shim DESTINATION ${RTGPU_ROOT}/lib)
install(DIRECTORY include/ DESTINATION ${RTGPU_ROOT}/include)

if(RTGPU_TESTS)
	add_subdirectory(tests)
endif()
