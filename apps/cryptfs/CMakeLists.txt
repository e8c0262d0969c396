# SPDX-License-Identifier: MIT

# The bundle's libraries lie apart from its others, so that no program but ours loads them.
set(bundled ${RTGPU_BUNDLE}/cryptfs)
if(RTGPU_BUNDLE)
	list(PREPEND CMAKE_PREFIX_PATH ${bundled})
endif()
find_package(OpenSSL 1.1.1 QUIET COMPONENTS Crypto)
find_path(FUSE3_INCLUDE_DIR fuse3/fuse_lowlevel.h)
find_library(FUSE3_LIBRARY fuse3)
if(NOT OPENSSL_FOUND OR NOT FUSE3_INCLUDE_DIR OR NOT FUSE3_LIBRARY)
	message(STATUS "Leaving out cryptfs, which needs: apt install libfuse3-dev fuse3 libssl-dev")
	return()
endif()

add_library(cryptfs-core STATIC
	cipher/cpu.cpp cipher/gpu.cpp mount/operations.cpp mount/server.cpp
	volume/file.cpp volume/passphrase.cpp volume/volume.cpp)
target_include_directories(cryptfs-core PUBLIC . ../../liblitmus-gpu/bench) # for handles.h
target_include_directories(cryptfs-core SYSTEM PRIVATE ${FUSE3_INCLUDE_DIR}/fuse3)
target_compile_definitions(cryptfs-core PRIVATE FUSE_USE_VERSION=35)
target_link_libraries(cryptfs-core PUBLIC app-common OpenSSL::Crypto Threads::Threads
	PRIVATE ${FUSE3_LIBRARY})
if(RTGPU_HAVE_NVCC)
	target_sources(cryptfs-core PRIVATE cipher/kernel.cu)
	set_source_files_properties(cipher/gpu.cpp PROPERTIES COMPILE_DEFINITIONS CRYPTFS_HAVE_KERNEL)
	target_link_libraries(cryptfs-core PRIVATE cuda-runtime)
endif()

add_executable(cryptfs main.cpp)
target_link_libraries(cryptfs PRIVATE cryptfs-core)
rtgpu_install_command(cryptfs)
set(programs cryptfs)

if(NOT RTGPU_SANITIZE)
	add_executable(bench-cryptfs bench/cryptfs.cpp)
	target_link_libraries(bench-cryptfs PRIVATE cryptfs-core bench-support)
	rtgpu_install_helper(bench-cryptfs)
	list(APPEND programs bench-cryptfs)
endif()
if(RTGPU_BUNDLE)
	set_property(TARGET ${programs} APPEND PROPERTY INSTALL_RPATH ${bundled}/lib)
endif()

if(RTGPU_TESTS)
	# These run twice: on the emulated device, and on a card.
	add_library(cryptfs-device-tests OBJECT tests/device_test.cpp)
	target_link_libraries(cryptfs-device-tests PUBLIC cryptfs-core GTest::gmock)
	rtgpu_test_code(cryptfs-device-tests)

	rtgpu_add_test(cryptfs-test LIBRARIES cryptfs-device-tests fuzz-support
		SOURCES tests/fuzz_test.cpp tests/volume_test.cpp)
	target_compile_definitions(cryptfs-test PRIVATE
		FIXTURE="${CMAKE_CURRENT_SOURCE_DIR}/tests/format-1")
	if(NOT RTGPU_SANITIZE)
		rtgpu_add_test(cryptfs-gpu-test LIBRARIES cryptfs-device-tests SOURCES tests/card.cpp
			LABELS gpu)
	endif()
endif()
