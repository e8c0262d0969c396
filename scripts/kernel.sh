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
kasan) fragments=(small vm debug litmus kasan distro) ;;
rt) fragments=(small vm debug litmus rt) ;;
release) fragments=(small vm release litmus) ;;
unpatched) fragments=(small vm release) ;;
off) fragments=(small) ;;
arm64)
	fragments=(small litmus)
	architecture=(ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)
	image=arch/arm64/boot/Image
	;;
*) die "there is no variant '$variant': choose debug, kasan, rt, release, unpatched, off or arm64" ;;
esac

configure() {
	local wanted=$folder/wanted.new fragment
	{
		cat "$pristine"/kernel/configs/tiny{-base,}.config
		for fragment in "${fragments[@]}"; do
			cat "$patch_set/configs/$fragment.config"
		done
	} | merge_options >"$wanted"
	find "$patch_set/files" -name 'Kconfig*' -exec cat {} + | cksum | sed 's/^/# /' >>"$wanted"
	cmp -s "$wanted" "$folder/wanted.config" && return
	kbuild KCONFIG_ALLCONFIG="$wanted" allnoconfig
	check_options <(grep -vxFf "$pristine/kernel/configs/tiny.config" "$wanted") kernel-patches/configs
	mv "$wanted" "$folder/wanted.config"
}

scripts/setup.sh kernel >&2
[ "$variant" != arm64 ] || scripts/setup.sh kernel-arm64 >&2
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
