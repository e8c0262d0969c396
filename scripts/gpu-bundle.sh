#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Gathers in .bundle what gpu-check.sh needs on a host without a network or these packages.
set -euo pipefail
cd "$(dirname "$0")/.."

copy_frames() { # SEQUENCE COUNT
	local frames=(/usr/share/visp-images-data/*/"$1"/*.pgm)
	mkdir -p ".bundle/footage/$1"
	cp "${frames[@]:0:$2}" ".bundle/footage/$1"
}

rm -rf .bundle
mkdir -p .bundle/include
cp -r /usr/src/googletest .bundle
rm -rf .bundle/googletest/*/{test,samples,docs}
cp /usr/include/stb/stb_image{,_write}.h .bundle/include
mkdir .bundle/include/vulkan
cp /usr/include/vulkan/{vulkan_core,vk_platform}.h .bundle/include/vulkan
[ ! -d /usr/include/vk_video ] || cp -r /usr/include/vk_video .bundle/include
# NVIDIA's Vulkan driver needs the last two, and a host that is set up for CUDA alone lacks all.
mkdir .bundle/lib
for library in libvulkan.so.1 libEGL.so.1 libGLdispatch.so.0; do
	cp -L "/usr/lib/$(gcc -dumpmachine)/$library" .bundle/lib
done
# Apart from the rest, which every program finds: the host's Python must keep its own OpenSSL.
mkdir -p .bundle/cryptfs/{include,lib}
cp -r /usr/include/{fuse3,openssl} "/usr/include/$(gcc -dumpmachine)/openssl" .bundle/cryptfs/include
for library in libfuse3.so libcrypto.so; do
	path=/usr/lib/$(gcc -dumpmachine)/$library
	soname=$(objdump -p "$path" | awk '$1 == "SONAME" { print $2 }')
	cp -L "$path" ".bundle/cryptfs/lib/$soname"
	echo "INPUT($soname)" >".bundle/cryptfs/lib/$library" # a link might not survive the trip
done
cp /usr/share/doc/libfuse3-dev/copyright .bundle/cryptfs/copyright.libfuse
cp /usr/share/doc/libssl-dev/copyright .bundle/cryptfs/copyright.openssl
mkdir .bundle/bin
cp /usr/bin/hackbench .bundle/bin # a load of rtgpu experiment
cp /usr/share/doc/rt-tests/copyright .bundle/bin
copy_frames mbt/cube 60
copy_frames mire-2 100
cp /usr/share/doc/visp-images-data/copyright .bundle/footage
echo "$(du -sm .bundle | cut -f1) MiB in .bundle: copy it with the checkout, and run make gpu-check."
