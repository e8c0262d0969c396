# SPDX-License-Identifier: MIT
cmake_minimum_required(VERSION 3.16)
project(product CXX)

find_package(ptask REQUIRED)
add_executable(product product.cpp)
target_link_libraries(product PRIVATE ptask::ptask)
