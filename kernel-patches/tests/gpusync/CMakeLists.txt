# SPDX-License-Identifier: GPL-2.0-only
add_executable(gpusync-tests ../abi/main.c
	actor.c endings.c engines.c events.c helpers.c peek.c predictor.c refusals.c tokens.c)
target_include_directories(gpusync-tests PRIVATE ../abi)
target_link_libraries(gpusync-tests PRIVATE support)
