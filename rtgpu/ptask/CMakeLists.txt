# SPDX-License-Identifier: MIT
if(NOT RTGPU_SANITIZE)
	add_subdirectory(bench)
endif()
