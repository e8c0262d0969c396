# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Sourced by the kernel scripts: gets the kernel's source, and lays the patch set over copies of it.
#   build/kernel/pristine       the source as it came
#   build/kernel/VARIANT/linux  hard links to it, so a file in it is replaced, never written to
#   build/kernel/VARIANT/out    objects and .config

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
patch_set=$PWD/kernel-patches
cache=$PWD/build/kernel
pristine=$cache/pristine
core_folder=kernel/sched/litmus/gpusync/core # where the protocol core goes in the kernel's tree

die() {
	echo "kernel: $*" >&2
	exit 2
}

check_version() { # TREE NAME
	local version
	version=$(sed -n 's/^\(VERSION\|PATCHLEVEL\) = //p' "$1/Makefile" 2>/dev/null | paste -sd .) || true
	[ -n "$version" ] || die "$2 is no Linux source: KERNEL_SOURCE names a 6.12.y folder or archive"
	[ "$version" = 6.12 ] || die "$2 is Linux $version: KERNEL_SOURCE names a 6.12.y folder or archive"
	[ ! -e "$1/.config" ] || die "$2 has been built in: run make mrproper there, or name a clean copy"
}

# The source is KERNEL_SOURCE, else the one last named, else Debian's.
get_source() (
	local source=${KERNEL_SOURCE:-} identity fresh=$cache/pristine.new
	mkdir -p "$cache"
	exec 8>"$cache/source.lock"
	flock 8
	[ -n "$source" ] || source=$(head -n 1 "$cache/source" 2>/dev/null) || true
	if [ -z "${KERNEL_SOURCE:-}" ] && [ ! -e "$source" ]; then
		[ ! -d "$pristine" ] || return 0
		scripts/setup.sh kernel-source >&2
		source=/usr/src/linux-source-6.12.tar.xz
	fi
	[ -e "$source" ] || die "$source does not exist: KERNEL_SOURCE names a 6.12.y folder or archive"
	source=$(realpath -- "$source")
	if [ -d "$source" ]; then
		check_version "$source" "$source"
		identity=$(find "$source" -name .git -prune -o -type f -printf '%P %s %T@\n' | sort | cksum)
	else
		identity=$(stat -c '%s %Y' "$source")
	fi
	identity=$source$'\n'$identity
	[ ! -d "$pristine" ] || [ "$identity" != "$(cat "$cache/source" 2>/dev/null)" ] || return 0

	echo "kernel: unpacking $source" >&2
	rm -rf "$fresh"
	mkdir "$fresh"
	trap 'rm -rf "$cache/pristine.new"' EXIT
	if [ -d "$source" ]; then
		tar -c -C "$source" --exclude=.git . | tar -x -C "$fresh"
	else
		tar -xf "$source" -C "$fresh" --strip-components=1 --no-same-owner ||
			die "$source is no archive: KERNEL_SOURCE names a 6.12.y folder or archive"
	fi
	check_version "$fresh" "$source"
	rm -rf "$pristine"
	mv "$fresh" "$pristine"
	echo "$identity" >"$cache/source"
)

list_patches() {
	sed -e 's/#.*//' -e '/^[[:space:]]*$/d' "$patch_set/patches/series"
}

# Copies the existing files that the patches change, as they came.
copy_patched_files() { # FOLDER
	local patch file
	for patch in $(list_patches); do
		while read -r file; do
			[ ! -e "$pristine/$file" ] || (cd "$pristine" && cp --parents "$file" "$1")
		done < <(sed -n 's|^+++ b/\([^[:space:]]*\).*|\1|p' "$patch_set/patches/$patch")
	done
}

apply_patch() { # FOLDER PATCH
	patch -d "$1" -p1 --silent --force --no-backup-if-mismatch <"$patch_set/patches/$2" >&2 ||
		die "$2 does not apply to $(head -n 1 "$cache/source"): name another 6.12.y in KERNEL_SOURCE"
}

copy_new_files() { # FOLDER
	mkdir -p "$1/$core_folder"
	cp -RL "$patch_set/files/." "$1"
	cp "$patch_set"/gpusync/*.[ch] "$1/$core_folder"
}

# Writes only the files that differ, so that a rebuild is incremental.
sync_tree() { # VARIANT'S FOLDER
	local tree=$1/linux stage=$1/stage patch file
	rm -rf "$stage"
	mkdir "$stage"
	copy_patched_files "$stage"
	for patch in $(list_patches); do
		apply_patch "$stage" "$patch"
	done
	copy_new_files "$stage"
	touch "$1/synced"
	while read -r file; do
		if [ -e "$stage/$file" ]; then
			continue
		elif [ -e "$pristine/$file" ]; then
			cp --remove-destination "$pristine/$file" "$tree/$file"
		else
			rm -f "$tree/$file"
		fi
	done <"$1/synced"
	find "$stage" -type f -printf '%P\n' >"$1/synced"
	while read -r file; do
		cmp -s "$stage/$file" "$tree/$file" ||
			(cd "$stage" && cp --parents --remove-destination "$file" "$tree")
	done <"$1/synced"
	rm -rf "$stage"
}

# Makes the variant's tree if need be, and keeps other builds out of it until this script ends.
claim_tree() { # VARIANT'S FOLDER
	get_source
	mkdir -p "$1"
	exec 9>"$1/lock"
	flock 9
	cmp -s "$cache/source" "$1/source" && return
	rm -rf "$1"/{linux,out,synced,image,wanted.config}
	cp -al "$pristine" "$1/linux"
	cp "$cache/source" "$1/source"
}

# The rest work on the variant in $folder.

architecture=()
kbuild() {
	env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS make -s -C "${folder:?}/linux" O="$folder/out" \
		-j "${JOBS:-$(nproc)}" "${architecture[@]}" "$@" >&2
}

# Of two lines about one option, the later holds.
merge_options() {
	tac | awk 'match($0, /CONFIG_[A-Za-z0-9_]+/) && !seen[substr($0, RSTART, RLENGTH)]++' | tac
}

# Kconfig drops an option whose dependencies are unmet without a word.
check_options() { # WANTED WHERE
	local missing
	missing=$(grep '^CONFIG_' "$1" | grep -vxFf "$folder/out/.config" | paste -sd ' ') || true
	[ -z "$missing" ] || die "Kconfig refused $missing: turn on what that depends on in $2"
}
