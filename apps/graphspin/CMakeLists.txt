# SPDX-License-Identifier: MIT
add_library(graphspin-app STATIC graphspin.cpp options.cpp)
target_link_libraries(graphspin-app PUBLIC app-common ptask)

add_executable(graphspin main.cpp)
target_link_libraries(graphspin PRIVATE graphspin-app)
rtgpu_install_command(graphspin)
