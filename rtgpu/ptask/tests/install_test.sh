#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Installs both libraries from the build folder $1, then builds and runs a C++ program against them
# with CMake, and a C program with pkg-config.
set -euo pipefail
tests=$(realpath "$(dirname "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export LGPU_DEVICE=emulated

for part in liblitmus-gpu rtgpu/ptask; do
	cmake --install "$1/$part" --prefix "$scratch/first" >/dev/null
done
mv "$scratch/first" "$scratch/prefix" # nothing may depend on where it was installed
cd "$scratch"

cmake -S prefix/share/rtgpu/ptask-example -B build -DCMAKE_PREFIX_PATH="$scratch/prefix" >/dev/null
cmake --build build >/dev/null
[ "$(build/product)" = "the corner is 4096, on: emulated" ]

read -ra flags < <(PKG_CONFIG_PATH=$scratch/prefix/lib/pkgconfig pkg-config --cflags --libs ptask)
cc -std=c11 "$tests/c_api_test.c" "${flags[@]}" -o c-program
./c-program
