# SPDX-License-Identifier: MIT

add_library(rtgpu-simulator SHARED
	blocking.c budget.c check.c cpu.c engine.c graph.c job.c locks.c loop.c operation.c
	output.c pcie.c pipeline.c setup.c share.c)
# Of liblitmus-gpu it needs only the records of the trace.
target_include_directories(rtgpu-simulator PUBLIC . ${PROJECT_SOURCE_DIR}/liblitmus-gpu/include)
target_link_libraries(rtgpu-simulator PRIVATE gpusync)
# Without fused multiply-adds, a seed gives the same schedule on every processor.
target_compile_options(rtgpu-simulator PRIVATE -ffp-contract=off)
set_target_properties(rtgpu-simulator PROPERTIES C_VISIBILITY_PRESET hidden)
install(TARGETS rtgpu-simulator DESTINATION ${RTGPU_ROOT}/lib)
