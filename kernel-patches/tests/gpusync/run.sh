#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0-only
# GPUSync's tests. Run this inside the virtual machine, after make kernel-tests and make test-build:
#
#   run.sh [calls] [library] [command] [layers]   on 4 CPUs; by default all four
#   run.sh --timed                                under scripts/vm.sh --icount
set -euo pipefail
cd "$(dirname "$0")/../../.."
direct=build/kernel/tests/gpusync/gpusync-tests

die() {
	echo "gpusync: $*" >&2
	exit 1
}

test_calls() {
	$direct
}

# A skip would hide a backend that does not work, so those that must be skipped are left out.
on_litmus() { # SUITE FILTER
	local output
	output=$(mktemp)
	LGPU_BACKEND=litmus "build/release/$1" --gtest_filter="$2" | tee "$output"
	! grep -q '\[  SKIPPED \]' "$output" || die "$1 has skipped a test"
}

test_library() {
	local suite
	for suite in lgpu-test lgpu-standin-test lgpu-footprint-test; do
		on_litmus liblitmus-gpu/tests/$suite '-Backends.OnAStockKernel*:Pipeline.*'
	done
}

# Each pattern names one test, so that a renamed one is not left out unnoticed.
sample() { # SUITE PATTERN...
	local output IFS=:
	output=$(mktemp)
	on_litmus "$1" "${*:2}" | tee "$output"
	grep -q "PASSED  \] $(($# - 1)) test" "$output" || die "$1 lacks one of ${*:2}"
}

# The whole suites of what is built on the library take minutes here.
test_layers() {
	sample rtgpu/ptask/tests/ptask-test '*.AGraphWaitsForAPeriodicTask*' \
		'*.APeriodicGraphsPtasksAreJobs*' '*.ShortKernelsAreFused*'
	sample rtgpu/ptask/tests/named/ptask-named-test '*.DataOnTheGpuStaysThere' '*.AFeedersDeath*'
	sample rtgpu/shim/tests/shim-test '*.OthersGetTheEngineEmpty*' '*.BestEffortWorkStaysClear*' \
		'*.AJobEndsWithoutAFurtherCall' '*.AChildHasNoLocks*'
	sample apps/plasma-control/plasma-test '*.FiresAShotPerJob*' '*.AKilledControllersEngine*'
	.venv/bin/python kernel-patches/tests/gpusync/python_api.py
}

test_command() {
	.venv/bin/python kernel-patches/tests/gpusync/choosing.py
}

[ -e /proc/litmus ] || die "this kernel has no LITMUS^RT: run me through scripts/vm.sh"
[ "${1-}" != --timed ] || exec $direct --timed
[ $# != 0 ] || set -- calls library command layers
for part; do
	declare -F "test_$part" >/dev/null || die "there is no part '$part': choose calls, library, command or layers"
	"test_$part"
done
