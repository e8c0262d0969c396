#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Builds the checkout and runs the GPU tests and benchmarks, without a network and without installing
# anything. Each argument narrows that: a benchmark's name, "tests", or a part of a test's name.
set -euo pipefail
cd "$(dirname "$0")/.."
build=build/gpu
results=results/gpu-check
benches=(klt interference overhead transfer control fidelity ptask gesture fairness exec)

python=python3
[ ! -x .venv/bin/python ] || python=.venv/bin/python
export RTGPU_PREFIX=$PWD/$build/prefix PYTHONUNBUFFERED=1
export PYTHONPATH=$PWD/rtgpu/python:$PWD/analysis:$PWD/experiments${PYTHONPATH:+:$PYTHONPATH}

die() {
	echo "gpu-check: $*" >&2
	exit 2
}

build_all() {
	local bundle=''
	if [ -d .bundle ]; then
		bundle=$PWD/.bundle
		export RTGPU_FOOTAGE=$bundle/footage PATH=$PATH:$bundle/bin
		export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$bundle/lib
	fi
	mkdir -p $build $results
	{
		cmake -S . -B $build -DRTGPU_BUNDLE="$bundle" &&
			cmake --build $build -j "$(nproc)" &&
			cmake --install $build --prefix "$RTGPU_PREFIX"
	} >$results/build.log 2>&1 || {
		tail -n 30 $results/build.log >&2
		die "the build failed; if a package is missing, bring the folder of make gpu-bundle"
	}
	# Without these every test would skip itself, and that is no pass.
	[ -x "$RTGPU_PREFIX/libexec/rtgpu/bench-interference" ] || die "nvcc was not found"
	$python -c 'import rtgpu, sys; host = rtgpu.probe_host(); sys.exit(host.why_no_cuda or 0)' ||
		die "there is no GPU to check"
}

run_pytest() { # OPTIONS
	$python -m pytest -q -rs -m gpu -p no:cacheprovider "$@"
}

run_all_tests() {
	local status=0 python_tests
	run_pytest -n 4 -p no:benchmark >$results/pytest.log 2>&1 &
	python_tests=$!
	ctest --test-dir $build -C whole -L whole --output-on-failure --no-tests=error || status=1
	grep -E '^\[  SKIPPED \] .* ms\)$' $build/Testing/Temporary/LastTest.log || true
	wait $python_tests || status=1
	cat $results/pytest.log
	return $status
}

run_tests() { # PATTERN
	local status=0 found=false
	if ! ctest --test-dir $build -N -L gpu -R "$1" | grep -q '^Total Tests: 0'; then
		found=true
		ctest --test-dir $build -L gpu -R "$1" --output-on-failure || status=1
	fi
	run_pytest -k "$1" && found=true || [ $? = 5 ] || return 1 # 5: it has no such test
	$found || die "no GPU test or benchmark is named like '$1'"
	return $status
}

run_bench() { # NAME
	$python -m rtgpu_cli bench "$1" --output "$results/$1.json"
}

# Read from disk while the compilers run. A package that is missing is reported where it is used.
$python -c 'import torch, cupy, cv2' 2>/dev/null &
build_all
wait
[ $# != 0 ] || set -- tests "${benches[@]}"
failed=()
for part; do
	echo "== $part, $SECONDS s in"
	if [ "$part" = tests ]; then
		run_all_tests
	elif [[ " ${benches[*]} locks predictor dispatch faults soak refusals analysis simulator report " == *" $part "* ]]; then
		run_bench "$part"
	else
		run_tests "$part"
	fi || failed+=("$part")
done
[ ${#failed[@]} = 0 ] || die "failed: ${failed[*]}"
echo "Passed in $SECONDS s. The benchmarks' raw figures are in $results."
