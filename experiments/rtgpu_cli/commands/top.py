# SPDX-License-Identifier: MIT
"""`rtgpu top`."""

from typing import Annotated

from typer import Argument, Option

from rtgpu_analysis.errors import InputError
from rtgpu_cli.commands import Json
from rtgpu_cli.completion import domains
from rtgpu_cli.options import time_ns

_LEAST_INTERVAL_NS = 10**8


def command(
    domain: Annotated[
        str | None,
        Argument(
            metavar="DOMAIN",
            autocompletion=domains,
            help="Default: $LGPU_DOMAIN, or else the only one that is running.",
        ),
    ] = None,
    interval: Annotated[
        str, Option(metavar="TIME", help="Between views; engine use is sampled over it.")
    ] = "1s",
    once: Annotated[
        bool, Option("--once", help="Print one view with all tasks, as into a pipe.")
    ] = False,
    kernel_locks: Annotated[
        bool,
        Option(
            "--kernel-locks",
            help="On the litmus backend, copy the locks under the tasks' spinlock, so that no view "
            "is torn. It needs CAP_SYS_NICE, and holds the tasks up for each copy.",
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Watch a running domain, live.

    It shows holders, queues, donors, engine use, misses and predicted costs, and takes none of the
    tasks' locks. Arrows scroll, and q quits.

    Example: rtgpu top --interval 500ms
    """
    from rtgpu_cli.top.command import top

    interval_ns = time_ns("--interval", interval)
    if interval_ns < _LEAST_INTERVAL_NS:
        raise InputError(f"--interval {interval}: that leaves too few samples; give 100ms or more")
    top(domain, interval_ns, once=once, as_json=as_json, ask_kernel=kernel_locks)
