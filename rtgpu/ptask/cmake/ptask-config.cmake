# SPDX-License-Identifier: MIT
# Gives the target ptask::ptask. Paths are relative, so the prefix may be moved.

include("${CMAKE_CURRENT_LIST_DIR}/../litmus-gpu/litmus-gpu-config.cmake")
if(NOT TARGET ptask::ptask)
	get_filename_component(_ptask_library "${CMAKE_CURRENT_LIST_DIR}/../../libptask.so.0" ABSOLUTE)
	add_library(ptask::ptask SHARED IMPORTED)
	set_target_properties(ptask::ptask PROPERTIES
		IMPORTED_LOCATION "${_ptask_library}"
		IMPORTED_SONAME libptask.so.0
		INTERFACE_LINK_LIBRARIES litmus-gpu::litmus-gpu)
	if(CMAKE_CXX_COMPILER_LOADED)
		set_target_properties(ptask::ptask PROPERTIES INTERFACE_COMPILE_FEATURES cxx_std_20)
	endif()
	unset(_ptask_library)
endif()
