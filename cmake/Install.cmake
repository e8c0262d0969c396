# SPDX-License-Identifier: MIT
# One layout below any prefix, a Python environment included: bin, lib, include and libexec/rtgpu.

if(SKBUILD)
	set(RTGPU_ROOT ${SKBUILD_DATA_DIR})
else()
	set(RTGPU_ROOT .)
endif()

# A command for users.
function(rtgpu_install_command target)
	set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
	install(TARGETS ${target} DESTINATION ${RTGPU_ROOT}/bin)
endfunction()

# A program that only the rtgpu command starts.
function(rtgpu_install_helper target)
	set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/../../lib")
	install(TARGETS ${target} DESTINATION ${RTGPU_ROOT}/libexec/rtgpu)
endfunction()
