# SPDX-License-Identifier: MIT
# The kernel's targets. docs/kernel.md describes them.

VARIANT ?= debug
CPUS ?= 4
TIMEOUT ?= 600
export JOBS KERNEL_SOURCE

# Make would expand these on exporting them, and a recipe's shell would parse them once more.
unexport CMD CONFIG
MAKEOVERRIDES := $(filter-out CMD=% CONFIG=%,$(MAKEOVERRIDES))
vm: export RTGPU_VM_COMMAND := $(value CMD)
kernel-deb: export RTGPU_KERNEL_CONFIG := $(value CONFIG)

.PHONY: kernel vm kernel-series kernel-deb kernel-tests test-kernel

kernel:
	@scripts/kernel.sh "$(VARIANT)"

vm: kernel
	@scripts/setup.sh vm >&2
	@scripts/vm.sh --kernel "$(VARIANT)" --cpus "$(CPUS)" --timeout "$(TIMEOUT)" \
		$(if $(ICOUNT),--icount) "$$RTGPU_VM_COMMAND"

kernel-series:
	@scripts/kernel-series.sh

kernel-deb:
	@scripts/kernel-deb.sh "$$RTGPU_KERNEL_CONFIG"

kernel-tests:
	@scripts/setup.sh vm
	@cmake -S kernel-patches/tests -B build/kernel/tests -G Ninja --log-level=WARNING
	@cmake --build build/kernel/tests

in_machines = "$(VENV)/bin/python" -m pytest kernel-patches/tests/vm --kernel "$(VARIANT)" --durations=5

# A machine with a thread for each CPU needs the host to itself.
test-kernel: test-build kernel kernel-tests kernel-series
	$(in_machines) -m 'not in_turns'
	$(in_machines) -m in_turns -n 3
	$(if $(filter debug,$(VARIANT)),scripts/lint.sh --kernel)
