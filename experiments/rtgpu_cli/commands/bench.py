# SPDX-License-Identifier: MIT
"""`rtgpu bench`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rtgpu_cli.commands import Json
from rtgpu_cli.completion import benches
from rtgpu_cli.options import time_ns


def command(
    name: Annotated[
        str | None,
        Argument(
            metavar="NAME", autocompletion=benches, help="Leave it out to list the benchmarks."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Also write the JSON to a file."),
    ] = None,
    duration: Annotated[
        str | None, Option(metavar="TIME", help="How long soak runs. Default: 30min.")
    ] = None,
    kills: Annotated[
        int | None,
        Option(
            metavar="N", min=1, max=1_000_000, help="How many tasks faults kills. Default: 10,000."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a benchmark beside its baselines and targets.

    Example: rtgpu bench locks
    """
    from rtgpu_cli.benches.command import bench

    duration_ns = None if duration is None else time_ns("--duration", duration)
    bench(name, output, as_json=as_json, duration_ns=duration_ns, kills=kills)
