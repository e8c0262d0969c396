#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0-only
# cyclictest.sh KERNEL prints cyclictest's latencies as bench.c prints its own. It is for the
# virtual machine.
set -euo pipefail

measure() { # NAME
	# The first wake-ups wait for the host's files.
	cyclictest --default-system --mlockall --priority 90 --interval 200 --loops 1100 --nsecs \
		--verbose >/tmp/latencies 2> >(grep -v cpu_dma_latency >&2)
	awk -F : -v name="$1" 'BEGIN { printf name } NF == 3 && $2 + 0 >= 100 { printf " %d", $3 }
		END { print "" }' /tmp/latencies
}

measure "cyclictest_$1_idle_ns"
while :; do :; done &
trap 'kill $!' EXIT
measure "cyclictest_$1_busy_ns"
