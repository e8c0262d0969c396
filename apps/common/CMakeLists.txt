# SPDX-License-Identifier: MIT
# What the apps share. They include it as "common/NAME.h", for several have an options.h too.

add_library(app-common STATIC file.cpp options.cpp text.cpp)
target_include_directories(app-common PUBLIC . ..)
target_link_libraries(app-common PUBLIC litmus-gpu)

find_path(STB_INCLUDE_DIR stb_image_write.h HINTS ${RTGPU_BUNDLE}/include PATH_SUFFIXES stb)
if(NOT STB_INCLUDE_DIR)
	message(FATAL_ERROR "The apps need the stb image headers: apt install libstb-dev")
endif()

add_library(app-frames STATIC frames.cpp stb.cpp)
target_include_directories(app-frames SYSTEM PRIVATE ${STB_INCLUDE_DIR})
target_link_libraries(app-frames PUBLIC app-common)
set_source_files_properties(stb.cpp PROPERTIES COMPILE_OPTIONS "-O2;-w")
