# SPDX-License-Identifier: MIT
add_executable(rtgpu-threads main.cpp)
target_link_libraries(rtgpu-threads PRIVATE
	gesture-app gpuspin-app graphspin-app klt-tracker-app plasma-control-app)
rtgpu_install_helper(rtgpu-threads)
