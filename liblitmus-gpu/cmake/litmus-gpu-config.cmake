# SPDX-License-Identifier: MIT
# Gives the target litmus-gpu::litmus-gpu. Paths are relative, so the prefix may be moved.

if(NOT TARGET litmus-gpu::litmus-gpu)
	get_filename_component(_lgpu_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
	add_library(litmus-gpu::litmus-gpu SHARED IMPORTED)
	set_target_properties(litmus-gpu::litmus-gpu PROPERTIES
		IMPORTED_LOCATION "${_lgpu_prefix}/lib/liblitmus-gpu.so.0"
		IMPORTED_SONAME liblitmus-gpu.so.0
		INTERFACE_INCLUDE_DIRECTORIES "${_lgpu_prefix}/include")
	unset(_lgpu_prefix)
endif()
