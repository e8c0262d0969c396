# SPDX-License-Identifier: GPL-2.0-only

# As for the rest of the scheduler: coverage here does not follow from a system call's inputs.
KCOV_INSTRUMENT := n
KCSAN_SANITIZE := n

# The scheduler.
obj-y += admit.o budget.o class.o cluster.o dispatch.o job.o plugin.o priority.o task.o

# What user space sees of it.
obj-y += ctrl.o ctrl_page.o fmlp.o object.o params.o proc.o sync_release.o
obj-y += events.o ring.o sched_trace.o trace_device.o
obj-$(CONFIG_LITMUS_OVERHEAD_TRACE) += overhead.o

obj-$(CONFIG_LITMUS_GPUSYNC) += gpusync/
