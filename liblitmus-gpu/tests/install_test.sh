#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Installs the library from the build folder $1, then builds and runs the installed template both ways.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export LGPU_DEVICE=emulated

cmake --install "$1" --prefix "$scratch/first" >/dev/null
mv "$scratch/first" "$scratch/prefix" # nothing may depend on where it was installed
cp -r "$scratch/prefix/share/rtgpu/template" "$scratch/task"
cd "$scratch/task"

cmake -B build -DCMAKE_PREFIX_PATH="$scratch/prefix" >/dev/null
cmake --build build >/dev/null
[ "$(build/task)" = "camera ran 20 jobs on: emulated" ]

PKG_CONFIG_PATH="$scratch/prefix/lib/pkgconfig" make --silent
[ "$(./task)" = "camera ran 20 jobs on: emulated" ]

# Every function of the headers is exported, and nothing else.
declared=$(cat "$scratch"/prefix/include/*.h | grep -E '^[a-z]' | grep -v '^typedef' |
	grep -oE 'lgpu_[a-z_]+\(' | tr -d '(' | sort)
exported=$(nm -D --defined-only "$scratch/prefix/lib/liblitmus-gpu.so" |
	awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort)
diff <(echo "$declared") <(echo "$exported")
