# SPDX-License-Identifier: MIT
# cmake -B build -DCMAKE_PREFIX_PATH=<where rtgpu is installed> && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(task LANGUAGES C)

find_package(litmus-gpu 0.1 REQUIRED)
add_executable(task task.c)
target_link_libraries(task PRIVATE litmus-gpu::litmus-gpu)
