# SPDX-License-Identifier: MIT
# Each target does the set-up that it needs. docs/developing.md describes them.

JOBS ?= $(shell nproc)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
VENV := $(CURDIR)/.venv
PACKAGES := rtgpu/python/rtgpu analysis/rtgpu_analysis experiments/rtgpu_cli
CTEST := ctest --output-on-failure --no-tests=error -j $(JOBS)

# test-install builds everything four times more, and finds nearly all of it in the cache.
export CCACHE_DIR ?= $(CURDIR)/build/ccache
export CCACHE_BASEDIR ?= $(CURDIR)
export CCACHE_DEPEND ?= true
cached = $(foreach language,C CXX CUDA,CMAKE_$(language)_COMPILER_LAUNCHER="$$(command -v ccache)")

.NOTPARALLEL:
.PHONY: all demo test test-quick lint format test-native test-python test-address test-thread \
	test-install gpu-bundle gpu-check clean test-build

# $(call build,FOLDER,OPTIONS)
build = cmake -S . -B build/$(1) -G Ninja --log-level=WARNING $(2) && cmake --build build/$(1)
install = cmake --install build/release --prefix "$(VENV)" >/dev/null

all:
	@scripts/setup.sh build
	@$(call build,release,-DRTGPU_TESTS=OFF)
	@$(install)
	@echo "The commands are in .venv/bin: rtgpu, klt-tracker, plasma-control, gesture and cryptfs."

demo: all
	@scripts/setup.sh demo
	@"$(VENV)/bin/python" -m rtgpu_cli.demo --force

# The kernel compiles while the other tests sleep. test-kernel then finishes it, or shows its errors.
test:
	@scripts/setup.sh test && scripts/setup.sh kernel
	timeout 2h nice -n 19 scripts/kernel.sh "$(VARIANT)" >/dev/null 2>&1 & \
	trap "kill $$! 2>/dev/null || true" EXIT INT TERM; \
	$(MAKE) --no-print-directory test-quick test-install test-address test-thread test-kernel

test-quick: test-native test-python lint

# Tests start the command hundreds of times, and where Python may write no bytecode each would compile it.
test-build:
	@scripts/setup.sh test
	@$(cached) $(call build,release,-DRTGPU_TESTS=ON -DRTGPU_WERROR=$(if $(CI),ON,OFF))
	@$(install)
	@"$(VENV)/bin/python" -m compileall -q $(PACKAGES)

test-native: test-build
	$(CTEST) --test-dir build/release

test-python: test-build
	"$(VENV)/bin/python" -m pytest -n 2

test-install: test-build
	$(cached) "$(VENV)/bin/python" -m pytest -n 2 --dist loadgroup scripts/tests

lint: test-build
	scripts/lint.sh build/release

# ThreadSanitizer before gcc 14 cannot start under the address randomisation of current kernels.
test-address test-thread: test-%:
	@scripts/setup.sh test
	@$(call build,$*,-DRTGPU_SANITIZE=$*)
	$$(setarch -R true 2>/dev/null && echo setarch -R) $(CTEST) --test-dir build/$*

format:
	@scripts/setup.sh test
	scripts/lint.sh --format

gpu-bundle:
	@scripts/setup.sh bundle
	scripts/gpu-bundle.sh

gpu-check:
	scripts/gpu-check.sh $(ONLY)

clean:
	rm -rf build .venv .bundle

include kernel-patches/kernel.mk
