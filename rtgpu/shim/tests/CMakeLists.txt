# SPDX-License-Identifier: MIT

# Like the driver, it is libcuda.so.1, and its calls of its own functions stay inside it.
add_library(standin-card SHARED card.cpp)
target_include_directories(standin-card PUBLIC ../src ${PROJECT_SOURCE_DIR}/liblitmus-gpu/src)
target_compile_options(standin-card PRIVATE -O0)
target_link_libraries(standin-card PUBLIC standin-cuda)
target_link_options(standin-card PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(standin-card PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

rtgpu_add_test(shim-test
	SOURCES jobs_test.cpp lookup_test.cpp sharing_test.cpp support.cpp waiting_test.cpp
	LIBRARIES rtgpu-shim standin-card litmus-gpu)
target_include_directories(shim-test PRIVATE ../include)

rtgpu_add_test(shim-settings-test SOURCES settings_test.cpp settings_probe.c ../src/settings.c
	LIBRARIES litmus-gpu fuzz-support)
target_include_directories(shim-settings-test PRIVATE ../src ${PROJECT_SOURCE_DIR}/liblitmus-gpu/src)
target_compile_definitions(shim-settings-test PRIVATE _GNU_SOURCE)

if(RTGPU_HAVE_NVCC)
	add_library(shim-abi-check OBJECT abi_check.c)
	target_link_libraries(shim-abi-check PRIVATE standin-card CUDA::toolkit)
	target_compile_definitions(shim-test PRIVATE HAVE_STATIC_RUNTIME)
	target_link_libraries(shim-test PRIVATE CUDA::cudart_static)
endif()
