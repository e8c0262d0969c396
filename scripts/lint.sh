#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# lint.sh BUILD runs every linter, with the compile commands in that folder, and fails if any does.
# lint.sh --kernel runs clang-tidy on the kernel's files and tests, which must have been built.
# lint.sh --format formats the code instead.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
PATH=$PWD/.venv/bin:$PATH
failed=()

sources() { # PATTERN, an extended regular expression
	find .ci analysis apps docs experiments kernel-patches liblitmus-gpu rtgpu scripts \
		-regextype posix-extended -type f -regex "$1" -print0
}

native() {
	sources '.*\.(c|cc|cpp|h|hpp|cu|cuh)'
}

check() { # NAME COMMAND...
	echo "lint: $1"
	"${@:2}" || failed+=("$1")
}

check_format() {
	native | xargs -0 clang-format --dry-run -Werror
}

# CUDA files are left to nvcc's own warnings. In tests the analyser would follow every branch of
# GoogleTest's macros, at ten times the cost. Elsewhere it has a budget for each function, or it
# would take a third of CI's time.
check_tidy() { # BUILD [OPTION...]
	local tidy=(xargs -0r -n 1 -P "$(nproc)" clang-tidy -p "$1" --quiet "${@:2}"
		--extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics)
	local analyser=(--extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes=15000})
	local files status=0
	files=$(sed -n 's/^ *"file": "\(.*\.\(c\|cc\|cpp\|cxx\)\)",\?$/\1/p' "$1/compile_commands.json" | sort -u)
	files=$(grep -v gtest-headers <<<"$files") || return 1
	sed -E '/\/(tests|Unity)\//d' <<<"$files" | tr '\n' '\0' | "${tidy[@]}" "${analyser[@]}" || status=1
	sed -E '/\/(tests|Unity)\//!d' <<<"$files" | tr '\n' '\0' |
		"${tidy[@]}" '--checks=-clang-analyzer-*' || status=1
	return $status
}

# Clang cannot read the headers that gcc has precompiled.
check_native_tidy() { # BUILD
	mkdir -p "$1/tidy"
	sed -E 's/ -Winvalid-pch -include [^ ]+//' "$1/compile_commands.json" >"$1/tidy/compile_commands.json"
	check_tidy "$1/tidy"
}

# kbuild's commands for our files, less the options that only gcc knows.
check_kernel_tidy() {
	local tree=build/kernel/debug commands=build/kernel/tidy
	mkdir -p $commands
	python $tree/linux/scripts/clang-tools/gen_compile_commands.py -d $tree/out \
		-o $commands/compile_commands.json $tree/out/kernel/sched/litmus || return
	sed -Ei 's/ -(f(align|conserve-stack|no-allow-store|min-function|sched|no-var)|m(preferred|indirect|function|no-fp-ret|skip-rax|record)|W)[^ ]*//g' \
		$commands/compile_commands.json
	check_tidy $commands --config-file=kernel-patches/kernel.clang-tidy
}

# LITMUS^RT's interface answers ENOSYS where a plugin has no reservations. Only whoever submits the
# patches can sign them off. They go in on standard input, or checkpatch takes them for source files.
check_patch() {
	local checkpatch=(.venv/share/checkpatch/checkpatch.pl --no-tree --quiet --terse --no-summary
		--show-types --ignore ENOSYS)
	local status=0 patch
	local abi='kernel-patches/files/include/litmus/(rt_param|ctrlpage)\.h'
	sources 'kernel-patches/(gpusync/[^/]*\.[ch]|files/.*)' | grep -zvE "$abi" |
		xargs -0 -n 8 -P "$(nproc)" "${checkpatch[@]}" --file || status=1
	# liblitmus relies on these headers' typedefs and volatile fields.
	sources "$abi" | xargs -0 "${checkpatch[@]}" --ignore NEW_TYPEDEFS,VOLATILE --file || status=1
	for patch in kernel-patches/patches/*.patch; do
		"${checkpatch[@]}" --no-signoff - <"$patch" || { echo "in $patch" && status=1; }
	done
	return $status
}

# The less of Linux is changed, the smaller is the step to its next release.
check_patch_size() {
	local changed
	changed=$(cd kernel-patches/patches && cat ./*.patch | GIT_DIR=/dev/null git apply --numstat |
		awk '{ sum += $1 + $2 } END { print sum }') || return
	echo "The patches change $changed lines of existing files, and must stay under 400."
	[ "$changed" -lt 400 ]
}

check_shell() {
	sources '.*\.sh|\.ci/run' | xargs -0 shellcheck
}

if [ "${1-}" = --format ]; then
	native | xargs -0 clang-format -i && ruff check --quiet --fix --select I && ruff format --quiet
	exit
fi
if [ "${1:?give a build folder}" = --kernel ]; then
	check kernel-clang-tidy check_kernel_tidy
	check kernel-tests-clang-tidy check_tidy build/kernel/tests
else
	check clang-format check_format
	check checkpatch check_patch
	check patch-size check_patch_size
	check shellcheck check_shell
	check ruff ruff check --quiet
	check ruff-format ruff format --quiet --diff
	check mypy mypy
	check clang-tidy check_native_tidy "$1"
	check template clang-tidy --quiet liblitmus-gpu/template/task.c -- -Iliblitmus-gpu/include \
		-fno-caret-diagnostics
	check example clang-tidy --quiet rtgpu/ptask/example/product.cpp -- -std=c++20 \
		-Irtgpu/ptask/include -fno-caret-diagnostics
fi
if [ ${#failed[@]} != 0 ]; then
	echo "lint: failed: ${failed[*]}" >&2
	exit 1
fi
