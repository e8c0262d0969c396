#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# kernel.sh [VARIANT [TARGET...]] builds build/kernel/VARIANT/image, or just these kbuild targets.
# docs/kernel.md lists the variants. KERNEL_SOURCE names a 6.12.y tree; JOBS limits the compilers.
set -euo pipefail
# shellcheck source=scripts/kernel-tree.sh
. "$(dirname "$0")/kernel-tree.sh"

variant=${1:-debug}
targets=("${@:2}")
folder=$cache/$variant
architecture=(ARCH=x86_64)
image=arch/x86/boot/bzImage
case $variant in
debug) fragments=(small vm debug litmus) ;;
kasan) fragments=(small vm debug litmus kasan) ;;
rt) fragments=(small vm debug litmus rt) ;;
release) fragments=(small vm release litmus) ;;
unpatched) fragments=(small vm release) ;;
off) fragments=(small) ;;
distro) fragments=(small litmus distro) ;;
arm64)
	fragments=(small litmus)
	architecture=(ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)
	image=arch/arm64/boot/Image
	;;
*) die "there is no variant '$variant': choose debug, kasan, rt, release, unpatched, off, distro or arm64" ;;
esac

kbuild() {
	env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS make -s -C "$folder/linux" O="$folder/out" \
		-j "${JOBS:-$(nproc)}" "${architecture[@]}" "$@" >&2
}

# Kconfig drops an option whose dependencies are unmet without a word.
check_options() { # WANTED
	local missing
	missing=$(grep '^CONFIG_' "$1" | grep -vxFf "$folder/out/.config" | paste -sd ' ') || true
	[ -z "$missing" ] || die "Kconfig refused $missing: add what it depends on in kernel-patches/configs"
}

configure() {
	local wanted=$folder/wanted.new fragment
	# Of two lines about one option, the later holds.
	for fragment in "${fragments[@]}"; do
		cat "$patch_set/configs/$fragment.config"
	done | cat "$pristine"/kernel/configs/tiny{-base,}.config - | tac |
		awk 'match($0, /CONFIG_[A-Za-z0-9_]+/) && !seen[substr($0, RSTART, RLENGTH)]++' | tac >"$wanted"
	find "$patch_set/files" -name 'Kconfig*' -exec cat {} + 2>/dev/null | cksum | sed 's/^/# /' >>"$wanted" || true
	cmp -s "$wanted" "$folder/wanted.config" && return
	kbuild KCONFIG_ALLCONFIG="$wanted" allnoconfig
	grep -vxFf "$pristine/kernel/configs/tiny.config" "$wanted" | check_options -
	mv "$wanted" "$folder/wanted.config"
}

claim_tree "$folder"
[ "$variant" = unpatched ] || sync_tree "$folder"
configure
if [ ${#targets[@]} != 0 ]; then
	kbuild "${targets[@]}"
	exit
fi
[ -e "$folder/image" ] || echo "kernel: building the $variant kernel, which takes minutes the first time" >&2
kbuild "${image##*/}"
# A machine that is starting must never see half an image.
cp "$folder/out/$image" "$folder/image.new"
mv "$folder/image.new" "$folder/image"
