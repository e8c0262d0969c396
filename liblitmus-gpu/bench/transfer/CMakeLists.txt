# SPDX-License-Identifier: MIT
# The programs that time copies: for `rtgpu bench transfer`, `calibrate`, `doctor` and `experiment`.

add_library(transfer-support STATIC copier.cpp partner.cpp table.cpp)
target_link_libraries(transfer-support PUBLIC bench-support)

if(RTGPU_HAVE_NVCC)
	add_library(transfer-cuda STATIC on_card.cu)
else()
	add_library(transfer-cuda STATIC no_cuda.cpp)
endif()
target_link_libraries(transfer-cuda PRIVATE bench-support)

add_executable(bench-transfer bench_main.cpp baseline.cpp choice.cpp chunks.cpp)
add_executable(transfer-experiment experiment_main.cpp copies.cpp matrix.cpp sweep.cpp)
add_executable(transfer-table table_main.cpp)
foreach(program bench-transfer transfer-experiment transfer-table)
	target_link_libraries(${program} PRIVATE transfer-support)
	rtgpu_install_helper(${program})
endforeach()
target_link_libraries(bench-transfer PRIVATE transfer-cuda)
target_link_libraries(transfer-experiment PRIVATE transfer-cuda)
