# SPDX-License-Identifier: MIT

# Compiled as one unit, the dataflow's small steps are inlined into the workers' loops. Clang's
# analyser looks into the parts of a file only if it has this name.
file(GLOB_RECURSE parts RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/src CONFIGURE_DEPENDS src/*.cpp)
list(TRANSFORM parts REPLACE ".+" "#include \"\\0\" // NOLINT(bugprone-suspicious-include)\n")
string(JOIN "" parts ${parts})
file(CONFIGURE OUTPUT UnifiedSource.cpp CONTENT "${parts}")

add_library(ptask SHARED ${CMAKE_CURRENT_BINARY_DIR}/UnifiedSource.cpp)
target_include_directories(ptask PUBLIC include PRIVATE src)
target_link_libraries(ptask PUBLIC litmus-gpu PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(ptask PRIVATE -fno-semantic-interposition -fno-plt)
target_link_options(ptask PRIVATE
	LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/ptask.map LINKER:-z,now)
set_target_properties(ptask PROPERTIES SOVERSION 0 INSTALL_RPATH $ORIGIN
	LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/src/ptask.map)

install(TARGETS ptask DESTINATION ${RTGPU_ROOT}/lib)
install(DIRECTORY include/ DESTINATION ${RTGPU_ROOT}/include)
configure_file(cmake/ptask.pc.in ptask.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ptask.pc DESTINATION ${RTGPU_ROOT}/lib/pkgconfig)
install(FILES cmake/ptask-config.cmake DESTINATION ${RTGPU_ROOT}/lib/cmake/ptask)
install(DIRECTORY example/ DESTINATION ${RTGPU_ROOT}/share/rtgpu/ptask-example)

if(NOT RTGPU_SANITIZE)
	add_subdirectory(bench)
endif()
if(RTGPU_TESTS)
	add_subdirectory(tests)
endif()
