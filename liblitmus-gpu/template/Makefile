# SPDX-License-Identifier: MIT
# PKG_CONFIG_PATH=<where rtgpu is installed>/lib/pkgconfig make
CFLAGS += -O2 -Wall $(shell pkg-config --cflags litmus-gpu)
LDLIBS += $(shell pkg-config --libs litmus-gpu)

task: task.c
