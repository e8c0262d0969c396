# SPDX-License-Identifier: MIT
cmake_minimum_required(VERSION 3.22)
project(rtgpu VERSION 0.1.0 DESCRIPTION "Real-time GPU sharing for Linux" LANGUAGES C CXX)

option(RTGPU_TESTS "Build the tests" ON)
option(RTGPU_CUDA "Build the CUDA kernels if nvcc is found" ON)
option(RTGPU_WERROR "Treat warnings as errors" OFF)
set(RTGPU_SANITIZE "" CACHE STRING "address (which includes undefined behaviour) or thread")
set(RTGPU_BUNDLE "" CACHE PATH "Sources and footage for a host without a network")

include(cmake/Toolchain.cmake)
include(cmake/Install.cmake)
include(cmake/Testing.cmake)

add_subdirectory(kernel-patches/gpusync)
add_subdirectory(liblitmus-gpu)
add_subdirectory(apps/gpuspin)
add_subdirectory(apps/klt-tracker)
add_subdirectory(apps/plasma-control)
add_subdirectory(apps/threads)
add_subdirectory(analysis/simulator)
