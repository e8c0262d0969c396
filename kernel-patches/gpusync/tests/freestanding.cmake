# SPDX-License-Identifier: GPL-2.0-only OR MIT
# Builds the core as a kernel would: no libc and none of its headers, no floating-point registers,
# small frames. Fails if that leaves a symbol undefined. Takes CC, NM, SOURCES and OUT.

cmake_minimum_required(VERSION 3.22)

execute_process(COMMAND ${CC} -print-file-name=include
	OUTPUT_VARIABLE compiler_headers OUTPUT_STRIP_TRAILING_WHITESPACE
	COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CC} -std=c11 -O2 -ffreestanding -nostdlib -nostdinc
	-isystem ${compiler_headers} -mgeneral-regs-only -fno-stack-protector -fno-pic -fno-pie
	-Wall -Wextra -Wpedantic -Wconversion -Wvla -Wdeclaration-after-statement
	-Wmissing-prototypes -Wframe-larger-than=384 -Werror -r -o ${OUT} ${SOURCES}
	COMMAND_ERROR_IS_FATAL ANY)

# Floating point that the compiler did not refuse would show here, as calls to its helpers.
execute_process(COMMAND ${NM} --undefined-only ${OUT}
	OUTPUT_VARIABLE undefined COMMAND_ERROR_IS_FATAL ANY)
if(undefined)
	message(FATAL_ERROR "The core must need nothing from outside, but it needs:\n${undefined}")
endif()

execute_process(COMMAND ${NM} --extern-only ${OUT}
	OUTPUT_VARIABLE exported COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "[0-9a-f]+ T gpusync_[a-z_]+\n" "" stray "${exported}")
if(stray OR NOT exported MATCHES "gpusync_token_request")
	message(FATAL_ERROR "The core may export only gpusync_ functions, not:\n${exported}")
endif()
