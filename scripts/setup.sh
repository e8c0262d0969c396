#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Installs what is missing for one purpose: see the end of this file. System packages come
# through apt, Python's into .venv. With nothing missing it changes nothing, and needs no network.
set -euo pipefail
cd "$(dirname "$0")/.."

die() {
	echo "setup: $*" >&2
	exit 1
}

is_installed() {
	[ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

apt_get() {
	local root=()
	if [ "$(id -u)" != 0 ]; then
		command -v sudo >/dev/null || die "this needs root: apt-get $*"
		root=(sudo)
	fi
	"${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

updated=false
update_once() {
	$updated || apt_get update || echo "setup: using the package lists that are here" >&2
	updated=true
}

install_packages() {
	local missing=() package
	if ! command -v apt-get >/dev/null; then
		echo "setup: there is no apt here, so these or their equals must be installed: $*" >&2
		return
	fi
	for package; do
		is_installed "$package" || missing+=("$package")
	done
	[ ${#missing[@]} != 0 ] || return 0
	echo "setup: installing ${missing[*]}"
	update_once
	apt_get install -y --no-install-recommends "${missing[@]}" >/dev/null
}

find_python() {
	local python
	for python in python3 python3.13 python3.12 python3.11; do
		if "$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
			echo "$python"
			return
		fi
	done
	return 1
}

install_python_packages() { # EXTRAS
	local stamp=.venv/installed-$1
	if [ ! -x .venv/bin/pip ]; then
		find_python >/dev/null || install_packages python3 python3-venv
		find_python >/dev/null || install_packages python3.11 python3.11-venv
		"$(find_python || die "Python 3.11 or later is needed")" -m venv .venv
	fi
	! cmp -s pyproject.toml "$stamp" || return 0
	echo "setup: installing Python packages into .venv"
	# The Makefile builds the native parts, so that a change rebuilds only what it touches.
	.venv/bin/pip install -q --disable-pip-version-check -U 'pip>=23.1'
	.venv/bin/pip install -q --disable-pip-version-check -C wheel.cmake=false -e ".[$1]"
	cp pyproject.toml "$stamp"
}

# The protocol core is kernel code, and checkpatch comes only with the kernel's source.
install_checkpatch() {
	local package=linux-source-6.12 archives
	[ ! -x .venv/share/checkpatch/checkpatch.pl ] || return 0
	if ! compgen -G '/usr/src/linux-source-*.tar.*' >/dev/null; then
		! command -v apt-get >/dev/null || update_once
		apt-cache show "$package" >/dev/null 2>&1 || package=linux-source
		install_packages "$package"
	fi
	archives=(/usr/src/linux-source-*.tar.*)
	mkdir -p .venv/share/checkpatch
	tar -xf "${archives[-1]}" -C .venv/share/checkpatch --strip-components=2 --wildcards \
		--no-wildcards-match-slash '*/scripts/'{checkpatch.pl,spelling.txt,const_structs.checkpatch}
}

for_build=(gcc g++ libc6-dev make cmake ninja-build libstb-dev libvulkan-dev pkg-config
	libfuse3-dev fuse3 libssl-dev)
case ${1-} in
build)
	install_packages "${for_build[@]}" ffmpeg rt-tests
	install_python_packages bench
	;;
demo)
	install_packages visp-images-data
	;;
test)
	install_packages "${for_build[@]}" ffmpeg visp-images-data git libgtest-dev libgmock-dev perl \
		libstarpu-dev rt-tests ccache shellcheck xz-utils bzip2
	install_python_packages bench,test
	install_checkpatch
	;;
bundle)
	install_packages "${for_build[@]}" visp-images-data libgtest-dev libgmock-dev libegl1 rt-tests
	;;
kernel)
	install_packages gcc libc6-dev make bc bison flex libelf-dev patch perl git xz-utils
	;;
kernel-source)
	install_packages linux-source-6.12
	;;
kernel-arm64)
	[ "$(uname -m)" = aarch64 ] || install_packages gcc-aarch64-linux-gnu
	;;
kernel-deb)
	install_packages cpio debhelper dpkg-dev kmod libssl-dev pahole python3 rsync zstd
	;;
vm)
	install_packages qemu-system-x86 busybox-static rt-tests gcc libc6-dev cmake ninja-build
	;;
*)
	die "give a purpose: build, demo, test, bundle, kernel, kernel-source, kernel-arm64," \
		"kernel-deb or vm"
	;;
esac
