# SPDX-License-Identifier: MIT
"""`rtgpu profile`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rtgpu_cli.commands import Program, TaskName
from rtgpu_cli.options import time_ns


def command(
    program: Program,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = None,
    duration: Annotated[
        str, Option(metavar="TIME", help="End the program this long after its first GPU work.")
    ] = "10s",
    period: Annotated[
        str | None, Option(metavar="TIME", help="Default: its own; best-effort if it has none.")
    ] = None,
    name: TaskName = None,
    force: Annotated[bool, Option("--force", help="Replace FILE if it exists.")] = False,
) -> None:
    """Measure a CUDA program, and write its [[task]] table.

    Example: rtgpu profile -- python detect.py --camera 0 >> set.toml
    """
    from rtgpu_cli.shim.launch import task_name
    from rtgpu_cli.shim.profile import profile

    profile(
        program,
        name=task_name(program, name),
        period_ns=None if period is None else time_ns("--period", period),
        duration_ns=time_ns("--duration", duration),
        output=output,
        force=force,
    )
