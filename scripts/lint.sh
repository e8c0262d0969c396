#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# lint.sh BUILD runs every linter, with the compile commands in that folder, and fails if any does.
# lint.sh --format formats the code instead.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
PATH=$PWD/.venv/bin:$PATH
failed=()

sources() { # PATTERN, an extended regular expression
	find .ci analysis apps experiments kernel-patches liblitmus-gpu rtgpu scripts \
		-regextype posix-extended -type f -regex "$1" -print0
}

native() {
	sources '.*\.(c|cc|cpp|h|cu|cuh)'
}

check() { # NAME COMMAND...
	echo "lint: $1"
	"${@:2}" || failed+=("$1")
}

check_format() {
	native | xargs -0 clang-format --dry-run -Werror
}

# CUDA files are left to nvcc's own warnings. In tests the analyser would follow every branch of
# GoogleTest's macros, at ten times the cost.
check_tidy() { # BUILD
	local tidy=(xargs -0r -n 1 -P "$(nproc)" clang-tidy -p "$1" --quiet
		--extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics)
	local files status=0
	files=$(sed -n 's/^ *"file": "\(.*\.\(c\|cc\|cpp\)\)",\?$/\1/p' "$1/compile_commands.json" | sort -u)
	[ -n "$files" ] || return 1
	grep -v '/tests/' <<<"$files" | tr '\n' '\0' | "${tidy[@]}" || status=1
	grep '/tests/' <<<"$files" | tr '\n' '\0' | "${tidy[@]}" '--checks=-clang-analyzer-*' || status=1
	clang-tidy --quiet liblitmus-gpu/template/task.c -- -Iliblitmus-gpu/include \
		-fno-caret-diagnostics || status=1
	return $status
}

check_patch() {
	.venv/share/checkpatch/checkpatch.pl --no-tree --quiet --terse --show-types \
		--file kernel-patches/gpusync/*.[ch]
}

check_shell() {
	sources '.*\.sh|\.ci/run' | xargs -0 shellcheck
}

if [ "${1-}" = --format ]; then
	native | xargs -0 clang-format -i && ruff check --quiet --fix --select I && ruff format --quiet
	exit
fi
check clang-format check_format
check checkpatch check_patch
check shellcheck check_shell
check ruff ruff check --quiet
check ruff-format ruff format --quiet --diff
check mypy mypy
check clang-tidy check_tidy "${1:?give a build folder}"
if [ ${#failed[@]} != 0 ]; then
	echo "lint: failed: ${failed[*]}" >&2
	exit 1
fi
