#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# kernel-deb.sh CONFIG builds Debian packages of the patched kernel into build/kernel/packages.
set -euo pipefail
config=$(realpath -m -- "${1:-.}")
# shellcheck source=scripts/kernel-tree.sh
. "$(dirname "$0")/kernel-tree.sh"

if [ ! -f "$config" ] || ! zgrep -q '^CONFIG_' "$config"; then
	die "${1:+$1 is no kernel config: }name one, as in: make kernel-deb CONFIG=/boot/config-$(uname -r)"
fi
folder=$cache/deb
scripts/setup.sh kernel
scripts/setup.sh kernel-deb
claim_tree "$folder"
sync_tree "$folder"
mkdir -p "$folder/out" "$cache/packages"
zcat -f "$config" | cat - "$patch_set"/configs/{litmus,package}.config | merge_options >"$folder/out/.config"
kbuild olddefconfig
check_options "$patch_set/configs/litmus.config" "$config"
grep -qE '^CONFIG_PREEMPT(_RT|_DYNAMIC)?=y' "$folder/out/.config" ||
	echo "kernel: $config has neither PREEMPT nor PREEMPT_RT, so jobs will wait for system calls to end" >&2

# Debian's own build tools are not needed, but what the config needs is, and kbuild names that.
kbuild bindeb-pkg DPKG_FLAGS=--no-check-builddeps KDEB_CHANGELOG_DIST=unstable
rm -f "$folder"/linux-libc-dev*.deb "$folder"/*.{buildinfo,changes}
for package in "$folder"/*.deb; do
	mv "$package" "$cache/packages"
	echo "build/kernel/packages/${package##*/}"
done
