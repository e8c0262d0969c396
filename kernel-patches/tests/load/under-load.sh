#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0-only
# under-load.sh COMMAND runs it beside hackbench, and then fails if the kernel has leaked anything.
# It is for the virtual machine, booted with kmemleak=on and slab_debug.
set -euo pipefail
kmemleak=/sys/kernel/debug/kmemleak

die() {
	echo "under-load: $*" >&2
	exit 1
}

[ -e /proc/litmus ] || die "run this through scripts/vm.sh"
echo scan=off >$kmemleak || die "boot with kmemleak=on"

# A task that some list still points to is no leak to kmemleak, so tasks are counted as well.
dead_tasks() {
	local live=(/proc/[0-9]*/task/*) name count
	echo 1 >/sys/kernel/slab/task_struct/shrink # KASAN holds freed objects back
	while read -r name count _; do
		[ "$name" != task_struct ] || echo $((count - ${#live[@]}))
	done </proc/slabinfo
}

sleep 1
dead_before=$(dead_tasks)
touch /tmp/loaded
while [ -e /tmp/loaded ]; do
	hackbench --groups 1 --fds 4 --loops 200 >/dev/null
done &
status=0
bash -ec "$1" || status=$?
rm /tmp/loaded
wait $! || die "hackbench failed"
[ $status = 0 ] || exit $status

# kmemleak reports an object once it is five seconds old, and unchanged since the scan before.
echo scan >$kmemleak
sleep 5
echo scan >$kmemleak
leaks=$(cat $kmemleak)
[ -z "$leaks" ] || die "memory has leaked:"$'\n'"$leaks"
! grep -v '= 0$' /proc/litmus/stats || die "these counts should be back at 0"
dead_after=$(dead_tasks)
[ "$dead_after" -le "$dead_before" ] || die "$((dead_after - dead_before)) dead tasks were never freed"
echo "nothing has leaked"
