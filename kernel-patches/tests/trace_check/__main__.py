# SPDX-License-Identifier: GPL-2.0-only
"""Checks a recording that the record program made."""

import argparse
import sys
from pathlib import Path

from trace_check import Limits, TraceError, check, read_events


def main() -> None:
    parser = argparse.ArgumentParser(prog="trace_check", description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--cpus", type=int, default=4)
    parser.add_argument("--cluster-size", type=int, help="default: all CPUs")
    parser.add_argument("--list", action="store_true", help="print the events instead")
    options = parser.parse_args()
    size = options.cpus if options.cluster_size is None else options.cluster_size
    if min(options.cpus, size) < 1 or options.cpus % size:
        parser.error(f"{options.cpus} CPUs do not make clusters of {size}")
    try:
        events = read_events(options.trace)
        if options.list:
            print(*events, sep="\n")
            return
        findings = check(events, Limits(cpus=options.cpus, cluster_size=size))
    except (OSError, TraceError) as error:
        sys.exit("\n".join([*getattr(error, "__notes__", ()), f"trace_check: {error}"]))
    for name, count in sorted(findings.seen.items()):
        print(f"{count:9,} {name}")
    print("Every rule held.")


if __name__ == "__main__":
    main()
