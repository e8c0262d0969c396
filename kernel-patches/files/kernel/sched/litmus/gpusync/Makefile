# SPDX-License-Identifier: GPL-2.0-only

obj-y += calls.o effects.o inspect.o loans.o locks.o object.o thread.o

# The protocol core, which user space compiles too.
obj-y += $(addprefix core/, config.o engine.o inherit.o placement.o predictor.o queue.o refill.o \
	state.o strerror.o task.o token.o undo_capacity.o)
