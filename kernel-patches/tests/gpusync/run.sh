#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0-only
# GPUSync's tests. Run this inside the virtual machine, after make kernel-tests and make test-build:
#
#   run.sh [calls] [library] [command]   on 4 CPUs; by default all three
#   run.sh --timed                       under scripts/vm.sh --icount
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
test_library() {
	local suite output
	output=$(mktemp)
	for suite in lgpu-test lgpu-standin-test lgpu-footprint-test; do
		LGPU_BACKEND=litmus build/release/liblitmus-gpu/tests/$suite \
			--gtest_filter='-Backends.OnAStockKernel*:Pipeline.*' | tee "$output"
		! grep -q '\[  SKIPPED \]' "$output" || die "$suite has skipped a test"
	done
}

test_command() {
	.venv/bin/python kernel-patches/tests/gpusync/choosing.py
}

[ -e /proc/litmus ] || die "this kernel has no LITMUS^RT: run me through scripts/vm.sh"
[ "${1-}" != --timed ] || exec $direct --timed
[ $# != 0 ] || set -- calls library command
for part; do
	declare -F "test_$part" >/dev/null || die "there is no part '$part': choose calls, library or command"
	"test_$part"
done
