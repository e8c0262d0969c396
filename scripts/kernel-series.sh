#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Exports the patch set to build/kernel/series for git am, and fails unless checkpatch passes it.
# New files come first and lie unused until the patches hook them in, so every step builds.
set -euo pipefail
# shellcheck source=scripts/kernel-tree.sh
. "$(dirname "$0")/kernel-tree.sh"

scripts/setup.sh kernel
get_source
series=$cache/series
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
author=$(sed -n 's/^From: //p;T;q' "$patch_set/patches/$(list_patches | head -n 1)")

in_work() {
	GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_SYSTEM=/dev/null git -C "$work" \
		-c user.name="${author% <*}" -c user.email="$(tr -d '>' <<<"${author#*<}")" "$@"
}

commit() { # SUBJECT BODY PATH...
	in_work add -- "${@:3}"
	in_work commit -q -m "$1" -m "$2"
}

in_work init -q -b main
copy_patched_files "$work"
commit Base 'The files as they came.' .
base=$(in_work rev-parse HEAD)
copy_new_files "$work"
commit 'sched/litmus: Add the headers that liblitmus imports' \
	'Their names and layouts, typedefs and volatile fields included, are fixed
by the programs that exist.' include/litmus/{rt_param,ctrlpage}.h
commit 'sched/litmus: Add the GPUSync protocol core' \
	'GPU tokens, engine locks, inheritance and the cost predictor, as a state
machine with no dependencies. User space compiles the same files.' "$core_folder"
commit 'sched/litmus: Add GPUSync objects' \
	'Offer the protocol core to real-time tasks as an object that they open,
and carry its grants and priorities out in the scheduler.' '*gpusync*'
commit 'sched/litmus: Add the LITMUS^RT class and its interface' \
	'Clustered EDF with budgets, non-preemptive sections and the FMLP, behind
the devices and files that liblitmus and feather-trace-tools expect.' .
for patch in $(list_patches); do
	apply_patch "$work" "$patch"
	in_work add .
	in_work mailinfo .git/body /dev/null <"$patch_set/patches/$patch" >"$work/.git/header"
	in_work commit -q -m "$(sed -n 's/^Subject: //p' "$work/.git/header")" -m "$(cat "$work/.git/body")"
done
rm -rf "$series"
in_work format-patch -q --no-signature -o "$series" "$base"

# The series must apply to the files as they came, and give the tree that the builds use.
wanted=$(in_work rev-parse 'HEAD^{tree}')
in_work checkout -q "$base"
in_work am -q "$series"/*.patch
[ "$(in_work rev-parse 'HEAD^{tree}')" = "$wanted" ] || die "git am gave another tree than the builds use"

# Only whoever submits the series can sign it off, and name themselves in MAINTAINERS.
checkpatch() { # MORE TO IGNORE, PATCH...
	printf '%s\0' "${@:2}" | (cd "$pristine" && xargs -0 -n 1 -P "$(nproc)" scripts/checkpatch.pl \
		--quiet --terse --no-summary --showfile --show-types --no-signoff \
		--ignore "ENOSYS,FILE_PATH_CHANGES,$1") || die "checkpatch refuses the series, as shown above"
}
exported=("$series"/*.patch)
checkpatch NEW_TYPEDEFS,VOLATILE "${exported[0]}"
checkpatch '' "${exported[@]:1}"
echo "The series is in build/kernel/series."
